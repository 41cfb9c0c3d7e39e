package segment

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"
	parquetzstd "github.com/parquet-go/parquet-go/compress/zstd"

	"github.com/mynah-indexer/mynah/indexer/rows"
)

// Every choice in this file decides the bytes of segments; golden hashes guard them.
const (
	pageSize = 256 << 10
	// feedRows is how many values go to the writer at once. It cuts pages only
	// between calls, so this must not depend on how the rows arrived.
	feedRows = 256
)

// fastZstd is parquet-go's codec with an encoder that still shrinks hex text,
// in which there is nothing to match, at the fastest level.
type fastZstd struct{ parquetzstd.Codec }

var (
	codec    = &fastZstd{}
	encoders = sync.Pool{New: func() any {
		encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithAllLitEntropyCompression(true),
			zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false), zstd.WithZeroFrames(true), zstd.WithWindowSize(pageSize))
		if err != nil {
			panic(err)
		}
		return encoder
	}}
)

func (*fastZstd) Encode(dst, src []byte) ([]byte, error) {
	encoder := encoders.Get().(*zstd.Encoder)
	defer encoders.Put(encoder)
	return encoder.EncodeAll(src, dst[:0]), nil
}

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
	case f.Name == "block_hash" || f.Name == "tx_hash" || f.Name == "cid":
		// These repeat in runs, which this encoding reduces to a length.
		node = parquet.Encoded(parquet.String(), &parquet.DeltaByteArray)
	case f.Type == rows.Address:
		node = parquet.Encoded(parquet.String(), &parquet.RLEDictionary)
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

func writeParquet(w io.Writer, table *rows.Table) error {
	group := orderedGroup{Group: parquet.Group{}}
	options := []parquet.WriterOption{
		parquet.Compression(codec), parquet.PageBufferSize(pageSize), parquet.DataPageStatistics(false),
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
	writer := parquet.NewWriter(w, append(options, parquet.NewSchema(table.Name, group))...)
	values := make([]parquet.Value, 0, feedRows)
	for i, out := range writer.ColumnWriters() {
		f, c := table.Fields[i], &table.Columns[i]
		for row := 0; row < table.Len(); {
			values = values[:0]
			for size := 0; row < table.Len() && len(values) < feedRows && size < pageSize; row++ {
				values = append(values, parquetValue(f, c, row))
				if f.Type.IsText() {
					size += len(c.Text(row))
				}
			}
			if _, err := out.WriteRowValues(values); err != nil {
				return err
			}
		}
	}
	return writer.Close()
}

func parquetValue(f rows.Field, c *rows.Column, row int) (v parquet.Value) {
	switch {
	case f.Nullable && c.IsNull(row):
		return parquet.NullValue()
	case f.Type == rows.Bool:
		v = parquet.BooleanValue(c.Words[row] != 0)
	case c.Words != nil:
		v = parquet.Int64Value(int64(c.Words[row]))
	default:
		v = parquet.ByteArrayValue(c.Text(row))
	}
	if f.Nullable {
		return v.Level(0, 1, 0)
	}
	return v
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
