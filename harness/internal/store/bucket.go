package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"path"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
)

// This file holds the requests to S3. Names are relative to the store's prefix.

const (
	// slowestTransfer, in bytes a second, sets the time limit of a request.
	slowestTransfer = 256 << 10
	// maxSinglePart is the size from which an object is uploaded in parts.
	maxSinglePart = 1 << 30
)

var (
	// errChanged means that a conditional write lost to another.
	errChanged = errors.New("another writer changed it first")
	// errNotImplemented means that the server does not know something in a request.
	errNotImplemented = errors.New("the server does not implement that")
)

func (s *Store) key(name string) string { return path.Join(s.prefix, name) }

// withTimeLimit bounds a transfer by its size.
func withTimeLimit(ctx context.Context, size int64) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, 2*time.Minute+time.Duration(size/slowestTransfer)*time.Second)
}

// failure turns a request's error into one that callers can test for. It keeps nil as it is.
func (s *Store) failure(action, name string, err error) error {
	if err == nil {
		return nil
	}

	switch minio.ToErrorResponse(err).Code {
	case minio.NoSuchKey:
		err = fs.ErrNotExist
	case minio.PreconditionFailed, "ConditionalRequestConflict":
		err = errChanged
	case minio.NotImplemented:
		err = fmt.Errorf("%w: %w", errNotImplemented, err)
	case minio.NoSuchBucket:
		err = fmt.Errorf("%w: there is no such bucket; create it", ErrConfig)
	case minio.AccessDenied, minio.InvalidAccessKeyID, "SignatureDoesNotMatch":
		err = fmt.Errorf("%w: %w; check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or the profile or role in their place", ErrConfig, err)
	}
	return fmt.Errorf("%s %s/%s: %w", action, s, name, err)
}

// put writes an object and returns its ETag.
func (s *Store) put(ctx context.Context, name string, content io.Reader, size int64, options minio.PutObjectOptions) (string, error) {
	ctx, cancel := withTimeLimit(ctx, size)
	defer cancel()

	// Readers check hashes of their own, so signing the payload would only cost time.
	options.DisableContentSha256 = true
	options.DisableMultipart = size < maxSinglePart
	info, err := s.server.client.PutObject(ctx, s.bucket, s.key(name), content, size, options)
	return info.ETag, s.failure("writing", name, err)
}

func (s *Store) putBytes(ctx context.Context, name string, data []byte, options minio.PutObjectOptions) error {
	_, err := s.put(ctx, name, bytes.NewReader(data), int64(len(data)), options)
	return err
}

// replace writes an object only if it still has an ETag or, given none, is not there.
func (s *Store) replace(ctx context.Context, name string, data []byte, etag string) error {
	var options minio.PutObjectOptions
	if etag == "" {
		options.SetMatchETagExcept("*")
	} else {
		options.SetMatchETag(etag)
	}
	return s.putBytes(ctx, name, data, options)
}

// putAndProbe writes an object, and uses it to make sure that the server honours
// conditions: it writes the same bytes again, under conditions that do not hold.
// A server that let those through would also let one job's commit undo another's.
func (s *Store) putAndProbe(ctx context.Context, name string, data []byte) error {
	if err := s.putBytes(ctx, name, data, minio.PutObjectOptions{}); err != nil {
		return err
	}
	if s.server.honoursConditions.Load() {
		return nil
	}

	const absent, otherETag = "", "00000000000000000000000000000000"
	for _, etag := range []string{absent, otherETag} {
		err := s.replace(ctx, name, data, etag)
		if err == nil || errors.Is(err, errNotImplemented) {
			return fmt.Errorf("%w: the server of %s does not honour If-Match and If-None-Match on writes, so two jobs could undo each other's commits; "+
				"use a server that does", ErrConfig, s)
		}
		if !errors.Is(err, errChanged) {
			return err
		}
	}
	s.server.honoursConditions.Store(true)
	return nil
}

// get copies out at most limit bytes of an object, and returns its ETag.
func (s *Store) get(ctx context.Context, name string, to io.Writer, limit int64) (string, error) {
	ctx, cancel := withTimeLimit(ctx, limit)
	defer cancel()

	body, info, _, err := minio.Core{Client: s.server.client}.GetObject(ctx, s.bucket, s.key(name), minio.GetObjectOptions{})
	if err != nil {
		return "", s.failure("reading", name, err)
	}
	defer body.Close()

	wait := s.server.answerWait
	stall := stallTimer{timer: time.AfterFunc(wait, cancel), wait: wait}
	_, err = io.Copy(io.MultiWriter(to, stall), io.LimitReader(body, limit))
	stalled := !stall.timer.Stop()
	if err != nil && stalled {
		err = fmt.Errorf("no byte came for %s", wait)
	}
	return info.ETag, s.failure("reading", name, err)
}

// stallTimer fires unless it is written to in time.
type stallTimer struct {
	timer *time.Timer
	wait  time.Duration
}

func (t stallTimer) Write(p []byte) (int, error) {
	t.timer.Reset(t.wait)
	return len(p), nil
}

func (s *Store) stat(ctx context.Context, name string) (minio.ObjectInfo, error) {
	ctx, cancel := withTimeLimit(ctx, 0)
	defer cancel()

	info, err := s.server.client.StatObject(ctx, s.bucket, s.key(name), minio.StatObjectOptions{})
	return info, s.failure("looking at", name, err)
}

func (s *Store) remove(ctx context.Context, name string) error {
	ctx, cancel := withTimeLimit(ctx, 0)
	defer cancel()

	err := s.server.client.RemoveObject(ctx, s.bucket, s.key(name), minio.RemoveObjectOptions{})
	return s.failure("removing", name, err)
}

func (s *Store) removeAll(ctx context.Context, names []string) error {
	return Each(ctx, len(names), func(ctx context.Context, i int) error { return s.remove(ctx, names[i]) })
}

// list yields the objects in a folder, at any depth, each with its name as its key.
func (s *Store) list(ctx context.Context, folder string) iter.Seq2[minio.ObjectInfo, error] {
	return s.listStarting(ctx, folder, "")
}

// listStarting is list for the objects whose names in the folder start with some text.
func (s *Store) listStarting(ctx context.Context, folder, start string) iter.Seq2[minio.ObjectInfo, error] {
	return func(yield func(minio.ObjectInfo, error) bool) {
		prefix := s.key(folder) + "/"
		options := minio.ListObjectsOptions{Prefix: prefix + start, Recursive: true}
		for info := range s.server.client.ListObjectsIter(ctx, s.bucket, options) {
			info.Key = path.Join(folder, strings.TrimPrefix(info.Key, prefix))
			if !yield(info, s.failure("listing", folder, info.Err)) || info.Err != nil {
				return
			}
		}

		// The library ends a listing in silence when its context ends, and that must not pass for a whole one.
		if ctx.Err() != nil {
			yield(minio.ObjectInfo{}, context.Cause(ctx))
		}
	}
}

// names returns the names of the objects in a folder that keep accepts.
func (s *Store) names(ctx context.Context, folder string, keep func(name string) bool) ([]string, error) {
	var names []string
	for info, err := range s.list(ctx, folder) {
		if err != nil {
			return nil, err
		}
		if keep(info.Key) {
			names = append(names, info.Key)
		}
	}
	return names, nil
}
