package query

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/indexer/hot"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/segment"
)

// snapshot is every row of a dataset as of one block, each exactly once.
type snapshot struct {
	dir     string
	schemas []*rows.Schema
	sealed  *segment.Dataset // nil if nothing is sealed
	hot     *rows.Batch      // the blocks after those, or nil
}

// takeSnapshot reads the hot rows before the manifest. Rows leave the hot store
// only after they are sealed, so in this order none can be missed.
func takeSnapshot(ctx context.Context, dir string, n *nest.Nest) (s *snapshot, err error) {
	s = &snapshot{dir: dir}
	unsealed, err := hot.Peek(ctx, vfs.Default, dir)
	if err != nil {
		return nil, err
	}
	identity, next := "", unsealed.From
	switch s.sealed, err = segment.Open(vfs.Default, dir); {
	case err == nil:
		if problems := s.sealed.CheckRanges(); len(problems) > 0 {
			return nil, fmt.Errorf("%w: %s: %s", segment.ErrDamaged, dir, problems[0])
		}
		if n != nil {
			err = s.sealed.CheckNest(n)
		}
		s.schemas, identity, next = s.sealed.Schemas(), s.sealed.Nest, s.sealed.SealedThrough+1
	case errors.Is(err, segment.ErrNoDataset) && n != nil && unsealed.Continues(n.Identity(), next):
		s.schemas, identity, err = n.Tables, n.Identity(), nil
	}
	if err == nil && unsealed.Continues(identity, next) {
		s.hot, err = unsealed.Rows(s.schemas, next)
	}
	return s, err
}

func (s *snapshot) provenance() (p Provenance) {
	if s.hot != nil {
		p.FromBlock, p.AsOf = s.hot.From, s.hot.To
	}
	if d := s.sealed; d != nil {
		p.FromBlock, p.AsOf, p.SealedThrough, p.Digest = d.FromBlock, max(p.AsOf, d.SealedThrough), d.SealedThrough, d.Digest
		summary := d.Summary()
		p.Synthetic, p.Incomplete = summary.Synthetic, summary.Incomplete
	}
	return p
}

// key is the same only for snapshots with the same rows.
func (s *snapshot) key() string {
	key := ""
	if s.sealed != nil {
		_, key = s.sealed.Totals()
	}
	if s.hot != nil {
		key += s.hot.Tree().Digest(s.hot.From, s.hot.To)
	}
	return key + "\n"
}

// needed returns the segments of a table that any of the scans could take a row from.
func (s *snapshot) needed(table string, scans []scan) []segment.Segment {
	if s.sealed == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(s.sealed.Tables[table]), func(file segment.Segment) bool {
		return !slices.ContainsFunc(scans, func(want scan) bool {
			return want.blocks.meets(file.From, file.To) && want.times.meets(file.MinTimestamp, file.MaxTimestamp)
		})
	})
}

// lostFiles reports whether a later commit has replaced some of the snapshot's files.
func (s *snapshot) lostFiles() bool {
	now, err := segment.Open(vfs.Default, s.dir)
	if err != nil || s.sealed == nil || now.Digest == s.sealed.Digest {
		return false
	}
	for _, files := range s.sealed.Tables {
		for _, file := range files {
			if _, err := os.Stat(s.sealed.Path(file)); err != nil {
				return true
			}
		}
	}
	return false
}
