package segment_test

import (
	"bytes"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/parquet-go/parquet-go"
	parquetzstd "github.com/parquet-go/parquet-go/compress/zstd"

	"github.com/mynah-indexer/mynah/harness/sim"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/harness/testkit/fixture"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/segment"
)

// syntheticTransfers returns 100,000 Transfers of the chain that the replay is measured on.
func syntheticTransfers(b *testing.B) *rows.Table {
	chain := sim.New(sim.Config{Seed: 1, Workload: sim.ERC20, Blocks: 1000, Events: 100_000})
	data, _ := fixture.Backfill(b, fixture.Run{Nest: Must(nest.Load(chain.Nest("")))(b), Node: sim.Node{Chain: chain}})
	d := Must(segment.Open(vfs.Default, data))(b)

	const name = "token__transfer"
	table := rows.NewTable(rows.NewSchema(name, d.Columns[name]))
	for _, s := range d.Tables[name] {
		Check(b, d.ReadSegment(s, table))
	}
	return table
}

// race runs our way and the library's in turn, and reports the ratios of their CPU times and sizes.
func race(b *testing.B, ours, library func() (size int)) {
	var cpu [2]time.Duration
	var size [2]int
	for b.Loop() {
		for i, work := range []func() int{ours, library} {
			cpu[i] += CPUTime(b, func() { size[i] = work() })
		}
	}
	b.ReportMetric(cpu[0].Seconds()*1000/float64(b.N), "our-cpu-ms")
	b.ReportMetric(float64(cpu[1])/float64(cpu[0]), "library-x-cpu")
	b.ReportMetric(float64(size[1])/float64(size[0]), "library-x-size")
}

// ourCodec gives parquet-go's writer our compression, so that only the assembly differs.
type ourCodec struct {
	parquetzstd.Codec
	compress segment.Compressor
}

func (c *ourCodec) Encode(dst, src []byte) ([]byte, error) { return c.compress(dst[:0], src), nil }

// encodeWithLibrary writes a table column by column, which is the fastest way
// that parquet-go's writer has for a schema that is not a Go struct.
func encodeWithLibrary(t testing.TB, file *bytes.Buffer, table *rows.Table) {
	group := parquet.Group{}
	for _, f := range table.Fields {
		encoding, compress := segment.LayoutOf(f)
		node := parquet.Compressed(parquet.Encoded(parquet.Leaf(segment.ParquetType(f.Type)), encoding), &ourCodec{compress: compress})
		if f.Nullable {
			node = parquet.Optional(node)
		}
		group[f.Name] = node
	}
	schema := parquet.NewSchema(table.Name, group)
	options := []parquet.WriterOption{schema, parquet.PageBufferSize(segment.PageSize), parquet.DataPageVersion(1), parquet.DataPageStatistics(false)}
	for _, f := range table.Fields {
		if f.Type.IsText() {
			options = append(options, parquet.SkipPageBounds(f.Name))
		}
	}
	w := parquet.NewWriter(file, options...)

	values := make([]parquet.Value, 0, 512)
	for index, field := range schema.Fields() {
		i := table.Index(field.Name())
		level := 0
		if field.Optional() {
			level = 1
		}
		for row := range table.Len() {
			var value parquet.Value
			if table.Fields[i].Type.IsText() {
				value = parquet.ByteArrayValue(table.Columns[i].Text(row))
			} else {
				value = parquet.Int64Value(int64(table.Columns[i].Words[row]))
			}
			values = append(values, value.Level(0, level, index))
			if len(values) == cap(values) || row == table.Len()-1 {
				Must(w.ColumnWriters()[index].WriteRowValues(values))(t)
				values = values[:0]
			}
		}
	}
	Check(t, w.Close())
}

// BenchmarkParquet holds our assembly of a file of 100,000 synthetic Transfers
// against parquet-go's writer, with the same encodings and compression.
func BenchmarkParquet(b *testing.B) {
	table := syntheticTransfers(b)
	var file bytes.Buffer
	race(b, func() int {
		file.Reset()
		Check(b, segment.Encode(&file, table))
		return file.Len()
	}, func() int {
		file.Reset()
		encodeWithLibrary(b, &file, table)
		return file.Len()
	})
}

// BenchmarkZstd holds our frames against the zstd package's fastest level, on the
// columns of 100,000 synthetic Transfers that use them. The last case shows what
// it costs to sample each page of amounts: there, the "library" is no sampling.
func BenchmarkZstd(b *testing.B) {
	table := syntheticTransfers(b)
	column := func(name string, compress segment.Compressor) func() int {
		return func() int { return segment.ColumnSize(table, table.Index(name), compress) }
	}

	for _, name := range []string{"tx_hash", "from", "value"} {
		_, ours := segment.LayoutOf(table.Fields[table.Index(name)])
		b.Run(name, func(b *testing.B) { race(b, column(name, ours), column(name, segment.CompressGeneral)) })
	}
	b.Run("sampling", func(b *testing.B) {
		race(b, column("value", segment.CompressAmounts), column("value", segment.CompressRandom))
	})
}
