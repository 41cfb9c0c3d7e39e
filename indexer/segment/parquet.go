package segment

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"

	"github.com/mynah-indexer/mynah/indexer/rows"
)

// readParquet appends a file's rows of the blocks from to to, reading only the
// pages that hold them. It returns the block of every row in the file.
func readParquet(r io.ReaderAt, size int64, table *rows.Table, from, to uint64) (blocks []uint64, err error) {
	file, err := parquet.OpenFile(r, size, parquet.SkipBloomFilters(true), parquet.SkipPageIndex(true))
	if err != nil {
		return nil, err
	}
	sameColumn := func(stored parquet.Field, f rows.Field) bool {
		return stored.Name() == f.Name && stored.Leaf() && stored.Optional() == f.Nullable && parquet.EqualTypes(stored.Type(), parquetType(f.Type))
	}
	if !slices.EqualFunc(file.Schema().Fields(), table.Fields, sameColumn) || len(file.RowGroups()) != 1 {
		return nil, fmt.Errorf("it is not one row group with the columns of %s", table.Name)
	}
	chunks, all := file.RowGroups()[0].ColumnChunks(), rows.NewTable(table.Schema)
	if err := readColumn(chunks[0], rows.Uint, &all.Columns[0], 0, int(file.NumRows())); err != nil {
		return nil, err
	}
	lo, hi := all.Between(from, to)
	table.Columns[0].AddFrom(&all.Columns[0], lo, hi)
	for i := 1; i < len(chunks) && lo < hi && err == nil; i++ {
		if chunks[i].NumValues() != file.NumRows() {
			return nil, errors.New("its columns differ in length")
		}
		err = readColumn(chunks[i], table.Fields[i].Type, &table.Columns[i], lo, hi)
	}
	return all.Blocks(), err
}

func readColumn(chunk parquet.ColumnChunk, t rows.Type, c *rows.Column, row, end int) error {
	if _, err := chunk.OffsetIndex(); err != nil { // seeking uses it once it is loaded
		return err
	}
	reader := parquet.NewColumnChunkValueReader(chunk)
	defer reader.Close()
	if err := reader.SeekToRow(int64(row)); err != nil {
		return err
	}
	for values := make([]parquet.Value, 256); row < end; {
		n, err := reader.ReadValues(values[:min(len(values), end-row)])
		for _, v := range values[:n] {
			switch {
			case v.IsNull():
				c.AddNull()
			case t == rows.Bool:
				c.AddBool(v.Boolean())
			case t.IsText():
				c.AddText(v.ByteArray())
			default:
				c.AddWord(v.Uint64())
			}
		}
		if row += n; err != nil && (row < end || !errors.Is(err, io.EOF)) {
			return err
		}
	}
	return nil
}
