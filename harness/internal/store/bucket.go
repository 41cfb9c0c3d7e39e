// Package store keeps a dataset, its tapes and its finished spans under a prefix in S3.
// docs/dataset-format.md describes the layout.
package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"net/url"
	"os"
	"path"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

var (
	// ErrConfig means that a store is named wrongly, or refuses the credentials.
	ErrConfig = errors.New("cannot use the store")
	// errChanged means that a conditional write lost to another.
	errChanged = errors.New("another writer changed it first")
)

// Store is one prefix in a bucket. It is safe for concurrent use.
type Store struct {
	client         *minio.Client
	bucket, prefix string
	answerWait     time.Duration
}

// IsURL tells a store from a path.
func IsURL(text string) bool { return strings.HasPrefix(strings.ToLower(text), "s3://") }

// Open takes s3://bucket/prefix, with ?endpoint=URL if the server is not the environment's.
func Open(location string) (*Store, error) { return open(location, time.Minute, 6) }

func open(location string, answerWait time.Duration, tries int) (*Store, error) {
	u, err := url.Parse(strings.TrimSpace(location))
	if err != nil || u.Scheme != "s3" || u.Host == "" || u.User != nil {
		return nil, fmt.Errorf("%w: expected s3://bucket/prefix, with credentials in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY", ErrConfig)
	}
	server, err := url.Parse(cmp.Or(u.Query().Get("endpoint"), os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), "https://s3.amazonaws.com"))
	if err != nil || server.Host == "" || server.Scheme != "http" && server.Scheme != "https" {
		return nil, fmt.Errorf("%w: its endpoint is not a URL that starts with http:// or https://", ErrConfig)
	}
	transport, err := minio.DefaultTransport(server.Scheme == "https")
	if err != nil {
		return nil, err
	}
	transport.ResponseHeaderTimeout, transport.MaxIdleConnsPerHost = answerWait, atOnce
	client, err := minio.New(server.Host, &minio.Options{
		Creds:  credentials.NewChainCredentials([]credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}}),
		Secure: server.Scheme == "https", Transport: transport, MaxRetries: tries, Region: cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")),
	})
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrConfig, err)
	}
	return &Store{client, u.Host, strings.TrimPrefix(path.Clean("/"+u.Path), "/"), answerWait}, nil
}

// String names the store without its server.
func (s *Store) String() string { return "s3://" + path.Join(s.bucket, s.prefix) }

// Server is the host that the store is reached at.
func (s *Store) Server() string { return s.client.EndpointURL().Host }

// At returns the store that a String names, on the same server.
func (s *Store) At(location string) *Store {
	bucket, prefix, _ := strings.Cut(path.Clean(strings.TrimPrefix(location, "s3://")), "/")
	return &Store{s.client, bucket, prefix, s.answerWait}
}

// Holds reports whether another store is this one or lies within it.
func (s *Store) Holds(other *Store) bool {
	return strings.HasPrefix(other.String()+"/", s.String()+"/")
}

func (s *Store) key(name string) string { return path.Join(s.prefix, name) }

// patient bounds a transfer by its size.
func patient(ctx context.Context, size int64) (context.Context, context.CancelFunc) {
	const slowest = 256 << 10 // bytes a second
	return context.WithTimeout(ctx, 2*time.Minute+time.Duration(size/slowest)*time.Second)
}

func (s *Store) failure(action, name string, err error) error {
	if err == nil {
		return nil
	}
	switch minio.ToErrorResponse(err).Code {
	case minio.NoSuchKey:
		err = fs.ErrNotExist
	case minio.PreconditionFailed, "ConditionalRequestConflict":
		err = errChanged
	case minio.NoSuchBucket:
		err = fmt.Errorf("%w: there is no such bucket; create it", ErrConfig)
	case minio.AccessDenied, minio.InvalidAccessKeyID, "SignatureDoesNotMatch":
		err = fmt.Errorf("%w: %w; check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY", ErrConfig, err)
	}
	return fmt.Errorf("%s %s/%s: %w", action, s, name, err)
}

// put writes an object and returns its ETag. Readers check hashes of their own, so the payload is not signed.
func (s *Store) put(ctx context.Context, name string, content io.Reader, size int64, options minio.PutObjectOptions) (string, error) {
	ctx, cancel := patient(ctx, size)
	defer cancel()
	options.DisableContentSha256, options.DisableMultipart = true, size < 1<<30
	info, err := s.client.PutObject(ctx, s.bucket, s.key(name), content, size, options)
	return info.ETag, s.failure("writing", name, err)
}

// replace writes an object only if it still has an ETag or, given none, is not there.
func (s *Store) replace(ctx context.Context, name string, data []byte, etag string) error {
	var options minio.PutObjectOptions
	if etag == "" {
		options.SetMatchETagExcept("*")
	} else {
		options.SetMatchETag(etag)
	}
	_, err := s.put(ctx, name, bytes.NewReader(data), int64(len(data)), options)
	return err
}

// get copies out at most limit bytes of an object, and returns its ETag.
func (s *Store) get(ctx context.Context, name string, to io.Writer, limit int64) (string, error) {
	ctx, cancel := patient(ctx, limit)
	defer cancel()
	body, info, _, err := minio.Core{Client: s.client}.GetObject(ctx, s.bucket, s.key(name), minio.GetObjectOptions{})
	if err == nil {
		defer body.Close()
		stall := stallTimer{time.AfterFunc(s.answerWait, cancel), s.answerWait}
		defer stall.Stop()
		if _, err = io.Copy(io.MultiWriter(to, stall), io.LimitReader(body, limit)); err != nil && !stall.Stop() {
			err = fmt.Errorf("no byte came for %s", s.answerWait)
		}
	}
	return info.ETag, s.failure("reading", name, err)
}

// stallTimer fires unless it is written to in time.
type stallTimer struct {
	*time.Timer
	wait time.Duration
}

func (t stallTimer) Write(p []byte) (int, error) {
	t.Reset(t.wait)
	return len(p), nil
}

func (s *Store) stat(ctx context.Context, name string) (minio.ObjectInfo, error) {
	ctx, cancel := patient(ctx, 0)
	defer cancel()
	info, err := s.client.StatObject(ctx, s.bucket, s.key(name), minio.StatObjectOptions{})
	return info, s.failure("looking at", name, err)
}

func (s *Store) remove(ctx context.Context, name string) error {
	ctx, cancel := patient(ctx, 0)
	defer cancel()
	return s.failure("removing", name, s.client.RemoveObject(ctx, s.bucket, s.key(name), minio.RemoveObjectOptions{}))
}

// list yields the objects in a folder, at any depth, each with its name as its key.
func (s *Store) list(ctx context.Context, folder string) iter.Seq2[minio.ObjectInfo, error] {
	return s.listStarting(ctx, folder, "")
}

func (s *Store) listStarting(ctx context.Context, folder, start string) iter.Seq2[minio.ObjectInfo, error] {
	return func(yield func(minio.ObjectInfo, error) bool) {
		prefix := s.key(folder) + "/"
		for info := range s.client.ListObjectsIter(ctx, s.bucket, minio.ListObjectsOptions{Prefix: prefix + start, Recursive: true}) {
			info.Key = path.Join(folder, strings.TrimPrefix(info.Key, prefix))
			if !yield(info, s.failure("listing", folder, info.Err)) || info.Err != nil {
				return
			}
		}
		if ctx.Err() != nil { // or a listing that was cut off would pass for a whole one
			yield(minio.ObjectInfo{}, context.Cause(ctx))
		}
	}
}
