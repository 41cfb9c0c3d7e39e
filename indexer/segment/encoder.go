package segment

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"sync"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/mynah-indexer/mynah/indexer/rows"
)

// streamFrom is the size at which a table is encoded as it comes. Below it the
// rows take less memory than open pages would.
const streamFrom = 1 << 20

// encoder builds one table's Parquet file for one cut.
type encoder struct {
	schema  *rows.Schema
	waiting *rows.Table
	chunks  []*chunk

	rows             uint64
	minTime, maxTime uint64
}

func newEncoder(schema *rows.Schema) *encoder {
	return &encoder{schema: schema, waiting: rows.NewTable(schema)}
}

// add takes in rows lo to hi-1. With a group, the work goes on until that is waited for.
func (e *encoder) add(table *rows.Table, lo, hi int, group *sync.WaitGroup) {
	if first, last := Times(table, lo, hi); e.rows == 0 {
		e.minTime, e.maxTime = first, last
	} else {
		e.minTime, e.maxTime = min(e.minTime, first), max(e.maxTime, last)
	}
	e.rows += uint64(hi - lo)
	if e.chunks == nil {
		if e.waiting.Size(0, e.waiting.Len())+table.Size(lo, hi) < streamFrom {
			e.waiting.AddFrom(table, lo, hi)
			return
		}
		e.start()
	}
	for i, c := range e.chunks {
		// Short of a whole page there is only copying to do.
		if column := &table.Columns[i]; group == nil || c.open.Size(0, c.open.Len())+column.Size(lo, hi) < pageSize {
			c.add(column, lo, hi)
		} else {
			group.Go(func() { c.add(column, lo, hi) })
		}
	}
}

func (e *encoder) start() {
	for i, f := range e.schema.Fields {
		e.chunks = append(e.chunks, newChunk(f))
		e.chunks[i].add(&e.waiting.Columns[i], 0, e.waiting.Len())
	}
	e.waiting = nil
}

const parquetMagic = "PAR1"

var fileBuffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 256<<10) }}

// finish writes the file: one row group, an offset index for each column, and the footer.
func (e *encoder) finish(file io.Writer) (err error) {
	if e.chunks == nil {
		e.start()
	}
	out, offset := fileBuffers.Get().(*bufio.Writer), int64(0)
	out.Reset(file)
	defer func() { out.Reset(nil); fileBuffers.Put(out) }()
	write := func(data []byte) {
		_, _ = out.Write(data) // Flush tells
		offset += int64(len(data))
	}
	writeThrift := func(value any) int {
		data, marshalErr := thrift.Marshal(new(thrift.CompactProtocol), value)
		err = errors.Join(err, marshalErr)
		write(data)
		return len(data)
	}
	write([]byte(parquetMagic))
	footer := format.FileMetaData{
		Version: 2, NumRows: int64(e.rows), CreatedBy: "mynah version 1 (build segment)",
		Schema: []format.SchemaElement{{Name: e.schema.Name, NumChildren: thrift.New(int32(len(e.chunks)))}},
	}
	group, indexes := format.RowGroup{NumRows: footer.NumRows, FileOffset: offset}, make([]format.OffsetIndex, len(e.chunks))
	for i, c := range e.chunks {
		if dictionary := c.finish(); dictionary != nil {
			c.meta.DictionaryPageOffset = offset
			write(dictionary)
		}
		c.meta.DataPageOffset = offset
		for n, page := range c.pages {
			indexes[i].PageLocations = append(indexes[i].PageLocations, format.PageLocation{Offset: offset, CompressedPageSize: int32(len(page)), FirstRowIndex: c.firstRows[n]})
			write(page)
		}
		err, group.Columns = errors.Join(err, c.err), append(group.Columns, format.ColumnChunk{MetaData: c.meta})
		group.TotalByteSize, group.TotalCompressedSize = group.TotalByteSize+c.meta.TotalUncompressedSize, group.TotalCompressedSize+c.meta.TotalCompressedSize
		footer.Schema, footer.ColumnOrders = append(footer.Schema, schemaElement(c.field)), append(footer.ColumnOrders, format.ColumnOrder{Value: &format.TypeDefinedOrder{}})
	}
	for i := range indexes {
		group.Columns[i].OffsetIndexOffset = offset
		group.Columns[i].OffsetIndexLength = int32(writeThrift(&indexes[i]))
	}
	footer.RowGroups = []format.RowGroup{group}
	write(append(binary.LittleEndian.AppendUint32(nil, uint32(writeThrift(&footer))), parquetMagic...))
	return errors.Join(err, out.Flush())
}

// Encode writes one table's rows, of which there must be some, as a Parquet file.
func Encode(file io.Writer, table *rows.Table) error {
	return (&encoder{schema: table.Schema, waiting: table, rows: uint64(table.Len())}).finish(file)
}
