package store

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/minio/minio-go/v7"
	"golang.org/x/sync/errgroup"
)

// atOnce is how many objects one operation moves at a time.
const atOnce = 16

// ErrDamaged means that an object is not what was written.
var ErrDamaged = errors.New("is damaged")

// IsLost reports whether an error says that an object is missing or damaged.
func IsLost(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, ErrDamaged) }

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
	// If ctx ended, some of the work may not have been started.
	return context.Cause(ctx)
}

// upload writes a file as an object whose name, hash and size are set. It returns the object with its ETag.
func (s *Store) upload(ctx context.Context, o Object, file string) (Object, error) {
	content, err := os.Open(file)
	if err != nil {
		return o, err
	}
	defer content.Close()

	o.ETag, err = s.put(ctx, o.Name, content, o.Bytes, minio.PutObjectOptions{})
	return o, err
}

// Copy writes out an object, and then fails if that was not the right one.
func (s *Store) Copy(ctx context.Context, o Object, to io.Writer) error {
	// One byte more than expected shows an object that has grown.
	hash := sha256.New()
	if _, err := s.get(ctx, o.Name, io.MultiWriter(hash, to), o.Bytes+1); err != nil {
		return err
	}

	if fmt.Sprintf("%x", hash.Sum(nil)) != o.Hash {
		return fmt.Errorf("%s/%s %w: it does not match its hash", s, o.Name, ErrDamaged)
	}
	return nil
}

// Download copies an object to a file, which gets its name only once it matches its hash.
func (s *Store) Download(ctx context.Context, o Object, file string) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return err
	}
	partial, err := os.CreateTemp(filepath.Dir(file), ".partial-")
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name())

	err = s.Copy(ctx, o, partial)
	if err := errors.Join(err, partial.Close()); err != nil {
		return err
	}
	return os.Rename(partial.Name(), file)
}

// check fails if an object is not as it was written.
func (s *Store) check(ctx context.Context, o Object) error {
	info, err := s.stat(ctx, o.Name)
	if err != nil {
		return err
	}
	if info.Size == o.Bytes && info.ETag == o.ETag {
		return nil
	}

	// Copying a store can change its ETags, so only the content can tell.
	return s.Copy(ctx, o, io.Discard)
}
