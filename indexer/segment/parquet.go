package segment

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"

	"github.com/mynah-indexer/mynah/indexer/rows"
)

// feedRows is how many values pass to or from the library at once.
const feedRows = 256

// columnNode and newParquetWriter decide the bytes of segments; golden hashes guard them.
func columnNode(f rows.Field) parquet.Node {
	var node parquet.Node
	switch {
	case f.Type == rows.Bool:
		node = parquet.Leaf(parquet.BooleanType)
	case f.Type == rows.Int:
		node = parquet.Encoded(parquet.Int(64), &parquet.Plain)
	case f.Type == rows.Uint && slices.Contains([]string{"block_number", "block_timestamp", "tx_index", "log_index", "element"}, f.Name):
		node = parquet.Encoded(parquet.Uint(64), &parquet.DeltaBinaryPacked)
	case f.Type == rows.Uint:
		node = parquet.Encoded(parquet.Uint(64), &parquet.Plain)
	case f.Name == "block_hash" || f.Name == "tx_hash":
		// These repeat in runs, which this encoding reduces to a length.
		node = parquet.Compressed(parquet.Encoded(parquet.String(), &parquet.DeltaByteArray), randomCodec)
	case f.Name == "address" || f.Name == "cid":
		node = parquet.Encoded(parquet.String(), &parquet.DeltaByteArray)
	case f.Type == rows.Address:
		node = parquet.Compressed(parquet.Encoded(parquet.String(), &parquet.RLEDictionary), randomCodec)
	default:
		node = parquet.Encoded(parquet.String(), &parquet.DeltaLengthByteArray)
	}
	if f.Nullable {
		return parquet.Optional(node)
	}
	return node
}

// orderedGroup keeps the columns in the table's order; a parquet.Group sorts them.
type orderedGroup struct {
	parquet.Group
	fields []parquet.Field
}

func (g orderedGroup) Fields() []parquet.Field { return g.fields }

func newParquetWriter(w io.Writer, table *rows.Schema) *parquet.GenericWriter[any] {
	group := orderedGroup{Group: parquet.Group{}}
	options := []parquet.WriterOption{
		parquet.Compression(generalCodec), parquet.PageBufferSize(bufferSize), parquet.WriteBufferSize(0), parquet.DataPageStatistics(false),
		parquet.CreatedBy("mynah", "1", "segment"),
	}
	for _, f := range table.Fields {
		group.Group[f.Name] = columnNode(f)
		group.fields = append(group.fields, parquet.Group{f.Name: columnNode(f)}.Fields()[0])
		// Bounds of text prune nothing here, and those of wide integers would mislead.
		if f.Type.IsText() {
			options = append(options, parquet.SkipPageBounds(f.Name))
		}
	}
	return parquet.NewGenericWriter[any](w, append(options, parquet.NewSchema(table.Name, group))...)
}

// readParquet appends a file's rows to the table.
func readParquet(r io.ReaderAt, size int64, table *rows.Table) error {
	file, err := parquet.OpenFile(r, size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return err
	}
	sameColumn := func(stored parquet.Field, f rows.Field) bool {
		return stored.Name() == f.Name && stored.Leaf() && stored.Optional() == f.Nullable && parquet.EqualTypes(stored.Type(), columnNode(f).Type())
	}
	if !slices.EqualFunc(file.Schema().Fields(), table.Fields, sameColumn) {
		return fmt.Errorf("its columns are not those of %s", table.Name)
	}
	for _, group := range file.RowGroups() {
		for i, chunk := range group.ColumnChunks() {
			if err := readColumn(chunk, table.Fields[i].Type, &table.Columns[i]); err != nil {
				return err
			}
			if table.Columns[i].Len() != table.Len() {
				return errors.New("its columns differ in length")
			}
		}
	}
	return nil
}

func readColumn(chunk parquet.ColumnChunk, t rows.Type, c *rows.Column) error {
	reader := parquet.NewColumnChunkValueReader(chunk)
	defer reader.Close()
	values := make([]parquet.Value, feedRows)
	for {
		n, err := reader.ReadValues(values)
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
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}
