package hot

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"github.com/cockroachdb/pebble/v2"

	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// View reads a hot store.
type View struct {
	State
	reader  pebble.Reader
	release func() error
}

func newView(reader pebble.Reader, release func() error) (*View, error) {
	state, err := readState(reader)
	if err != nil {
		return nil, errors.Join(err, release())
	}
	return &View{state, reader, release}, nil
}

// Release ends a view that Snapshot or Peek gave.
func (v *View) Release() error { return v.release() }

// BelongsTo reports whether the store is that of a dataset with the given nest.
func (v *View) BelongsTo(identity string) bool { return strings.HasPrefix(v.Owner, identity+"/") }

// Holds reports whether a block that can still change is the given one.
func (v *View) Holds(link evm.Link) (bool, error) {
	hash, err := get(v.reader, blockKey(hashPrefix, link.Number))
	return string(hash) == string(link.Hash[:]), err
}

// Read passes on the blocks from to to, in order, in batches of a few megabytes.
// It reuses the batch.
func (v *View) Read(schemas []*rows.Schema, from, to uint64, take func(*rows.Batch) error) error {
	const batchBytes = 2 << 20
	it, err := v.reader.NewIter(&pebble.IterOptions{LowerBound: blockKey(rowsPrefix, from), UpperBound: blockKey(rowsPrefix, to+1)})
	if err != nil {
		return err
	}
	defer it.Close()
	batch, size := rows.NewBatch(schemas), 0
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
