package segment

import (
	"errors"
	"fmt"
	"io"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/indexer/env"
	"github.com/mynah-indexer/mynah/indexer/hot"
)

// OpenAsItIs is OpenStore for whatever nest the dataset was built from. It starts no dataset.
// If nothing is sealed, the store's manifest has no chain and no tables.
func OpenAsItIs(files vfs.FS, dir string) (*Store, error) {
	lock, err := lockFolder(files, dir)
	if err != nil {
		return nil, err
	}

	s := &Store{Dataset: Dataset{files: files, dir: dir}, lock: lock}
	err = s.loadAsItIs()
	if err == nil {
		err = s.clearLeftovers()
	}
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return s, nil
}

func (s *Store) loadAsItIs() error {
	stored, err := s.readClaim()
	if err != nil {
		return err
	}
	if stored != nil {
		s.Origin = stored.Origin
	}

	manifest, text, err := readManifest(s.files, s.dir)
	if errors.Is(err, ErrNoDataset) && stored != nil {
		s.Manifest = &Manifest{Nest: stored.Nest, Decoding: max(stored.Decoding, 1), FromBlock: stored.FromBlock}
		return nil
	}
	if err != nil {
		return err
	}

	s.Manifest = manifest
	s.manifestHash = hashManifest(text)
	return s.checkWhole()
}

// Become replaces all of the store's rows, and its nest, with copies of another dataset's. It is one commit.
func (s *Store) Become(other *Dataset) error {
	if len(s.Cuts)+len(other.Cuts) == 0 {
		return nil
	}

	s.uncommitted.replaced = s.drop(s.FromBlock)
	s.uncommitted.count++
	s.Manifest = other.Part(nil)

	for _, cut := range other.Cuts {
		segments := other.segmentsOf(cut)
		for table, segment := range segments {
			if err := s.stageFile(table, cut.From, other.copier(segment)); err != nil {
				return fmt.Errorf("copying blocks %d to %d: %w", cut.From, cut.To, err)
			}
		}
		s.add(stagedCut{cut: cut, segments: segments})
	}
	return s.commit(env.NoJournal{})
}

// RemoveHot deletes the dataset's hot store, if it has one. That must be closed.
func (s *Store) RemoveHot() error {
	return ignoreMissing(hot.Remove(s.files, s.dir))
}

func (d *Dataset) copier(segment Segment) func(io.Writer) error {
	return func(file io.Writer) error {
		data, err := d.Bytes(segment)
		if err != nil {
			return err
		}
		_, err = file.Write(data)
		return err
	}
}
