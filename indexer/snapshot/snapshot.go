package snapshot

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/mynah-indexer/mynah/indexer/hot"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/segment"
)

// Snapshot is every row of the blocks From to Next-1.
type Snapshot struct {
	Schemas []*rows.Schema
	// Sealed is nil if nothing is sealed, and Hot if there is no hot store. Neither may be changed.
	Sealed *segment.Dataset
	Hot    *hot.View
	// The blocks from Unsealed on are in the hot store, and those from Unfinal on can still change.
	From, Unsealed, Unfinal, Next uint64

	source *Source
	// ctx is that of whoever took it, and bounds the fetching of its files.
	ctx context.Context
}

var errOvertaken = errors.New("the hot store is out of step with the segments; run `mynah backfill` or `mynah run` to settle it")

// join fits the hot rows to the sealed ones. noManifest is the error if there are none of the latter.
func (s *Snapshot) join(noManifest error) error {
	n, identity := s.source.Nest, s.source.identity
	if s.Sealed != nil {
		identity, s.From, s.Unsealed = s.Sealed.Nest, s.Sealed.FromBlock, s.Sealed.SealedThrough+1
	}
	if s.Hot != nil && !s.Hot.BelongsTo(identity) {
		s.Release()
		s.Hot = nil
	}
	switch {
	case s.Sealed == nil && (s.Hot == nil || s.Hot.From == s.Hot.Next):
		return noManifest
	case s.Sealed == nil:
		s.From, s.Unsealed = s.Hot.From, s.Hot.From
	case s.Hot != nil && s.Hot.Unfinal < min(s.Hot.Next, s.Unsealed):
		return errOvertaken // what it holds may be of a fork that lost
	}
	if s.Unfinal, s.Next = s.Unsealed, s.Unsealed; s.Hot != nil && s.Hot.From <= s.Unsealed && s.Unsealed < s.Hot.Next {
		s.Unfinal, s.Next = s.Hot.Unfinal, s.Hot.Next
	}
	if n != nil {
		s.Schemas = n.Tables
	} else {
		s.Schemas = s.Sealed.Schemas()
	}
	return nil
}

// Release ends the snapshot.
func (s *Snapshot) Release() {
	if s.Hot != nil {
		_ = s.Hot.Release() // it was only read
	}
}

// Provenance says which rows an answer was made from.
type Provenance struct {
	// AsOf is the last block that was read. Those after FinalThrough can still change.
	AsOf         uint64 `json:"as_of_block"`
	FromBlock    uint64 `json:"from_block"`
	FinalThrough uint64 `json:"final_through"`
	// Digest covers the blocks up to SealedThrough. It is empty if none is sealed.
	SealedThrough uint64 `json:"sealed_through"`
	Digest        string `json:"digest"`
	Synthetic     bool   `json:"synthetic,omitempty"`
	// Incomplete says that some sealed rows wait for documents.
	Incomplete bool `json:"incomplete,omitempty"`
}

// Provenance describes the snapshot.
func (s *Snapshot) Provenance() Provenance {
	p := Provenance{AsOf: s.Next - 1, FromBlock: s.From, FinalThrough: max(min(s.Unfinal, s.Next), 1) - 1}
	if n := s.source.Nest; n != nil {
		p.Synthetic = n.ChainID == nest.SyntheticChainID
	}
	if d := s.Sealed; d != nil {
		p.SealedThrough, p.Digest, p.Synthetic = d.SealedThrough, d.Digest, d.ChainID == nest.SyntheticChainID
		p.Incomplete = slices.ContainsFunc(d.Cuts, func(c segment.Cut) bool { return c.Incomplete })
	}
	return p
}

// Key is the same only for snapshots with the same rows.
func (s *Snapshot) Key() string {
	key := fmt.Sprintln(s.From, s.Next)
	if s.Sealed != nil {
		key += s.Sealed.Digest
	}
	if s.Hot != nil {
		key += fmt.Sprintln(s.Hot.Epoch)
	}
	return key
}

// Segments returns the files of a table that can hold rows of the blocks from to to.
func (s *Snapshot) Segments(table string, from, to uint64) []segment.Segment {
	if s.Sealed == nil || from > to {
		return nil
	}
	files := s.Sealed.Tables[table]
	below := func(block uint64, edge func(segment.Segment) uint64) int {
		i, _ := slices.BinarySearchFunc(files, block, func(file segment.Segment, block uint64) int { return int(int64(edge(file) - block)) })
		return i
	}
	return files[below(from, func(file segment.Segment) uint64 { return file.To }):below(to+1, func(file segment.Segment) uint64 { return file.From })]
}

// Read passes on the rows of the blocks from to to, in order and a cut at a time at
// most, of the wanted tables at least. The batch is valid only meanwhile.
func (s *Snapshot) Read(from, to uint64, wanted func(*rows.Schema) bool, take func(*rows.Batch) error) error {
	for from <= to && from < s.Unsealed {
		i, _ := slices.BinarySearchFunc(s.Sealed.Cuts, from, func(c segment.Cut, block uint64) int { return int(int64(c.To - block)) })
		batch := rows.NewBatch(s.Schemas)
		batch.From, batch.To = from, min(to, s.Sealed.Cuts[i].To)
		for _, table := range batch.Tables {
			if file, ok := s.Sealed.Segment(table.Name, s.Sealed.Cuts[i]); ok && wanted(table.Schema) {
				if err := s.Check(file); err != nil {
					return err
				} else if err := s.Sealed.ReadBlocks(file, table, batch.From, batch.To); err != nil {
					return err
				}
			}
		}
		if err := take(batch); err != nil {
			return err
		}
		from = batch.To + 1
	}
	if from > to {
		return nil
	}
	return s.Hot.Read(s.Schemas, from, to, take)
}

// AllTables is the wish for every table.
func AllTables(*rows.Schema) bool { return true }

// Overtaken reports whether a later commit has replaced some of the snapshot's files,
// so that a read which failed may succeed on a new one.
func (s *Snapshot) Overtaken() bool {
	now, err := s.source.sealed()
	if err != nil || s.Sealed == nil || now.Digest == s.Sealed.Digest {
		return false
	}
	for _, files := range s.Sealed.Tables {
		for _, file := range files {
			if _, err := s.source.files.Stat(s.Sealed.Path(file)); errors.Is(err, os.ErrNotExist) {
				return true
			}
		}
	}
	return false
}
