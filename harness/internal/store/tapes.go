package store

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/mynah-indexer/mynah/tapes"
)

// publishedFolder holds tapes by their CIDs. A collection leaves it alone.
const publishedFolder = "ipfs"

// PutTape writes a tape under a name made of a label and its hash.
func (s *Store) PutTape(ctx context.Context, label, file string) (Object, error) {
	content, err := os.Open(file)
	if err != nil {
		return Object{}, err
	}
	defer content.Close()

	hasher := sha256.New()
	size, err := io.Copy(hasher, content)
	if err != nil {
		return Object{}, err
	}

	hash := fmt.Sprintf("%x", hasher.Sum(nil))
	name := path.Join(tapesFolder, fmt.Sprintf("%s-%.16s.tape", label, hash))
	return s.upload(ctx, Object{Name: name, Hash: hash, Bytes: size}, file)
}

// Publish stores a tape under its CID, and returns where it is.
func (s *Store) Publish(ctx context.Context, cid string, file *os.File) (string, error) {
	info, err := file.Stat()
	if err != nil {
		return "", err
	}

	name := path.Join(publishedFolder, cid)
	_, err = s.put(ctx, name, file, info.Size(), minio.PutObjectOptions{})
	return s.String() + "/" + name, err
}

// Link returns a URL from which a published tape can be read for an hour, with no credentials.
func (s *Store) Link(ctx context.Context) (string, error) {
	link, err := s.server.client.PresignedGetObject(ctx, s.bucket, s.prefix, time.Hour, nil)
	if err != nil {
		return "", s.failure("looking at", "", err)
	}
	return link.String(), nil
}

// Tapes returns the spans of an index, if each has a tape, and whether all of those hold evidence.
func (i Index) Tapes() (entries []Entry, proven bool, err error) {
	proven = true
	for _, entry := range i.Spans {
		if entry.Tape == nil {
			return nil, false, fmt.Errorf("the store is %w: it was built by replay, so it has no tapes of its own", tapes.ErrForeign)
		}
		proven = proven && entry.Proven
	}
	return i.Spans, proven, nil
}

// OpenTapes brings some spans' tapes into an empty folder, and opens them as one.
func (s *Store) OpenTapes(ctx context.Context, entries []Entry, dir string) (*tapes.Tape, error) {
	paths := make([]string, len(entries))
	err := Each(ctx, len(entries), func(ctx context.Context, i int) error {
		paths[i] = filepath.Join(dir, tapes.PartName(i+1))
		return s.Download(ctx, *entries[i].Tape, paths[i])
	})
	if IsLost(err) {
		return nil, fmt.Errorf("%w: %w", tapes.ErrDamaged, err)
	}
	if err != nil {
		return nil, err
	}
	return tapes.Union(paths...)
}
