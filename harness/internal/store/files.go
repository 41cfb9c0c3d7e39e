package store

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/indexer/segment"
)

// This file moves a dataset's segments between a folder and a store, where they have the same names.

func objectsOf(manifest *segment.Manifest) []Object {
	var all []Object
	for _, table := range slices.Sorted(maps.Keys(manifest.Tables)) {
		for _, file := range manifest.Tables[table] {
			all = append(all, objectOf(file))
		}
	}
	return all
}

func objectOf(file segment.Segment) Object {
	return Object{Name: path.Join(segment.Folder, file.File), Hash: file.Hash, Bytes: file.Bytes}
}

// Sender uploads the files of a dataset that is being built, each once.
type Sender struct {
	Store *Store
	Dir   string

	sent map[string]Object
}

// Send uploads what has been committed since the last call, and returns the dataset's manifest and files.
func (s *Sender) Send(ctx context.Context) (*segment.Manifest, []Object, error) {
	manifest, err := segment.ReadManifest(vfs.Default, s.Dir)
	if err != nil {
		return nil, nil, err
	}

	files := objectsOf(manifest)
	err = Each(ctx, len(files), func(ctx context.Context, i int) (err error) {
		files[i], err = s.sendOnce(ctx, files[i])
		return err
	})
	if err != nil {
		return nil, nil, err
	}

	s.sent = map[string]Object{}
	for _, file := range files {
		s.sent[file.Name] = file
	}
	return manifest, files, nil
}

func (s *Sender) sendOnce(ctx context.Context, file Object) (Object, error) {
	if sent, ok := s.sent[file.Name]; ok {
		return sent, nil
	}
	return s.Store.upload(ctx, file, filepath.Join(s.Dir, file.Name))
}

// Checkout makes an empty folder a dataset with a manifest's files.
func (s *Store) Checkout(ctx context.Context, manifest *segment.Manifest, dir string) error {
	files := objectsOf(manifest)
	err := Each(ctx, len(files), func(ctx context.Context, i int) error { return s.downloadInto(ctx, files[i], dir) })
	if err != nil {
		return err
	}

	if err := os.MkdirAll(filepath.Join(dir, segment.Folder), 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, manifestName), manifest.Encode(), 0o644)
}

// downloadInto gives an object the same name in a folder. The name comes from a manifest that may be somebody else's.
func (s *Store) downloadInto(ctx context.Context, file Object, dir string) error {
	if !filepath.IsLocal(file.Name) {
		return fmt.Errorf("%s %w: it lists the file %q", s, ErrDamaged, file.Name)
	}
	return s.Download(ctx, file, filepath.Join(dir, file.Name))
}
