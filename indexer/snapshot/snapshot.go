package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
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
	// ctx is that of whoever took the snapshot, and bounds the fetching of its files.
	ctx context.Context
}

var errOutOfStep = errors.New("the hot store is out of step with the segments; run `mynah backfill` or `mynah run` to settle it")

// join fits the hot rows to the sealed ones. It returns noManifest if there are neither.
func (s *Snapshot) join(noManifest error) error {
	// A hot store may be left over from an abandoned dataset.
	if s.Hot != nil && !s.Hot.BelongsTo(s.NestIdentity()) {
		s.Release()
		s.Hot = nil
	}

	switch {
	case s.Sealed != nil:
		s.From = s.Sealed.FromBlock
		s.Unsealed = s.Sealed.SealedThrough + 1
	case s.Hot != nil && s.Hot.From < s.Hot.Next:
		s.From = s.Hot.From
		s.Unsealed = s.Hot.From
	default:
		return noManifest
	}

	// If blocks were sealed that the hot view has as unfinal, the view may be of a fork that lost.
	if s.Sealed != nil && s.Hot != nil && s.Hot.Unfinal < min(s.Hot.Next, s.Unsealed) {
		return errOutOfStep
	}

	s.Unfinal = s.Unsealed
	s.Next = s.Unsealed
	if s.Hot != nil && s.Hot.From <= s.Unsealed && s.Unsealed < s.Hot.Next {
		s.Unfinal = s.Hot.Unfinal
		s.Next = s.Hot.Next
	}

	if n := s.source.Nest; n != nil {
		s.Schemas = n.Tables
	} else {
		s.Schemas = s.Sealed.Schemas()
	}
	if only := s.source.Only; only != nil {
		s.Schemas = slices.DeleteFunc(s.Schemas, func(table *rows.Schema) bool { return !slices.Contains(only, table.Name) })
	}
	return nil
}

// NestIdentity is the hash of the nest's settings that decide the dataset's rows.
func (s *Snapshot) NestIdentity() string {
	if s.Sealed != nil {
		return s.Sealed.Nest
	}
	return s.source.identity
}

// Release ends the snapshot.
func (s *Snapshot) Release() {
	if s.Hot != nil {
		_ = s.Hot.Release() // It was only read.
	}
}

// TableIndex returns the position of the named table in Schemas, and so in a batch, or -1.
func (s *Snapshot) TableIndex(name string) int {
	return slices.IndexFunc(s.Schemas, func(table *rows.Schema) bool { return table.Name == name })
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
	// CheckedReplay says that the first rows are from a tape, and that a check against the chain let the dataset go live.
	CheckedReplay bool `json:"checked_replay,omitempty"`
}

// Provenance describes the snapshot.
func (s *Snapshot) Provenance() Provenance {
	p := Provenance{
		AsOf:         s.Next - 1,
		FromBlock:    s.From,
		FinalThrough: max(min(s.Unfinal, s.Next), 1) - 1,

		CheckedReplay: s.source.origin() == segment.CheckedReplay,
	}
	if n := s.source.Nest; n != nil {
		p.Synthetic = n.ChainID == nest.SyntheticChainID
	}

	if s.Sealed != nil {
		p.SealedThrough = s.Sealed.SealedThrough
		p.Digest = s.Sealed.Digest
		p.Synthetic = s.Sealed.ChainID == nest.SyntheticChainID
		p.Incomplete = slices.ContainsFunc(s.Sealed.Cuts, func(c segment.Cut) bool { return c.Incomplete })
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

// Overtaken reports whether a later commit has replaced some of the snapshot's
// files, so that a read which failed may succeed on a new snapshot.
func (s *Snapshot) Overtaken() bool {
	if s.Sealed == nil {
		return false
	}
	now, err := s.source.sealed()
	if err != nil || now.Digest == s.Sealed.Digest {
		return false
	}

	for _, files := range s.Sealed.Tables {
		for _, file := range files {
			_, err := s.source.files.Stat(s.Sealed.Path(file))
			if errors.Is(err, fs.ErrNotExist) {
				return true
			}
		}
	}
	return false
}
