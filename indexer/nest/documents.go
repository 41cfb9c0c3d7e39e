package nest

import (
	"maps"
	"slices"

	"github.com/ethereum/go-ethereum/common/hexutil"

	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/userfile"
)

// Document is an [[ipfs]] entry.
type Document struct {
	Table, On *rows.Schema
	CIDColumn int
	// JSONKey, if set, is the key that holds the CID in the column's JSON.
	JSONKey   string
	JSONMatch map[string]string
	// Senders, if any, are the values of SenderColumn whose postings count.
	Senders      []string
	SenderColumn int
	// SuccessColumn is -1 unless the source is a table of calls.
	SuccessColumn int
	MaxBytes      uint64
	KeepContent   bool

	// Rows is the table of typed rows, if the nest declares one. Keys holds the
	// JSON key of each declared column; they follow the position columns.
	Rows    *rows.Schema
	Keys    []string
	MaxRows uint64
}

const maxDocumentBytes = 64 << 20

var documentTypes = map[string]rows.Type{
	"string": rows.String, "number": rows.Decimal, "u64": rows.Uint, "i64": rows.Int, "bool": rows.Bool, "address": rows.Address,
}

func (b *builder) addDocument(place string, c ipfsConfig, on *rows.Schema) {
	d := &Document{On: on, JSONKey: c.CIDJSONPath, JSONMatch: c.JSONMatch, KeepContent: true}
	if d.SuccessColumn = on.Index("success"); on.Index("log_index") >= 0 || on.Index("tx_from") < 0 || on.Index("element") == len(on.Fields)-1 {
		d.SuccessColumn = -1
	}
	d.MaxBytes = b.bounded(place, "max_bytes", c.MaxBytes, 16<<20, maxDocumentBytes)
	d.Table = b.addTable(place, c.Name, PositionFields(on), field("cid", rows.String), field("status", rows.String),
		nullable("content", rows.String), field("verified", rows.Bool), nullable("reason", rows.String))
	b.Derived = append(b.Derived, Derived{Document: d})
	if b.require(place, "cid_column", c.CIDColumn) {
		d.CIDColumn = b.column(place+".cid_column", on, c.CIDColumn, rows.String, rows.Hex)
	}
	if len(c.JSONMatch) > 0 && c.CIDJSONPath == "" {
		b.Failf(place+".json_match", "json_match needs cid_json_path, the key that holds the CID")
	}
	for i, sender := range c.Senders {
		d.Senders = append(d.Senders, hexutil.Encode(b.address(at(place+".senders", i), sender).Bytes()))
	}
	slices.Sort(d.Senders)
	if d.SenderColumn = on.Index("tx_from"); len(d.Senders) > 0 && (d.SenderColumn < 0 || on.Fields[d.SenderColumn].Type != rows.Address) {
		b.Failf(place+".senders", "senders needs a table with tx_from, such as a top-level call's; %s has none", on.Name)
	}
	if c.Rows != nil {
		b.addDocumentRows(place+".rows", d, c.Rows)
	}
}

func (b *builder) addDocumentRows(place string, d *Document, c *ipfsRowsConfig) {
	b.identifier(place, "table", c.Table)
	if d.MaxRows = b.bounded(place, "max_rows", c.MaxRows, 0, 1<<24); c.MaxRows == nil {
		b.Failf(place, "max_rows is missing: the most rows that one document may hold")
	}
	if len(c.Columns) == 0 {
		b.Failf(place, `columns is missing: a list such as [{name = "count", type = "u64"}]`)
	}
	d.KeepContent = c.KeepContent == nil || *c.KeepContent
	var declared []rows.Field
	for i, column := range c.Columns {
		place := at(place+".columns", i)
		b.identifier(place, "name", column.Name)
		t, known := documentTypes[column.Type]
		if !known {
			b.Failf(place+".type", "unknown type %q%s", column.Type, userfile.Suggest(column.Type, slices.Sorted(maps.Keys(documentTypes))))
		}
		if slices.Contains(d.Keys, column.Name) {
			b.Failf(place, "column %q is declared twice", column.Name)
		}
		d.Keys, declared = append(d.Keys, column.Name), append(declared, nullable(column.Name, t))
	}
	position, origin := PositionFields(d.On), []rows.Field{field("cid", rows.String), field("element", rows.Uint)}
	avoidCollisions(declared, slices.Concat(position, origin))
	d.Rows = b.addTable(place, c.Table, position, slices.Concat(declared, origin)...)
}
