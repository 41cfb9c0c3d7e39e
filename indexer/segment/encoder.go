package segment

import (
	"io"
	"slices"
	"sync"

	"github.com/mynah-indexer/mynah/indexer/rows"
)

// streamFrom is the size from which a table is encoded as it comes. Below it the
// rows take less memory than open pages would.
const streamFrom = 1 << 20

// encoder builds one table's Parquet file for one cut.
type encoder struct {
	schema *rows.Schema
	// waiting holds the rows until there are enough to start the chunks.
	waiting *rows.Table
	chunks  []*chunk

	rows    uint64
	minTime uint64
	maxTime uint64
}

func newEncoder(schema *rows.Schema) *encoder {
	return &encoder{schema: schema, waiting: rows.NewTable(schema)}
}

// Encode writes one table's rows, of which there must be some, as a Parquet file.
func Encode(file io.Writer, table *rows.Table) error {
	e := &encoder{schema: table.Schema, waiting: table, rows: uint64(table.Len())}
	_, err := e.finish(file)
	return err
}

// add takes in rows lo to hi-1. Given a group, it may leave work running, which the caller waits for.
func (e *encoder) add(table *rows.Table, lo, hi int, group *sync.WaitGroup) {
	first, last := Times(table, lo, hi)
	if e.rows == 0 {
		e.minTime = first
	}
	e.minTime = min(e.minTime, first)
	e.maxTime = max(e.maxTime, last)
	e.rows += uint64(hi - lo)

	if e.chunks == nil {
		if e.waiting.Size(0, e.waiting.Len())+table.Size(lo, hi) < streamFrom {
			e.waiting.AddFrom(table, lo, hi)
			return
		}
		e.startChunks()
	}

	for i, c := range e.chunks {
		// Short of a whole page there is only copying to do, which is not worth a goroutine.
		column := &table.Columns[i]
		if group == nil || column.Size(lo, hi) < c.room() {
			c.add(column, lo, hi)
		} else {
			group.Go(func() { c.add(column, lo, hi) })
		}
	}
}

func (e *encoder) startChunks() {
	for i, f := range e.schema.Fields {
		c := newChunk(f)
		c.add(&e.waiting.Columns[i], 0, e.waiting.Len())
		e.chunks = append(e.chunks, c)
	}
	e.waiting = nil
}

// finish writes the file, and returns its size.
func (e *encoder) finish(file io.Writer) (int64, error) {
	if e.chunks == nil {
		e.startChunks()
	}
	return writeFile(file, e.schema.Name, int64(e.rows), e.chunks)
}

// Times returns the lowest and highest block_timestamp in rows lo to hi-1, or zeros if the table has no such column.
func Times(table *rows.Table, lo, hi int) (first, last uint64) {
	i := table.Index("block_timestamp")
	if i < 0 || len(table.Columns[i].Words) < hi || lo == hi {
		return 0, 0
	}
	times := table.Columns[i].Words[lo:hi]
	return slices.Min(times), slices.Max(times)
}
