package segment

import (
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/mynah-indexer/mynah/indexer/rows"
)

// layoutOf decides how a column is stored, and so the bytes of segments; golden hashes guard it.
func layoutOf(f rows.Field) (encoding.Encoding, compress.Codec) {
	switch {
	case f.Type == rows.Uint && slices.Contains([]string{"block_number", "block_timestamp", "tx_index", "log_index", "element"}, f.Name):
		return &parquet.DeltaBinaryPacked, generalCodec
	case !f.Type.IsText():
		return &parquet.Plain, generalCodec
	case f.Name == "block_hash" || f.Name == "tx_hash":
		// These repeat in runs, which this encoding reduces to a length.
		return &parquet.DeltaByteArray, randomCodec
	case f.Type == rows.Address:
		return &parquet.RLEDictionary, randomCodec
	case f.Type == rows.String:
		return &parquet.RLEDictionary, generalCodec
	case f.Type == rows.Wide || f.Type == rows.Decimal:
		return &parquet.DeltaLengthByteArray, randomCodec
	}
	return &parquet.DeltaLengthByteArray, generalCodec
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

func schemaElement(f rows.Field) format.SchemaElement {
	t := parquetType(f.Type)
	e := format.SchemaElement{Name: f.Name, Type: thrift.New(*t.PhysicalType()), RepetitionType: thrift.New(format.Required)}
	if f.Nullable {
		e.RepetitionType.V = format.Optional
	}
	if converted := t.ConvertedType(); converted != nil {
		e.LogicalType, e.ConvertedType = *t.LogicalType(), thrift.New[deprecated.ConvertedType](*converted)
	}
	return e
}
