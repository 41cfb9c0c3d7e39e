package store

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"time"

	"github.com/minio/minio-go/v7"
	"golang.org/x/sync/errgroup"
)

const (
	// atOnce is how many objects one operation moves at a time.
	atOnce = 16
	// maxDocument bounds a manifest, an index or a record.
	maxDocument = 1 << 30
)

// ErrDamaged means that an object is not what was written.
var ErrDamaged = errors.New("is damaged")

// Object names a file in a store, with what it must hold.
type Object struct {
	Name  string `json:"name"`
	Hash  string `json:"hash"`
	Bytes int64  `json:"bytes"`
	// ETag, while the server still gives it, spares reading the object to check it.
	ETag string `json:"etag,omitempty"`
}

// Each does work for 0 to n-1, several at a time, and stops at the first error.
func Each(ctx context.Context, n int, work func(ctx context.Context, i int) error) error {
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i := 0; i < n && running.Err() == nil; i++ {
		group.Go(func() error { return work(running, i) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return context.Cause(ctx)
}

// upload writes a file as an object whose name and hash are set.
func (s *Store) upload(ctx context.Context, o Object, file string) (Object, error) {
	content, err := os.Open(file)
	if err != nil {
		return o, err
	}
	defer content.Close()
	o.ETag, err = s.put(ctx, o.Name, content, o.Bytes, minio.PutObjectOptions{})
	return o, err
}

// PutTape writes a tape under a name made of a label and its hash.
func (s *Store) PutTape(ctx context.Context, label, file string) (o Object, err error) {
	content, err := os.Open(file)
	if err != nil {
		return o, err
	}
	defer content.Close()
	hash := sha256.New()
	if o.Bytes, err = io.Copy(hash, content); err != nil {
		return o, err
	}
	o.Hash = fmt.Sprintf("%x", hash.Sum(nil))
	o.Name = path.Join(tapesFolder, fmt.Sprintf("%s-%.16s.tape", label, o.Hash))
	return s.upload(ctx, o, file)
}

// Publish is a destination for tapes that are published by CID. gc leaves those alone.
func (s *Store) Publish(ctx context.Context, cid string, file *os.File) (string, error) {
	info, err := file.Stat()
	if err == nil {
		_, err = s.put(ctx, "ipfs/"+cid, file, info.Size(), minio.PutObjectOptions{})
	}
	return s.String() + "/ipfs/" + cid, err
}

// Link returns a URL from which a published tape can be read for an hour, with no credentials.
func (s *Store) Link(ctx context.Context) (string, error) {
	link, err := s.client.PresignedGetObject(ctx, s.bucket, s.prefix, time.Hour, nil)
	if err != nil {
		return "", s.failure("looking at", "", err)
	}
	return link.String(), nil
}

// Copy writes out an object, and fails if that was not the right one.
func (s *Store) Copy(ctx context.Context, o Object, to io.Writer) error {
	hash := sha256.New()
	if _, err := s.get(ctx, o.Name, io.MultiWriter(hash, to), o.Bytes+1); err != nil {
		return err
	} else if fmt.Sprintf("%x", hash.Sum(nil)) != o.Hash {
		return fmt.Errorf("%s/%s %w: it does not match its hash", s, o.Name, ErrDamaged)
	}
	return nil
}

// Download gives a file its name only once it matches its hash.
func (s *Store) Download(ctx context.Context, o Object, file string) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return err
	}
	partial, err := os.CreateTemp(filepath.Dir(file), ".partial-")
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name())
	if err := errors.Join(s.Copy(ctx, o, partial), partial.Close()); err != nil {
		return err
	}
	return os.Rename(partial.Name(), file)
}

// IsLost reports whether an object is missing or damaged.
func IsLost(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, ErrDamaged) }

// check fails if an object is not as it was written.
func (s *Store) check(ctx context.Context, o Object) error {
	if info, err := s.stat(ctx, o.Name); err != nil || info.Size == o.Bytes && info.ETag == o.ETag {
		return err
	}
	return s.Copy(ctx, o, io.Discard)
}

// pack compresses JSON. The checksum of gzip then finds any damage.
func pack(value any) ([]byte, error) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	err := errors.Join(json.NewEncoder(w).Encode(value), w.Close())
	return packed.Bytes(), err
}

func (s *Store) unpack(name string, packed io.Reader, into any) error {
	r, err := gzip.NewReader(packed)
	if err == nil {
		var text []byte
		if text, err = io.ReadAll(io.LimitReader(r, maxDocument)); err == nil {
			err = json.Unmarshal(text, into)
		}
	}
	if err != nil {
		return fmt.Errorf("%s/%s %w: %w", s, name, ErrDamaged, err)
	}
	return nil
}

func (s *Store) putJSON(ctx context.Context, name string, value any) error {
	packed, err := pack(value)
	if err == nil {
		_, err = s.put(ctx, name, bytes.NewReader(packed), int64(len(packed)), minio.PutObjectOptions{})
	}
	return err
}

func (s *Store) getJSON(ctx context.Context, name string, into any) error {
	var packed bytes.Buffer
	if _, err := s.get(ctx, name, &packed, maxDocument); err != nil {
		return err
	}
	return s.unpack(name, &packed, into)
}

// PutInput stores what a job needs but is too large for a workflow's history, under its hash.
func (s *Store) PutInput(ctx context.Context, value any) (Object, error) {
	packed, err := pack(value)
	if err != nil {
		return Object{}, err
	}
	o := Object{Hash: fmt.Sprintf("%x", sha256.Sum256(packed)), Bytes: int64(len(packed))}
	o.Name = path.Join(inputsFolder, o.Hash+".json.gz")
	_, err = s.put(ctx, o.Name, bytes.NewReader(packed), o.Bytes, minio.PutObjectOptions{})
	return o, err
}

// Input reads what PutInput stored.
func (s *Store) Input(ctx context.Context, o Object, into any) error {
	var packed bytes.Buffer
	if err := s.Copy(ctx, o, &packed); err != nil {
		return err
	}
	return s.unpack(o.Name, &packed, into)
}
