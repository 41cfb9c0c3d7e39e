package hot

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/indexer/rows"
)

// Contents is a copy of a hot store as it was at one moment.
type Contents struct {
	state
	blocks []storedBlock
}

type storedBlock struct {
	number uint64
	rows   []byte
}

// Peek copies the hot store in dir, if there is one, while another process may
// be writing it. Pebble has no lock for readers, but only appends to a file as
// long as it lives: a copy made while no file came or went is a true past state.
func Peek(ctx context.Context, files vfs.FS, dir string) (Contents, error) {
	folder := files.PathJoin(dir, Folder)
	for failures := 0; ctx.Err() == nil; {
		before, err := files.List(folder)
		if errors.Is(err, fs.ErrNotExist) {
			return Contents{}, nil
		}
		contents, readErr := read(files, folder)
		after, _ := files.List(folder) // if it is gone, the next round finds that
		slices.Sort(before)
		slices.Sort(after)
		switch err = errors.Join(err, readErr); {
		case !slices.Equal(before, after):
		case err == nil || errors.Is(err, pebble.ErrDBDoesNotExist) || errors.Is(err, pebble.ErrNotFound):
			return contents, nil
		case failures == 5:
			return Contents{}, fmt.Errorf("reading %s: %w", folder, err)
		default:
			failures++
		}
	}
	return Contents{}, context.Cause(ctx)
}

func read(files vfs.FS, folder string) (contents Contents, err error) {
	b := &breaker{tripped: make(chan struct{})}
	var copied Contents
	err = b.guard(func() error {
		db, err := pebble.Open(folder, &pebble.Options{FS: unlocked{files}, Logger: b, ReadOnly: true, CacheSize: 1 << 20, MemTableSize: memTableSize})
		if err != nil {
			return err
		}
		defer db.Close()
		if copied.state, err = readState(db); err != nil {
			return err
		}
		it, err := db.NewIter(&pebble.IterOptions{LowerBound: blockKey(copied.From), UpperBound: blockKey(copied.Next)})
		if err != nil {
			return err
		}
		for it.First(); it.Valid(); it.Next() {
			copied.blocks = append(copied.blocks, storedBlock{binary.BigEndian.Uint64(it.Key()[1:]), bytes.Clone(it.Value())})
		}
		return it.Close()
	})
	if err != nil {
		return contents, err
	}
	return copied, nil
}

func readState(db *pebble.DB) (s state, err error) {
	value, closer, err := db.Get([]byte(stateKey))
	if err != nil {
		return s, err
	}
	if err = errors.Join(json.Unmarshal(value, &s), closer.Close()); s.Format > format {
		return s, fmt.Errorf("it has format %d, and this mynah knows formats up to %d; upgrade mynah", s.Format, format)
	}
	return s, err
}

// Continues reports whether the store has rows of the nest from the given block on.
func (c Contents) Continues(identity string, block uint64) bool {
	return strings.HasPrefix(c.Owner, identity+"/") && c.From <= block && block < c.Next
}

// Rows returns the blocks from the given one on.
func (c Contents) Rows(schemas []*rows.Schema, from uint64) (*rows.Batch, error) {
	batch := rows.NewBatch(schemas)
	batch.From, batch.To = from, c.Next-1
	for _, block := range c.blocks {
		if block.number < from {
			continue
		}
		if err := batch.AddEncoded(block.rows); err != nil {
			return nil, fmt.Errorf("hot store: %w", err)
		}
	}
	return batch, nil
}
