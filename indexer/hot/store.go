// Package hot keeps, in Pebble, the rows that are not sealed yet and the state of entities.
//
// The store holds one unbroken range of blocks, with one key for each block that
// has rows. The range starts where the segments end. Its older blocks are final and
// only wait to be sealed. Its newer blocks can still be taken back by a reorg.
// State has the bounds, and From ≤ Unfinal ≤ Next.
//
// Every write is a Change, which commits rows, entities and State in one Pebble
// batch. A crash therefore never leaves them at odds with each other. Rows are
// dropped only after their segments are committed, so for a moment a block can be
// in both places, but never in neither.
//
// One process writes the store. Its own goroutines read it through Snapshot, and
// other processes through Peek. docs/dataset-format.md lists the keys.
package hot

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
)

const memTableSize = 16 << 20

// Store is the hot store of one dataset. It has one writer; Snapshot is for any goroutine.
type Store struct {
	// View is the store as its writer sees it.
	View
	db      *pebble.DB
	breaker *breaker
	// encoded is a buffer for one block's rows.
	encoded []byte
}

// Open opens the hot store in dir and makes it start at block from, the first that
// is not sealed. It drops the owner's rows that do not continue from there. If the
// folder holds anyone else's data, it changes none of it and returns ErrForeign.
//
// Errors that Pebble meets and survives go to the default slog logger.
func Open(files vfs.FS, dir, owner string, from uint64) (*Store, error) {
	folder := files.PathJoin(dir, Folder)
	if err := checkFolder(files, folder); err != nil {
		return nil, err
	}

	s := &Store{breaker: newBreaker(slog.Default())}
	err := s.breaker.guard(func() error {
		db, err := pebble.Open(folder, writerOptions(files, s.breaker))
		if err != nil {
			return err
		}
		s.db = db
		s.reader = db

		if err := s.resume(folder, owner, from); err != nil {
			return errors.Join(err, db.Close())
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

func writerOptions(files vfs.FS, b *breaker) *pebble.Options {
	options := &pebble.Options{
		FS:                 trippingFS{FS: unlockedFS{files}, breaker: b},
		Logger:             b,
		EventListener:      &pebble.EventListener{BackgroundError: b.trip},
		CacheSize:          2*memTableSize + 16<<20,
		MemTableSize:       memTableSize,
		FormatMajorVersion: pebble.FormatColumnarBlocks,
		MaxOpenFiles:       200,
	}
	// Rows live here for seconds, so compressing them would cost more than it saves.
	options.ApplyCompressionSettings(func() pebble.DBCompressionSettings {
		return pebble.UniformDBCompressionSettings(sstable.NoCompression)
	})
	return options
}

// resume fits what the store holds to the segments.
func (s *Store) resume(folder, owner string, from uint64) error {
	state, err := readState(s.db)
	if err != nil {
		return err
	}
	s.State = state
	if s.Owner == owner && s.From <= from && from <= s.Next {
		return s.DropBelow(from)
	}

	foreign, err := s.holdsOthersData(owner)
	if err != nil {
		return err
	}
	if foreign {
		return fmt.Errorf("%s %w; move it away, or use another data folder", folder, ErrForeign)
	}

	c := s.Begin()
	if s.Owner != owner {
		c.deleteRange([]byte{0}, []byte{0xff})
	}
	c.Restart(from)
	c.state.Format = Format
	c.state.Owner = owner
	return c.Commit(true)
}

// holdsOthersData reports whether the database has the rows of another dataset, or another program's keys.
func (s *Store) holdsOthersData(owner string) (bool, error) {
	if s.Format > 0 {
		return s.From < s.Next && !sameDataset(s.Owner, owner), nil
	}

	hasKeys := false
	err := s.each(nil, nil, func(_, _ []byte) (bool, error) {
		hasKeys = true
		return false, nil
	})
	return hasKeys, err
}

// sameDataset compares two owners, apart from their decoding versions. A dataset's
// own rows that were decoded by other rules are of no use, and are fetched again.
func sameDataset(a, b string) bool {
	partsA := strings.Split(a, "/")
	partsB := strings.Split(b, "/")
	return partsA[0] == partsB[0] && partsA[len(partsA)-1] == partsB[len(partsB)-1]
}

// Snapshot returns the store as it is now. The caller releases it.
func (s *Store) Snapshot() (*View, error) {
	snapshot := s.db.NewSnapshot()
	return newView(snapshot, snapshot.Close)
}

// DropBelow removes the blocks below the given one, which must have been sealed.
func (s *Store) DropBelow(block uint64) error {
	if block <= s.From {
		return nil
	}

	c := s.Begin()
	c.deleteRange(blockKey(s.From), blockKey(block))
	c.finalizeBelow(block)
	c.state.From = block

	// If a crash loses this change, the next Open makes it again.
	return c.Commit(false)
}

// Close closes the store.
func (s *Store) Close() error { return s.breaker.guard(s.db.Close) }
