// Package rows holds table rows in memory, column by column.
//
// A Column is a list of 64-bit words or of texts. A Table is the columns of one
// Schema, and a Batch is all of a nest's tables for one range of blocks. The first
// column of every table is block_number, and rows are in chain order, so the rows
// of a block lie together and a binary search finds them. A range of blocks, from
// and to, includes both ends. A range of rows, lo and hi, leaves out hi.
//
// A block's rows have one canonical encoding. The hot store keeps it, and the
// digest is a Merkle tree of its hashes. Published digests depend on it, so it can
// never change. docs/dataset-format.md specifies both.
package rows

import (
	"crypto/sha256"
	"fmt"
	"slices"
)

// Type is what a column holds. The names appear in manifests.
type Type string

const (
	Uint    Type = "uint64"
	Int     Type = "int64"
	Bool    Type = "bool"
	Address Type = "address" // lower-case 0x hex
	Hex     Type = "hex"     // lower-case 0x hex
	Wide    Type = "wide"    // an integer of over 64 bits, as decimal text
	Decimal Type = "decimal" // a number with a fraction, as exact text
	String  Type = "string"
	JSON    Type = "json"
)

// IsText reports whether values are stored as text rather than 64-bit words.
func (t Type) IsText() bool { return t != Uint && t != Int && t != Bool }

// Field describes a column.
type Field struct {
	Name     string `json:"name"`
	Type     Type   `json:"type"`
	Nullable bool   `json:"nullable,omitempty"`
}

// Schema describes a table. Its first column is always block_number.
type Schema struct {
	Name   string
	Fields []Field
	id     [16]byte
}

// NewSchema returns the schema of a table.
func NewSchema(name string, fields []Field) *Schema {
	text := fmt.Appendf(nil, "%s\n", name)
	for _, f := range fields {
		text = fmt.Appendf(text, "%s %s %t\n", f.Name, f.Type, f.Nullable)
	}
	sum := sha256.Sum256(text)
	return &Schema{Name: name, Fields: fields, id: [16]byte(sum[:16])}
}

// Index returns the position of the named column, or -1.
func (s *Schema) Index(name string) int {
	return slices.IndexFunc(s.Fields, func(f Field) bool { return f.Name == name })
}
