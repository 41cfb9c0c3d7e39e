package indexer

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"

	"github.com/ethereum/go-ethereum/common"

	"github.com/mynah-indexer/mynah/indexer/internal/feed"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// Row is one row of a table or an entity. It is a small view of rows that were read
// together, so keeping it keeps all of those in memory.
type Row struct {
	table *Table
	data  *rows.Table
	index int
}

// Table describes the row's table.
func (r Row) Table() *Table { return r.table }

// Get returns the value in the named column. It panics if the table has no such column.
func (r Row) Get(column string) Value {
	i := r.data.Index(column)
	if i < 0 {
		panic(fmt.Sprintf("indexer: %s has no column %q", r.table.Name, column))
	}
	return r.At(i)
}

// At returns the value in the column at a position of [Table.Columns]. It is faster than Get.
func (r Row) At(column int) Value {
	return Value{column: &r.table.Columns[column], data: &r.data.Columns[column], index: r.index}
}

// MarshalJSON writes an object with a member for each column. Wide integers
// are strings, because most readers would round them as numbers.
func (r Row) MarshalJSON() ([]byte, error) { return r.AppendJSON(nil), nil }

// AppendJSON appends what MarshalJSON returns.
func (r Row) AppendJSON(dst []byte) []byte { return feed.AppendRowJSON(dst, r.data, r.index) }

// compareRows puts the rows of one block in chain order.
func compareRows(a, b Row) int {
	return cmp.Or(
		cmp.Compare(a.rank(a.table.txIndex), b.rank(b.table.txIndex)),
		cmp.Compare(a.rank(a.table.logIndex), b.rank(b.table.logIndex)),
	)
}

// rank grows with the index in a column, and is lowest if the table has no such column.
func (r Row) rank(column int) uint64 {
	if column < 0 {
		return 0
	}
	return min(r.data.Columns[column].Words[r.index], math.MaxUint64-1) + 1
}

// Value is the value of one column in one row.
//
// A method that does not suit the column's type panics, so that the mistake
// shows in the first test. NULL gives the zero value.
type Value struct {
	column *Column
	data   *rows.Column
	index  int
}

// IsNull reports whether the value is NULL.
func (v Value) IsNull() bool { return v.data.IsNull(v.index) }

// String returns a value of any type as text, spelled as SQL spells it.
func (v Value) String() string { return string(v.Append(nil)) }

// Append appends what String returns.
func (v Value) Append(dst []byte) []byte {
	if v.IsNull() {
		return dst
	}

	switch v.column.Type {
	case rows.Uint:
		return strconv.AppendUint(dst, v.Uint64(), 10)
	case rows.Int:
		return strconv.AppendInt(dst, v.Int64(), 10)
	case rows.Bool:
		return strconv.AppendBool(dst, v.Bool())
	default:
		return append(dst, v.data.Text(v.index)...)
	}
}

// Uint64 returns an unsigned integer of up to 64 bits.
func (v Value) Uint64() uint64 {
	v.require("Uint64", rows.Uint)
	return v.data.Words[v.index]
}

// Int64 returns a signed integer of up to 64 bits.
func (v Value) Int64() int64 {
	v.require("Int64", rows.Int)
	return int64(v.data.Words[v.index])
}

// Bool returns a bool.
func (v Value) Bool() bool {
	v.require("Bool", rows.Bool)
	return v.data.Words[v.index] != 0
}

// BigInt returns an integer of any size, or nil for NULL.
func (v Value) BigInt() *big.Int {
	v.require("BigInt", rows.Wide, rows.Uint, rows.Int)
	number, _ := new(big.Int).SetString(v.String(), 10) // It fails only for NULL.
	return number
}

// Address returns an address. An entity's addresses are plain text, so it also takes text that holds one.
func (v Value) Address() common.Address {
	isText := v.column.Type == rows.String
	if !isText || !v.IsNull() && !common.IsHexAddress(v.String()) {
		v.require("Address", rows.Address)
	}
	return common.HexToAddress(v.String())
}

// Bytes returns the bytes of a hash, an address or a byte string.
func (v Value) Bytes() []byte {
	v.require("Bytes", rows.Hex, rows.Address)
	return common.FromHex(v.String())
}

func (v Value) require(method string, types ...rows.Type) {
	if !slices.Contains(types, v.column.Type) {
		panic(fmt.Sprintf("indexer: %s does not suit the column %q, whose type is %s", method, v.column.Name, v.column.Type))
	}
}
