package segment

import (
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"

	"github.com/mynah-indexer/mynah/indexer/disk"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// openCut is a cut whose rows are still arriving. They are encoded as they come.
type openCut struct {
	Cut
	tables map[string]*encoder
}

func newOpenCut(from uint64) *openCut {
	return &openCut{Cut: Cut{Range: Range{From: from}}, tables: map[string]*encoder{}}
}

// add takes in a batch's blocks from to to, on several cores if parallel.
func (c *openCut) add(batch *rows.Batch, from, to uint64, parallel bool) {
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
		if c.tables[table.Name] == nil {
			c.tables[table.Name] = newEncoder(table.Schema)
		}
		c.tables[table.Name].add(table, lo, hi, group)
		c.Rows += uint64(hi - lo)
	}
	c.Tree = append(c.Tree, batch.Leaves().Between(from, to)...).Compact(c.From, to)
}

// sealed is a cut whose files wait in the staging folder.
type sealed struct {
	Cut
	segments map[string]Segment
}

func (s *Store) stagingPath(table string, from uint64) string {
	return s.files.PathJoin(s.dir, stagingName, fmt.Sprintf("%s.%d", table, from))
}

// stage writes a cut's files. Several cuts can be staged at once.
func (s *Store) stage(open *openCut) (sealed, error) {
	open.Tree = open.Tree.Compact(open.From, open.To)
	cut := sealed{open.Cut, map[string]Segment{}}
	if err := s.files.MkdirAll(s.files.PathJoin(s.dir, stagingName), 0o755); err != nil {
		return cut, err
	}
	for _, table := range slices.Sorted(maps.Keys(open.tables)) {
		e := open.tables[table]
		segment := Segment{Range: cut.Range, MinTimestamp: e.minTime, MaxTimestamp: e.maxTime}
		hash := sha256.New()
		err := disk.Create(s.files, s.stagingPath(table, cut.From), func(file io.Writer) error {
			return e.finish(io.MultiWriter(hash, (*byteCount)(&segment.Bytes), file))
		})
		segment.Hash, segment.Rows = fmt.Sprintf("%x", hash.Sum(nil)), e.rows
		if err != nil {
			return cut, fmt.Errorf("sealing blocks %d to %d: %w", cut.From, cut.To, err)
		}
		segment.File = fmt.Sprintf("%s/%010d-%010d-%s.parquet", table, cut.From, cut.To, segment.Hash[:8])
		cut.segments[table] = segment
		delete(open.tables, table)
	}
	return cut, nil
}

type byteCount int64

func (c *byteCount) Write(p []byte) (int, error) {
	*c += byteCount(len(p))
	return len(p), nil
}

// Times returns the span of the block_timestamp column, if there is one, in rows lo to hi-1.
func Times(table *rows.Table, lo, hi int) (first, last uint64) {
	i := table.Index("block_timestamp")
	if i < 0 || len(table.Columns[i].Words) < hi || lo == hi {
		return 0, 0
	}
	return slices.Min(table.Columns[i].Words[lo:hi]), slices.Max(table.Columns[i].Words[lo:hi])
}
