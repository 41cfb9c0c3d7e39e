package segment

import (
	"bufio"
	"io"
	"sync"

	"github.com/parquet-go/parquet-go"

	"github.com/mynah-indexer/mynah/indexer/rows"
)

const (
	// A page ends with the value that brings its logical size to pageSize. The
	// library would end pages between calls, so that the bytes would depend on how
	// rows arrived; its own limit is set high enough never to be reached first.
	pageSize   = 128 << 10
	bufferSize = pageSize + pageSize/2
	// streamFrom is the size at which a table is encoded as it comes. Below it
	// the rows take less memory than the library's buffers would.
	streamFrom = 1 << 20
)

// encoder builds one table's Parquet file for one cut.
type encoder struct {
	waiting *rows.Table
	writer  *parquet.GenericWriter[any]
	// file is set by finish: nothing is written before the writer is closed.
	file    struct{ io.Writer }
	columns []columnEncoder

	rows             uint64
	minTime, maxTime uint64
}

type columnEncoder struct {
	out    *parquet.ColumnWriter
	field  rows.Field
	filled int // of the current page
	err    error
}

// add takes in rows lo to hi-1. With a group, the work goes on until that is waited for.
func (e *encoder) add(table *rows.Table, lo, hi int, group *sync.WaitGroup) {
	if first, last := Times(table, lo, hi); e.rows == 0 {
		e.minTime, e.maxTime = first, last
	} else {
		e.minTime, e.maxTime = min(e.minTime, first), max(e.maxTime, last)
	}
	e.rows += uint64(hi - lo)
	if e.writer == nil {
		if e.waiting.Size(0, e.waiting.Len())+table.Size(lo, hi) < streamFrom {
			e.waiting.AddFrom(table, lo, hi)
			return
		}
		e.start()
	}
	for i := range e.columns {
		if group == nil || hi-lo < 256 {
			e.columns[i].add(&table.Columns[i], lo, hi)
		} else {
			group.Go(func() { e.columns[i].add(&table.Columns[i], lo, hi) })
		}
	}
}

func (e *encoder) start() {
	e.writer = newParquetWriter(&e.file, e.waiting.Schema)
	for i, out := range e.writer.ColumnWriters() {
		e.columns = append(e.columns, columnEncoder{out: out, field: e.waiting.Fields[i]})
		e.columns[i].add(&e.waiting.Columns[i], 0, e.waiting.Len())
	}
	e.waiting = nil
}

var values = sync.Pool{New: func() any { return new([feedRows]parquet.Value) }}

func (e *encoder) finish(file io.Writer) error {
	if e.writer == nil {
		e.start()
	}
	buffered := bufio.NewWriterSize(file, 256<<10)
	e.file.Writer = buffered
	for _, c := range e.columns {
		if c.err != nil {
			return c.err
		}
	}
	if err := e.writer.Close(); err != nil {
		return err
	}
	return buffered.Flush()
}

func (e *columnEncoder) add(c *rows.Column, row, end int) {
	buffer := values.Get().(*[feedRows]parquet.Value)
	defer values.Put(buffer)
	isText, isBool := e.field.Type.IsText(), e.field.Type == rows.Bool
	overhead := 8
	if e.field.Nullable {
		overhead = 16 // at least what the library counts, with its levels and row numbers
	}
	for row < end && e.err == nil {
		n, first := 0, row
		for ; row < end && n < feedRows && e.filled < pageSize; row, n = row+1, n+1 {
			switch e.filled += overhead; {
			case isText:
				text := c.Text(row)
				buffer[n] = parquet.ByteArrayValue(text)
				e.filled += len(text)
			case isBool:
				buffer[n] = parquet.BooleanValue(c.Words[row] != 0)
			default:
				buffer[n] = parquet.Int64Value(int64(c.Words[row]))
			}
		}
		for i := 0; i < n && e.field.Nullable; i++ {
			if buffer[i] = buffer[i].Level(0, 1, 0); c.IsNull(first + i) {
				buffer[i] = parquet.NullValue()
			}
		}
		if _, e.err = e.out.WriteRowValues(buffer[:n]); e.err == nil && e.filled >= pageSize {
			e.filled, e.err = 0, e.out.Flush()
		}
	}
}

// Encode writes one table's rows as a Parquet file.
func Encode(file io.Writer, table *rows.Table) error { return (&encoder{waiting: table}).finish(file) }
