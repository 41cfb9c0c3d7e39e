package nest

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/mynah-indexer/mynah/indexer/abi"
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// maxTableName leaves room within the file systems' limit, since a table's name is also a folder's.
const maxTableName = 200

// WideSuffixes name the columns that SQL adds beside each wide integer.
var WideSuffixes = []string{"_big", "_dec", "_overflow"}

func field(name string, t rows.Type) rows.Field { return rows.Field{Name: name, Type: t} }

func nullable(name string, t rows.Type) rows.Field {
	return rows.Field{Name: name, Type: t, Nullable: true}
}

func (b *builder) blockFields() []rows.Field {
	fields := []rows.Field{field("block_number", rows.Uint), field("block_hash", rows.Hex)}
	if b.nest.Timestamps {
		fields = append(fields, field("block_timestamp", rows.Uint))
	}
	return fields
}

func (b *builder) txFields() []rows.Field {
	return append(b.blockFields(), field("tx_hash", rows.Hex), field("tx_index", rows.Uint))
}

// logFields lets the transaction be NULL, because some chains have system logs without one.
func (b *builder) logFields() []rows.Field {
	return append(b.blockFields(),
		nullable("tx_hash", rows.Hex),
		nullable("tx_index", rows.Uint),
		field("log_index", rows.Uint),
		field("address", rows.Address),
	)
}

// PositionFields returns the leading columns that place a table's rows on the chain.
func PositionFields(table *rows.Schema) []rows.Field {
	// Every table starts with block_number and block_hash.
	end := 2
	for _, name := range []string{"block_timestamp", "tx_hash", "tx_index", "log_index"} {
		if end < len(table.Fields) && table.Fields[end].Name == name {
			end++
		}
	}
	if end < len(table.Fields) && table.Fields[end] == traceAddress {
		end++
	}
	return table.Fields[:end:end]
}

func (b *builder) addTable(place, name string, position []rows.Field, own ...rows.Field) *rows.Schema {
	key := strings.ToLower(name)
	if b.tables[key] != nil {
		b.failf(place, "two tables would be named %q", name)
	}
	if len(name) > maxTableName {
		b.failf(place, "the table name %.40q… is longer than %d characters", name, maxTableName)
	}

	table := rows.NewSchema(name, slices.Concat(position, own))
	b.tables[key] = table
	b.nest.Tables = append(b.nest.Tables, table)
	return table
}

// addDecoded adds the table of an event or a function, whose parameters lie between other columns.
func (b *builder) addDecoded(place, name string, e *abi.Entry, before []rows.Field, after ...rows.Field) *Decoded {
	params := make([]rows.Field, len(e.Inputs))
	for i, name := range paramNames(e.Inputs) {
		p := e.Inputs[i]
		if p.Indexed && !p.Type.IsWord() {
			params[i] = field(name+"_hash", rows.Hex)
		} else {
			params[i] = field(name, ColumnType(p.Type))
		}
	}
	avoidCollisions(params, slices.Concat(before, after))

	table := b.addTable(place, name, before, slices.Concat(params, after)...)
	return &Decoded{Entry: e, Table: table, First: len(before)}
}

// paramNames returns the parameters' names, with arg and its position for one that has none.
func paramNames(params []abi.Param) []string {
	list := make([]string, len(params))
	for i, p := range params {
		list[i] = p.Name
		if p.Name == "" {
			list[i] = "arg" + strconv.Itoa(i)
		}
	}
	return list
}

// avoidCollisions appends _arg to each of fields that has, letter case aside,
// the name of a fixed column, of an earlier field or of a column that SQL adds.
func avoidCollisions(fields, fixed []rows.Field) {
	// A name does not depend on whether the nest has timestamps.
	taken := map[string]bool{"block_timestamp": true}
	reserveSuffixes := func(f rows.Field) {
		if f.Type != rows.Wide {
			return
		}
		for _, suffix := range WideSuffixes {
			taken[strings.ToLower(f.Name+suffix)] = true
		}
	}

	for _, f := range fixed {
		taken[f.Name] = true
		reserveSuffixes(f)
	}
	for _, f := range fields {
		reserveSuffixes(f)
	}

	for i := range fields {
		for taken[strings.ToLower(fields[i].Name)] {
			fields[i].Name += "_arg"
		}
		taken[strings.ToLower(fields[i].Name)] = true
		reserveSuffixes(fields[i])
	}
}

// ColumnType returns how values of an ABI type are stored.
func ColumnType(t *abi.Type) rows.Type {
	switch t.Kind {
	case abi.Uint, abi.Int:
		return numberType(t)
	case abi.Address:
		return rows.Address
	case abi.Bool:
		return rows.Bool
	case abi.FixedBytes, abi.Bytes:
		return rows.Hex
	case abi.String:
		return rows.String
	default:
		return rows.JSON
	}
}

func numberType(t *abi.Type) rows.Type {
	switch {
	case t.Decimals > 0:
		return rows.Decimal
	case t.Size > 64:
		return rows.Wide
	case t.Kind == abi.Int:
		return rows.Int
	default:
		return rows.Uint
	}
}

// tableSuffixes returns the end of each entry's table name. Overloads are told
// apart by their ids, and by their indexed parameters if even the signature is
// shared. It takes all of an ABI's entries, so that selecting some renames none.
func tableSuffixes(entries []*abi.Entry) []string {
	suffixes := make([]string, len(entries))
	sameName := map[string]int{}
	sameID := map[evm.Hash]int{}
	for i, e := range entries {
		suffixes[i] = snakeCase(e.Name)
		sameName[suffixes[i]]++
		sameID[e.ID]++
	}

	for i, e := range entries {
		if sameName[suffixes[i]] > 1 {
			suffixes[i] += fmt.Sprintf("_%x", e.ID[:2])
		}
		if sameID[e.ID] > 1 {
			suffixes[i] += "_i" + e.IndexedPositions()
		}
	}
	return suffixes
}

func snakeCase(name string) string {
	var out strings.Builder
	for i, c := range name {
		if unicode.IsUpper(c) && i > 0 {
			out.WriteByte('_')
		}
		out.WriteRune(unicode.ToLower(c))
	}
	return out.String()
}
