package segment

import "github.com/mynah-indexer/mynah/indexer/rows"

// These are for the benchmarks against libraries, which need the synthetic chain and so cannot be in this package.

type Compressor = compressor

const PageSize = pageSize

var (
	LayoutOf        = layoutOf
	ParquetType     = parquetType
	CompressGeneral = compressGeneral
	CompressRandom  = compressRandom
	CompressAmounts = compressAmounts
)

// ColumnSize encodes one column of a table, and returns how many bytes its pages take.
func ColumnSize(table *rows.Table, column int, compress Compressor) int {
	c := newChunk(table.Fields[column])
	c.compress = compress
	c.add(&table.Columns[column], 0, table.Len())
	c.finish()
	return int(c.meta.TotalCompressedSize)
}
