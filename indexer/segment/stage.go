package segment

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"slices"

	"github.com/mynah-indexer/mynah/indexer/disk"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// sealed is a cut whose files wait in the staging folder.
type sealed struct {
	Cut
	segments map[string]Segment
}

func (s *Store) stagingPath(table string, from uint64) string {
	return s.files.PathJoin(s.dir, stagingName, fmt.Sprintf("%s.%d", table, from))
}

// stage encodes a cut. Several can be staged at once.
func (s *Store) stage(batch *rows.Batch, provisional bool) (sealed, error) {
	blocks := Range{From: batch.From, To: batch.To, Rows: uint64(batch.Len()), Provisional: provisional}
	cut := sealed{Cut{blocks, batch.Tree()}, map[string]Segment{}}
	if err := s.files.MkdirAll(s.files.PathJoin(s.dir, stagingName), 0o755); err != nil {
		return cut, err
	}
	for _, table := range batch.Tables {
		if table.Len() == 0 {
			continue
		}
		hash, size := sha256.New(), byteCounter(0)
		err := disk.Create(s.files, s.stagingPath(table.Name, batch.From), func(file io.Writer) error {
			buffered := bufio.NewWriterSize(file, 256<<10)
			return cmp.Or(writeParquet(io.MultiWriter(hash, &size, buffered), table), buffered.Flush())
		})
		if err != nil {
			return cut, fmt.Errorf("sealing blocks %d to %d: %w", batch.From, batch.To, err)
		}
		segment := Segment{Hash: fmt.Sprintf("%x", hash.Sum(nil)), Range: blocks, Bytes: int64(size)}
		segment.File = fmt.Sprintf("%s/%010d-%010d-%s.parquet", table.Name, batch.From, batch.To, segment.Hash[:8])
		segment.Rows = uint64(table.Len())
		segment.MinTimestamp, segment.MaxTimestamp = Times(table)
		cut.segments[table.Name] = segment
	}
	return cut, nil
}

type byteCounter int64

func (c *byteCounter) Write(p []byte) (int, error) {
	*c += byteCounter(len(p))
	return len(p), nil
}

// Times returns the span of a table's block_timestamp column, if it has one.
func Times(table *rows.Table) (first, last uint64) {
	i := table.Index("block_timestamp")
	if i < 0 || len(table.Columns[i].Words) == 0 {
		return 0, 0
	}
	return slices.Min(table.Columns[i].Words), slices.Max(table.Columns[i].Words)
}
