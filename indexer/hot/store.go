// Package hot keeps in Pebble the rows that are not sealed yet, one key a block,
// and the state of entities.
package hot

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// Folder is where in a dataset the hot store is.
const Folder = "hot"

const memTableSize = 16 << 20

// Store is the hot store of one dataset. It has one writer; Snapshot is for any goroutine.
type Store struct {
	// View is the store as its writer sees it.
	View
	*breaker
	db      *pebble.DB
	scratch []byte
}

// Open opens the hot store in dir and makes it start at block from, the first
// that is not sealed. Rows that do not continue from there are dropped.
func Open(files vfs.FS, dir, owner string, from uint64) (*Store, error) {
	s := &Store{breaker: &breaker{tripped: make(chan struct{})}}
	options := &pebble.Options{
		FS: fusedFS{unlocked{files}, s.breaker}, Logger: s.breaker, EventListener: &pebble.EventListener{BackgroundError: s.trip},
		CacheSize: 2*memTableSize + 16<<20, MemTableSize: memTableSize, FormatMajorVersion: pebble.FormatColumnarBlocks, MaxOpenFiles: 200,
	}
	// Rows live here for seconds; compressing them would cost more than it saves.
	options.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.UniformDBCompressionSettings(sstable.NoCompression) })
	err := s.guard(func() (err error) {
		if s.db, err = pebble.Open(files.PathJoin(dir, Folder), options); err != nil {
			return err
		}
		s.reader = s.db
		if err = s.resume(owner, from); err != nil {
			return errors.Join(err, s.db.Close())
		}
		return nil
	})
	return s, err
}

func (s *Store) resume(owner string, from uint64) (err error) {
	if s.State, err = readState(s.db); err != nil {
		return err
	}
	if s.Owner == owner && s.From <= from && from <= s.Next {
		return s.DropBelow(from)
	}
	c := s.Begin()
	if s.Owner != owner {
		c.note(c.batch.DeleteRange([]byte{0}, []byte{0xff}, nil))
	}
	c.Restart(from)
	c.state.Format, c.state.Owner = Format, owner
	return c.Commit(true)
}

// Snapshot returns the store as it is now. The caller closes it.
func (s *Store) Snapshot() (*View, error) {
	snapshot := s.db.NewSnapshot()
	return newView(snapshot, snapshot.Close)
}

// DropBelow removes the blocks that have been sealed.
func (s *Store) DropBelow(block uint64) error {
	if block <= s.From {
		return nil
	}
	c := s.Begin()
	c.note(c.batch.DeleteRange(blockKey(rowsPrefix, s.From), blockKey(rowsPrefix, block), nil))
	c.finalize(block)
	c.state.From = block
	return c.Commit(false)
}

// Close closes the store.
func (s *Store) Close() error { return s.guard(s.db.Close) }

// Change is some writes that take effect together.
type Change struct {
	store *Store
	batch *pebble.Batch
	state State
	err   error
}

// Begin starts a change.
func (s *Store) Begin() *Change { return &Change{store: s, batch: s.db.NewBatch(), state: s.State} }

func (c *Change) note(err error) { c.err = errors.Join(c.err, err) }

// Restart drops all rows, and has the store go on at a block.
func (c *Change) Restart(block uint64) {
	for _, prefix := range []byte{rowsPrefix, hashPrefix} {
		c.note(c.batch.DeleteRange([]byte{prefix}, []byte{prefix + 1}, nil))
	}
	c.state = State{Format: c.state.Format, Owner: c.state.Owner, From: block, Unfinal: block, Next: block, Epoch: rand.Uint64(), FinalEpoch: rand.Uint64()}
}

// Rollback takes away the blocks from one on.
func (c *Change) Rollback(from uint64) {
	if from < c.state.Unfinal {
		c.note(c.batch.DeleteRange(blockKey(rowsPrefix, from), blockKey(rowsPrefix, c.state.Unfinal), nil))
		c.state.Anchor, c.state.FinalEpoch = nil, rand.Uint64()
	}
	// Deleted ranges slow every later read, so the frequent small rollback uses none.
	for block := max(from, c.state.Unfinal); block < c.state.Next; block++ {
		c.note(errors.Join(c.batch.Delete(blockKey(rowsPrefix, block), nil), c.batch.Delete(blockKey(hashPrefix, block), nil)))
	}
	c.state.Unfinal, c.state.Next, c.state.Epoch = min(c.state.Unfinal, from), from, rand.Uint64()
}

// Append adds the next blocks. If they can still change, links places each of them.
func (c *Change) Append(batch *rows.Batch, links []evm.Link) {
	if batch.From != c.state.Next || links == nil && c.state.Unfinal != c.state.Next {
		c.note(fmt.Errorf("internal error: block %d arrived where block %d was due", batch.From, c.state.Next))
	}
	c.put(batch)
	for _, link := range links {
		c.note(c.batch.Set(blockKey(hashPrefix, link.Number), link.Hash[:], nil))
	}
	if c.state.Next = batch.To + 1; links == nil {
		c.state.Unfinal = c.state.Next
	}
}

func (c *Change) put(batch *rows.Batch) {
	for block := range batch.Blocks() {
		c.store.scratch = block.Encode(c.store.scratch[:0])
		c.note(c.batch.Set(blockKey(rowsPrefix, block.Number), c.store.scratch, nil))
	}
}

// Replace gives a block that has rows other ones.
func (c *Change) Replace(batch *rows.Batch) {
	c.put(batch)
	c.state.Epoch, c.state.FinalEpoch = rand.Uint64(), rand.Uint64()
}

// Finalize notes that a block, and so all before it, can no longer change.
func (c *Change) Finalize(block evm.Link) {
	c.finalize(block.Number + 1)
	c.state.Anchor = &block
}

func (c *Change) finalize(below uint64) {
	for ; c.state.Unfinal < min(below, c.state.Next); c.state.Unfinal++ {
		c.note(c.batch.Delete(blockKey(hashPrefix, c.state.Unfinal), nil))
	}
}

// Commit makes the change, durably if asked.
func (c *Change) Commit(durable bool) error {
	return c.store.guard(func() error {
		defer c.batch.Close()
		encoded, err := json.Marshal(c.state)
		if err = errors.Join(c.err, err, c.batch.Set([]byte(stateKey), encoded, nil)); err != nil {
			return err
		}
		if err := c.batch.Commit(&pebble.WriteOptions{Sync: durable}); err != nil {
			return err
		}
		c.store.State = c.state
		return nil
	})
}
