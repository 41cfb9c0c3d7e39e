package segment

import (
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/mynah-indexer/mynah/indexer/rows"
)

// risingColumns mostly grow by small steps from one row to the next.
var risingColumns = []string{"block_number", "block_timestamp", "tx_index", "log_index", "element"}

// layoutOf decides how a column is stored, and so the bytes of segments. Golden hashes guard it.
func layoutOf(f rows.Field) (encoding.Encoding, compressor) {
	switch {
	case f.Type == rows.Uint && slices.Contains(risingColumns, f.Name):
		return &parquet.DeltaBinaryPacked, compressGeneral
	case !f.Type.IsText():
		return &parquet.Plain, compressGeneral
	case f.Name == "block_hash":
		// Hashes repeat in runs, which this encoding reduces to lengths. Those are most of this column.
		return &parquet.DeltaByteArray, compressGeneral
	case f.Name == "tx_hash":
		return &parquet.DeltaByteArray, compressRandom
	case f.Type == rows.Address:
		return &parquet.RLEDictionary, compressRandom
	case f.Type == rows.String:
		return &parquet.RLEDictionary, compressGeneral
	case f.Type == rows.Wide || f.Type == rows.Decimal:
		return &parquet.DeltaLengthByteArray, compressAmounts
	}
	return &parquet.DeltaLengthByteArray, compressGeneral
}

func parquetType(t rows.Type) parquet.Type {
	switch t {
	case rows.Bool:
		return parquet.BooleanType
	case rows.Int:
		return parquet.Int(64).Type()
	case rows.Uint:
		return parquet.Uint(64).Type()
	default:
		return parquet.String().Type()
	}
}

// schemaElement describes a column in the footer.
func schemaElement(f rows.Field) format.SchemaElement {
	t := parquetType(f.Type)
	e := format.SchemaElement{
		Name:           f.Name,
		Type:           thrift.New(*t.PhysicalType()),
		RepetitionType: thrift.New(format.Required),
	}
	if f.Nullable {
		e.RepetitionType.V = format.Optional
	}
	if converted := t.ConvertedType(); converted != nil {
		e.LogicalType = *t.LogicalType()
		e.ConvertedType = thrift.New[deprecated.ConvertedType](*converted)
	}
	return e
}
