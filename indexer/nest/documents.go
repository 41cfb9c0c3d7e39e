package nest

import (
	"fmt"
	"maps"
	"slices"

	"github.com/ethereum/go-ethereum/common/hexutil"

	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/userfile"
)

const (
	defaultDocumentBytes = 16 << 20
	maxDocumentBytes     = 64 << 20
	maxDocumentRows      = 1 << 24
)

// ipfsConfig is an [[ipfs]] entry.
type ipfsConfig struct {
	Name        string            `toml:"name"`
	On          string            `toml:"on"`
	CIDColumn   string            `toml:"cid_column"`
	CIDJSONPath string            `toml:"cid_json_path,omitempty"`
	JSONMatch   map[string]string `toml:"json_match,omitempty"`
	Senders     []string          `toml:"senders,omitempty"`
	MaxBytes    *uint64           `toml:"max_bytes"`
	Rows        *ipfsRowsConfig   `toml:"rows"`
}

type ipfsRowsConfig struct {
	Table       string         `toml:"table"`
	MaxRows     *uint64        `toml:"max_rows"`
	KeepContent *bool          `toml:"keep_content"`
	Columns     []columnConfig `toml:"columns"`
}

type columnConfig struct {
	Name string `toml:"name"`
	Type string `toml:"type"`
}

var documentTypes = map[string]rows.Type{
	"string":  rows.String,
	"number":  rows.Decimal,
	"u64":     rows.Uint,
	"i64":     rows.Int,
	"bool":    rows.Bool,
	"address": rows.Address,
}

// Document is a table of the IPFS documents that the rows of On name.
type Document struct {
	Table     *rows.Schema
	On        *rows.Schema
	CIDColumn int
	// JSONKey, if set, is the key that holds the CID in the column's JSON. The keys in JSONMatch must then hold its values.
	JSONKey   string
	JSONMatch map[string]string
	// Senders, if there are any, are the values of SenderColumn whose rows count.
	Senders      []string
	SenderColumn int
	// SuccessColumn is -1 unless On is a table of calldata.
	SuccessColumn int
	// Untrimmed takes a reference just as it is written, as version 1 of the decoding rules did.
	Untrimmed   bool
	MaxBytes    uint64
	KeepContent bool

	// Rows is the table of typed rows, if the nest declares one. Keys holds the
	// JSON key of each declared column. Those columns follow the position columns.
	Rows    *rows.Schema
	Keys    []string
	MaxRows uint64
}

func (b *builder) loadDocuments() {
	for i, c := range b.config.IPFS {
		place := at("ipfs", i)
		b.requireIdentifier(place, "name", c.Name)
		if !b.require(place, "on", c.On) {
			continue
		}

		add := func(on *rows.Schema) { b.addDocument(place, c, on) }
		b.pending = append(b.pending, pendingTable{place: place, on: c.On, add: add})
	}
}

func (b *builder) addDocument(place string, c ipfsConfig, on *rows.Schema) {
	d := &Document{
		On:            on,
		JSONKey:       c.CIDJSONPath,
		JSONMatch:     c.JSONMatch,
		SenderColumn:  on.Index("tx_from"),
		SuccessColumn: b.successColumn(on),
		Untrimmed:     b.nest.rules == 1,
		MaxBytes:      b.bounded(place, "max_bytes", c.MaxBytes, defaultDocumentBytes, maxDocumentBytes),
		KeepContent:   true,
	}
	d.Table = b.addTable(place, c.Name, PositionFields(on),
		field("cid", rows.String),
		field("status", rows.String),
		nullable("content", rows.String),
		field("verified", rows.Bool),
		nullable("reason", rows.String),
	)
	b.nest.Derived = append(b.nest.Derived, Derived{Document: d})

	if b.require(place, "cid_column", c.CIDColumn) {
		d.CIDColumn = b.column(place+".cid_column", on, c.CIDColumn, rows.String, rows.Hex)
	}
	if len(c.JSONMatch) > 0 && c.CIDJSONPath == "" {
		b.failf(place+".json_match", "json_match needs cid_json_path, the key that holds the CID")
	}

	for i, sender := range c.Senders {
		address := b.address(at(place+".senders", i), sender)
		d.Senders = append(d.Senders, hexutil.Encode(address[:]))
	}
	slices.Sort(d.Senders)
	hasSender := d.SenderColumn >= 0 && on.Fields[d.SenderColumn].Type == rows.Address
	if len(d.Senders) > 0 && !hasSender {
		b.failf(place+".senders", "senders needs a table with tx_from, such as a top-level call's; %s has none", on.Name)
	}

	if c.Rows != nil {
		b.addDocumentRows(place+".rows", d, c.Rows)
	}
}

// successColumn returns the column that says whether a call reverted, or -1.
func (b *builder) successColumn(on *rows.Schema) int {
	// Version 1 of the rules took a function with a parameter named log_index for an event.
	mistaken := b.nest.rules == 1 && on.Index("log_index") >= 0
	if !b.nest.isCalldata(on) || mistaken {
		return -1
	}
	return on.Index("success")
}

func (b *builder) addDocumentRows(place string, d *Document, c *ipfsRowsConfig) {
	b.requireIdentifier(place, "table", c.Table)
	if c.MaxRows == nil {
		b.failf(place, "max_rows is missing: the most rows that one document may hold")
	}
	if len(c.Columns) == 0 {
		b.failf(place, `columns is missing: a list such as [{name = "count", type = "u64"}]`)
	}
	d.MaxRows = b.bounded(place, "max_rows", c.MaxRows, 0, maxDocumentRows)
	d.KeepContent = c.KeepContent == nil || *c.KeepContent

	var declared []rows.Field
	for i, column := range c.Columns {
		place := at(place+".columns", i)
		b.requireIdentifier(place, "name", column.Name)
		if slices.Contains(d.Keys, column.Name) {
			b.failf(place, "column %q is declared twice", column.Name)
		}

		t, known := documentTypes[column.Type]
		if !known {
			b.failf(place+".type", "unknown type %q%s", column.Type, userfile.Suggest(column.Type, slices.Sorted(maps.Keys(documentTypes))))
		}
		d.Keys = append(d.Keys, column.Name)
		declared = append(declared, nullable(column.Name, t))
	}

	position := PositionFields(d.On)
	origin := []rows.Field{field("cid", rows.String), field("element", rows.Uint)}
	avoidCollisions(declared, slices.Concat(position, origin))
	d.Rows = b.addTable(place, c.Table, position, slices.Concat(declared, origin)...)
}

func (n *Nest) documents() []*Document {
	var documents []*Document
	for _, derived := range n.Derived {
		if derived.Document != nil {
			documents = append(documents, derived.Document)
		}
	}
	return documents
}

// HasDocuments reports whether the nest needs a gateway.
func (n *Nest) HasDocuments() bool { return len(n.documents()) > 0 }

// LargestDocument returns the highest max_bytes in the nest.
func (n *Nest) LargestDocument() uint64 {
	var size uint64
	for _, d := range n.documents() {
		size = max(size, d.MaxBytes)
	}
	return size
}

// Unresolved is a document that a row still waits for.
type Unresolved struct {
	Block uint64 `json:"block"`
	CID   string `json:"cid"`
}

// Unresolved returns the documents that a batch's rows wait for, within a range of blocks.
func (n *Nest) Unresolved(batch *rows.Batch, from, to uint64) []Unresolved {
	var waiting []Unresolved
	for _, d := range n.documents() {
		table := batch.Tables[n.TableIndex(d.Table)]
		cids := &table.Columns[table.Index("cid")]
		verified := table.Columns[table.Index("verified")].Words

		first, end := table.Between(from, to)
		for row := first; row < end; row++ {
			if verified[row] == 0 {
				waiting = append(waiting, Unresolved{Block: table.Blocks()[row], CID: string(cids.Text(row))})
			}
		}
	}
	return waiting
}

func identifyDocuments(n *Nest, f *facts) {
	for _, d := range n.documents() {
		f.add("document", d.Table.Name, d.On.Name, d.CIDColumn, fmt.Sprintf("%q %q", d.JSONKey, d.JSONMatch), d.Senders, d.MaxBytes, d.KeepContent)
		if d.Rows != nil {
			f.add("rows", d.Table.Name, d.Rows.Name, d.Keys, d.MaxRows)
		}
	}
}

func describeDocuments(n *Nest) []Description {
	var all []Description
	for _, d := range n.documents() {
		all = append(all, Description{
			Name:   d.Table.Name,
			Origin: "rows of " + d.On.Name,
			Reads:  fmt.Sprintf("documents of up to %d bytes, key %q, match %v, senders %v", d.MaxBytes, d.JSONKey, d.JSONMatch, d.Senders),
		})
	}
	return all
}
