// Package hot keeps the rows that are not sealed yet, in Pebble, one key a block.
package hot

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/indexer/rows"
)

// Folder is where in a dataset the hot store is.
const Folder = "hot"

const (
	format       = 1
	blockPrefix  = 'b'
	stateKey     = "state"
	memTableSize = 16 << 20
)

// state is written with every change, so it is true after any crash.
type state struct {
	Format int `json:"format"`
	// Owner tells the rows of one dataset from those of an abandoned one.
	Owner string `json:"owner"`
	// The store holds all rows of the blocks From to Next-1.
	From uint64 `json:"from"`
	Next uint64 `json:"next"`
}

// Store is the hot store of one dataset.
type Store struct {
	*breaker
	db      *pebble.DB
	schemas []*rows.Schema
	state   state
	scratch []byte
}

func blockKey(number uint64) []byte {
	return binary.BigEndian.AppendUint64([]byte{blockPrefix}, number)
}

// Open opens the hot store in dir and makes it start at block from, the first
// that is not sealed. Rows that do not continue from there are dropped.
func Open(files vfs.FS, dir, owner string, schemas []*rows.Schema, from uint64) (*Store, error) {
	s := &Store{breaker: &breaker{tripped: make(chan struct{})}, schemas: schemas}
	options := &pebble.Options{
		FS: unlocked{files}, Logger: s.breaker, EventListener: &pebble.EventListener{BackgroundError: s.trip},
		CacheSize: 4 << 20, MemTableSize: memTableSize, FormatMajorVersion: pebble.FormatColumnarBlocks,
	}
	// Rows live here for seconds; compressing them would cost more than it saves.
	options.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.UniformDBCompressionSettings(sstable.NoCompression) })
	err := s.guard(func() (err error) {
		if s.db, err = pebble.Open(files.PathJoin(dir, Folder), options); err != nil {
			return err
		}
		if err = s.resume(owner, from); err != nil {
			return errors.Join(err, s.db.Close())
		}
		return nil
	})
	return s, err
}

func (s *Store) resume(owner string, from uint64) (err error) {
	switch s.state, err = readState(s.db); {
	case err != nil && !errors.Is(err, pebble.ErrNotFound):
		return err
	case s.state.Owner != owner || s.state.From > from || s.state.Next < from:
		return s.write(state{format, owner, from, from}, pebble.Sync, func(b *pebble.Batch) error {
			return b.DeleteRange([]byte{blockPrefix}, []byte{blockPrefix + 1}, nil)
		})
	}
	return s.DropBelow(from)
}

// Next is the first block that the store does not hold.
func (s *Store) Next() uint64 { return s.state.Next }

func (s *Store) write(next state, options *pebble.WriteOptions, fill func(*pebble.Batch) error) error {
	return s.guard(func() error {
		batch := s.db.NewBatch()
		defer batch.Close()
		encoded, err := json.Marshal(next)
		if err = errors.Join(err, fill(batch), batch.Set([]byte(stateKey), encoded, nil)); err != nil {
			return err
		}
		if err := batch.Commit(options); err != nil {
			return err
		}
		s.state = next
		return nil
	})
}

// Append durably adds the next blocks.
func (s *Store) Append(batch *rows.Batch) error {
	if batch.From != s.state.Next {
		return fmt.Errorf("internal error: block %d arrived where block %d was due", batch.From, s.state.Next)
	}
	next := s.state
	next.Next = batch.To + 1
	return s.write(next, pebble.Sync, func(b *pebble.Batch) (err error) {
		for block := range batch.Blocks() {
			s.scratch = block.Encode(s.scratch[:0])
			err = errors.Join(err, b.Set(blockKey(block.Number), s.scratch, nil))
		}
		return err
	})
}

// DropBelow removes the blocks that have been sealed.
func (s *Store) DropBelow(block uint64) error {
	if block <= s.state.From {
		return nil
	}
	next := s.state
	next.From = block
	return s.write(next, pebble.NoSync, func(b *pebble.Batch) error { return b.DeleteRange(blockKey(s.state.From), blockKey(block), nil) })
}

// Read passes on the blocks from to to, in order, in batches of a few megabytes.
// It reuses the batch.
func (s *Store) Read(from, to uint64, take func(*rows.Batch) error) error {
	const batchBytes = 2 << 20
	it, err := s.db.NewIter(&pebble.IterOptions{LowerBound: blockKey(from), UpperBound: blockKey(to + 1)})
	if err != nil {
		return err
	}
	defer it.Close()
	batch, size := rows.NewBatch(s.schemas), 0
	batch.From = from
	for it.First(); it.Valid(); it.Next() {
		if number := binary.BigEndian.Uint64(it.Key()[1:]); size >= batchBytes {
			batch.To = number - 1
			if err := take(batch); err != nil {
				return err
			}
			batch.Reset()
			batch.From, size = number, 0
		}
		value, err := it.ValueAndErr()
		if err == nil {
			err = batch.AddEncoded(value)
		}
		if err != nil {
			return fmt.Errorf("hot store: %w", err)
		}
		size += len(value)
	}
	if err := it.Error(); err != nil {
		return fmt.Errorf("hot store: %w", err)
	}
	batch.To = to
	return take(batch)
}

// Close closes the store.
func (s *Store) Close() error { return s.guard(s.db.Close) }
