package hot

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/cockroachdb/pebble/v2"

	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// Change is some writes that take effect together. Its methods keep their errors for Commit.
type Change struct {
	store *Store
	batch *pebble.Batch
	// state is what the store's will be after the change.
	state State
	err   error
}

// Begin starts a change.
func (s *Store) Begin() *Change {
	return &Change{store: s, batch: s.db.NewBatch(), state: s.State}
}

func (c *Change) note(err error)               { c.err = errors.Join(c.err, err) }
func (c *Change) set(key, value []byte)        { c.note(c.batch.Set(key, value, nil)) }
func (c *Change) delete(key []byte)            { c.note(c.batch.Delete(key, nil)) }
func (c *Change) deleteRange(low, high []byte) { c.note(c.batch.DeleteRange(low, high, nil)) }
func (c *Change) deletePrefix(prefix []byte)   { c.deleteRange(prefix, PrefixEnd(prefix)) }

// Restart drops all rows, and has the store go on at the given block. Entities stay.
func (c *Change) Restart(block uint64) {
	c.deletePrefix([]byte{rowsPrefix})
	c.state = State{
		Format:     c.state.Format,
		Owner:      c.state.Owner,
		From:       block,
		Unfinal:    block,
		Next:       block,
		Epoch:      rand.Uint64(),
		FinalEpoch: rand.Uint64(),
	}
}

// Rollback deletes every block numbered from or higher.
func (c *Change) Rollback(from uint64) {
	// A deleted range slows every later read, so the frequent small rollback of a reorg uses none.
	for block := max(from, c.state.Unfinal); block < c.state.Next; block++ {
		c.delete(blockKey(block))
	}

	if from < c.state.Unfinal {
		c.deleteRange(blockKey(from), blockKey(c.state.Unfinal))
		c.state.Unfinal = from
		c.state.Anchor = nil
		c.state.FinalEpoch = rand.Uint64()
	}
	c.state.Next = from
	c.state.Epoch = rand.Uint64()
}

// Append adds the next blocks. If they are final, so must be all blocks before them.
func (c *Change) Append(batch *rows.Batch, final bool) {
	if batch.From != c.state.Next || (final && c.state.Unfinal != c.state.Next) {
		c.note(fmt.Errorf("internal error: block %d arrived where block %d was due", batch.From, c.state.Next))
	}

	c.setRows(batch)
	c.state.Next = batch.To + 1
	if final {
		c.state.Unfinal = c.state.Next
	}
}

func (c *Change) setRows(batch *rows.Batch) {
	for block := range batch.Blocks() {
		c.store.encoded = block.Encode(c.store.encoded[:0])
		c.set(blockKey(block.Number), c.store.encoded)
	}
}

// Replace overwrites the rows of each block that has rows in the batch.
func (c *Change) Replace(batch *rows.Batch) {
	c.setRows(batch)
	c.state.Epoch = rand.Uint64()
	c.state.FinalEpoch = rand.Uint64()
}

// Finalize notes that a block, and so every block before it, can no longer change.
func (c *Change) Finalize(block evm.Link) {
	c.finalizeBelow(block.Number + 1)
	c.state.Anchor = &block
}

func (c *Change) finalizeBelow(block uint64) {
	c.state.Unfinal = max(c.state.Unfinal, min(block, c.state.Next))
}

// Commit makes the change. Unless it is durable, a power loss may undo it.
func (c *Change) Commit(durable bool) error {
	return c.store.breaker.guard(func() error {
		defer c.batch.Close()
		state, err := json.Marshal(c.state)
		c.note(err)
		c.set([]byte(stateKey), state)
		if c.err != nil {
			return c.err
		}

		if err := c.batch.Commit(&pebble.WriteOptions{Sync: durable}); err != nil {
			return err
		}
		c.store.State = c.state
		return nil
	})
}
