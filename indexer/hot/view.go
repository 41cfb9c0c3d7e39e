package hot

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"github.com/cockroachdb/pebble/v2"

	"github.com/mynah-indexer/mynah/indexer/rows"
)

// View reads a hot store as of one change.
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
	return &View{State: state, reader: reader, release: release}, nil
}

// Release ends a view that Snapshot or Peek gave.
func (v *View) Release() error { return v.release() }

// BelongsTo reports whether the store is that of a dataset with the given nest.
func (v *View) BelongsTo(identity string) bool { return strings.HasPrefix(v.Owner, identity+"/") }

// Read passes the blocks from to to to take, in order and in batches of a few
// megabytes. It reuses the batch.
func (v *View) Read(schemas []*rows.Schema, from, to uint64, take func(*rows.Batch) error) error {
	const batchBytes = 2 << 20
	batch := rows.NewBatch(schemas)
	batch.From = from
	size := 0

	err := v.each(blockKey(from), blockKey(to+1), func(key, value []byte) (bool, error) {
		if size >= batchBytes {
			number := binary.BigEndian.Uint64(key[1:])
			batch.To = number - 1
			if err := take(batch); err != nil {
				return false, err
			}
			batch.Reset()
			batch.From = number
			size = 0
		}

		if err := batch.AddEncoded(value); err != nil {
			return false, fmt.Errorf("hot store: %w", err)
		}
		size += len(value)
		return true, nil
	})
	if err != nil {
		return err
	}

	batch.To = to
	return take(batch)
}

// each passes the keys from low up to, but not including, high to take, for as long as it wants more.
func (v *View) each(low, high []byte, take func(key, value []byte) (more bool, err error)) error {
	it, err := v.reader.NewIter(&pebble.IterOptions{LowerBound: low, UpperBound: high})
	if err != nil {
		return fmt.Errorf("hot store: %w", err)
	}
	defer it.Close()

	for it.First(); it.Valid(); it.Next() {
		value, err := it.ValueAndErr()
		if err != nil {
			return fmt.Errorf("hot store: %w", err)
		}
		more, err := take(it.Key(), value)
		if err != nil || !more {
			return err
		}
	}
	if err := it.Error(); err != nil {
		return fmt.Errorf("hot store: %w", err)
	}
	return nil
}
