package segment

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"sync"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

const parquetMagic = "PAR1"

var fileBuffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 256<<10) }}

// writeFile writes a Parquet file: one row group, an offset index for each column,
// and the footer. It returns the file's size.
func writeFile(file io.Writer, table string, rowCount int64, chunks []*chunk) (int64, error) {
	w := fileWriter{out: fileBuffers.Get().(*bufio.Writer)}
	w.out.Reset(file)
	defer fileBuffers.Put(w.out)
	defer w.out.Reset(nil)

	w.write([]byte(parquetMagic))
	group := w.writeRowGroup(rowCount, chunks)

	footer := format.FileMetaData{
		Version:   2,
		NumRows:   rowCount,
		CreatedBy: "mynah version 1 (build segment)",
		Schema:    []format.SchemaElement{{Name: table, NumChildren: thrift.New(int32(len(chunks)))}},
		RowGroups: []format.RowGroup{group},
	}
	for _, c := range chunks {
		footer.Schema = append(footer.Schema, schemaElement(c.field))
		footer.ColumnOrders = append(footer.ColumnOrders, format.ColumnOrder{Value: &format.TypeDefinedOrder{}})
	}
	footerSize := w.writeThrift(&footer)
	w.write(binary.LittleEndian.AppendUint32(nil, uint32(footerSize)))
	w.write([]byte(parquetMagic))

	return w.offset, errors.Join(w.err, w.out.Flush())
}

// fileWriter counts what it writes, since the footer points to every part by its offset.
type fileWriter struct {
	out    *bufio.Writer
	offset int64
	err    error
}

func (w *fileWriter) write(data []byte) {
	_, _ = w.out.Write(data) // Flush returns the error.
	w.offset += int64(len(data))
}

func (w *fileWriter) writeThrift(value any) (size int) {
	data, err := thrift.Marshal(new(thrift.CompactProtocol), value)
	w.err = errors.Join(w.err, err)
	w.write(data)
	return len(data)
}

// writeRowGroup writes the pages of all columns, and then their offset indexes.
func (w *fileWriter) writeRowGroup(rowCount int64, chunks []*chunk) format.RowGroup {
	group := format.RowGroup{NumRows: rowCount, FileOffset: w.offset}
	indexes := make([]format.OffsetIndex, len(chunks))
	for i, c := range chunks {
		indexes[i] = w.writeChunk(c)
		group.Columns = append(group.Columns, format.ColumnChunk{MetaData: c.meta})
		group.TotalByteSize += c.meta.TotalUncompressedSize
		group.TotalCompressedSize += c.meta.TotalCompressedSize
	}

	for i := range indexes {
		group.Columns[i].OffsetIndexOffset = w.offset
		group.Columns[i].OffsetIndexLength = int32(w.writeThrift(&indexes[i]))
	}
	return group
}

// writeChunk writes a column's pages, and returns where they are.
func (w *fileWriter) writeChunk(c *chunk) (index format.OffsetIndex) {
	dictionaryPage := c.finish()
	w.err = errors.Join(w.err, c.err)
	if dictionaryPage != nil {
		c.meta.DictionaryPageOffset = w.offset
		w.write(dictionaryPage)
	}

	c.meta.DataPageOffset = w.offset
	for _, page := range c.pages {
		index.PageLocations = append(index.PageLocations, format.PageLocation{
			Offset:             w.offset,
			CompressedPageSize: int32(len(page.data)),
			FirstRowIndex:      page.firstRow,
		})
		w.write(page.data)
	}
	return index
}
