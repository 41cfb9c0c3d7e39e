package segment

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"

	"github.com/mynah-indexer/mynah/indexer/disk"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

const (
	stagingName = "staging"
	// stagedSuffix marks the files in that folder as ours to delete.
	stagedSuffix = ".mynah-tmp"
)

// openCut is a cut whose rows are still arriving. They are encoded as they come.
type openCut struct {
	cut    Cut
	tables map[string]*encoder
}

func newOpenCut(from uint64) *openCut {
	return &openCut{cut: Cut{Range: Range{From: from}}, tables: map[string]*encoder{}}
}

// add takes in a batch's blocks from to to. If parallel, it encodes columns on several cores.
func (o *openCut) add(batch *rows.Batch, from, to uint64, parallel bool) {
	var group *sync.WaitGroup
	if parallel {
		group = new(sync.WaitGroup)
		defer group.Wait()
	}

	for _, table := range batch.Tables {
		lo, hi := table.Between(from, to)
		if lo == hi {
			continue
		}
		if o.tables[table.Name] == nil {
			o.tables[table.Name] = newEncoder(table.Schema)
		}
		o.tables[table.Name].add(table, lo, hi, group)
		o.cut.Rows += uint64(hi - lo)
	}

	tree := o.cut.Tree
	tree = append(tree, batch.Leaves().Between(from, to)...)
	o.cut.Tree = tree.Compact(o.cut.From, to)
}

// stagedCut is a cut whose files wait in the staging folder.
type stagedCut struct {
	cut      Cut
	segments map[string]Segment
}

// stage writes a cut's files. Several cuts can be staged at once.
func (s *Store) stage(open *openCut) (stagedCut, error) {
	cut := open.cut
	cut.Tree = cut.Tree.Compact(cut.From, cut.To)

	segments := map[string]Segment{}
	for _, table := range slices.Sorted(maps.Keys(open.tables)) {
		segment, err := s.stageSegment(open.tables[table], cut.Range)
		if err != nil {
			return stagedCut{}, fmt.Errorf("sealing blocks %d to %d: %w", cut.From, cut.To, err)
		}
		segments[table] = segment

		// Its pages can be freed while the other tables are written.
		delete(open.tables, table)
	}
	return stagedCut{cut: cut, segments: segments}, nil
}

func (s *Store) stageSegment(e *encoder, blocks Range) (Segment, error) {
	hash := sha256.New()
	var size int64
	err := s.stageFile(e.schema.Name, blocks.From, func(file io.Writer) (err error) {
		// The hash goes first, since the file may scramble what it is given.
		size, err = e.finish(io.MultiWriter(hash, file))
		return err
	})
	if err != nil {
		return Segment{}, err
	}

	sum := hex.EncodeToString(hash.Sum(nil))
	blocks.Rows = e.rows
	return Segment{
		File:         fmt.Sprintf("%s/%010d-%010d-%s.parquet", e.schema.Name, blocks.From, blocks.To, sum[:8]),
		Hash:         sum,
		Range:        blocks,
		Bytes:        size,
		MinTimestamp: e.minTime,
		MaxTimestamp: e.maxTime,
	}, nil
}

// stageFile writes and syncs a table's file of the cut that starts at block from.
func (s *Store) stageFile(table string, from uint64, write func(io.Writer) error) error {
	if err := s.files.MkdirAll(s.files.PathJoin(s.dir, stagingName), 0o755); err != nil {
		return err
	}
	return disk.Create(s.files, s.stagingPath(table, from), write)
}

func (s *Store) stagingPath(table string, from uint64) string {
	return s.files.PathJoin(s.dir, stagingName, fmt.Sprintf("%s.%d%s", table, from, stagedSuffix))
}
