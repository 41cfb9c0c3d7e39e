package nest

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/mynah-indexer/mynah/indexer/abi"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// WideSuffixes name the columns that SQL adds beside each wide integer.
var WideSuffixes = []string{"_big", "_dec", "_overflow"}

func field(name string, t rows.Type) rows.Field { return rows.Field{Name: name, Type: t} }

func nullable(name string, t rows.Type) rows.Field {
	return rows.Field{Name: name, Type: t, Nullable: true}
}

func (b *builder) blockFields() []rows.Field {
	fields := []rows.Field{field("block_number", rows.Uint), field("block_hash", rows.Hex)}
	if b.Timestamps {
		fields = append(fields, field("block_timestamp", rows.Uint))
	}
	return fields
}

func (b *builder) txFields() []rows.Field {
	return append(b.blockFields(), field("tx_hash", rows.Hex), field("tx_index", rows.Uint))
}

func (b *builder) logFields() []rows.Field {
	return append(b.blockFields(), nullable("tx_hash", rows.Hex), nullable("tx_index", rows.Uint),
		field("log_index", rows.Uint), field("address", rows.Address))
}

// PositionFields returns the leading columns that place a table's rows on the chain.
func PositionFields(table *rows.Schema) []rows.Field {
	end := 2
	for _, name := range []string{"block_timestamp", "tx_hash", "tx_index", "log_index"} {
		if end < len(table.Fields) && table.Fields[end].Name == name {
			end++
		}
	}
	return table.Fields[:end:end]
}

func (b *builder) addTable(place, name string, position []rows.Field, own ...rows.Field) *rows.Schema {
	table := rows.NewSchema(name, slices.Concat(position, own))
	if b.tables[strings.ToLower(name)] != nil {
		b.Failf(place, "two tables would be named %q", name)
	}
	if len(name) > 200 {
		b.Failf(place, "the table name %.40q… is longer than 200 characters", name)
	}
	b.tables[strings.ToLower(name)] = table
	b.Tables = append(b.Tables, table)
	return table
}

func (b *builder) addDecoded(place, name string, e *abi.Entry, before []rows.Field, after ...rows.Field) *Decoded {
	params := make([]rows.Field, len(e.Inputs))
	for i, p := range e.Inputs {
		params[i] = field(paramName(p, i), ColumnType(p.Type))
		if p.Indexed && !p.Type.IsWord() {
			params[i] = field(params[i].Name+"_hash", rows.Hex)
		}
	}
	avoidCollisions(params, slices.Concat(before, after))
	return &Decoded{Entry: e, First: len(before), Table: b.addTable(place, name, before, slices.Concat(params, after)...)}
}

// avoidCollisions appends _arg to each of fields that has, letter case aside,
// the name of a fixed column, of an earlier field or of a column that SQL adds.
func avoidCollisions(fields, fixed []rows.Field) {
	taken := map[string]bool{"block_timestamp": true}
	reserve := func(f rows.Field) {
		for _, suffix := range WideSuffixes {
			if f.Type == rows.Wide {
				taken[strings.ToLower(f.Name+suffix)] = true
			}
		}
	}
	for _, f := range fixed {
		taken[f.Name] = true
	}
	for _, f := range fields {
		reserve(f)
	}
	for i := range fields {
		for taken[strings.ToLower(fields[i].Name)] {
			fields[i].Name += "_arg"
		}
		taken[strings.ToLower(fields[i].Name)] = true
		reserve(fields[i])
	}
}

// ColumnType returns how values of an ABI type are stored.
func ColumnType(t *abi.Type) rows.Type {
	switch t.Kind {
	case abi.Uint, abi.Int:
		switch {
		case t.Decimals > 0:
			return rows.Decimal
		case t.Size > 64:
			return rows.Wide
		case t.Kind == abi.Int:
			return rows.Int
		}
		return rows.Uint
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

// tableSuffix tells an entry apart from its siblings: by its id if it is
// overloaded, and by its indexed parameters if even the signature is shared.
func tableSuffix(e *abi.Entry, siblings []*abi.Entry) string {
	name, overloaded, twin := snake(e.Name), false, false
	for _, other := range siblings {
		overloaded = overloaded || other != e && snake(other.Name) == name
		twin = twin || other != e && other.ID == e.ID
	}
	if overloaded {
		name += fmt.Sprintf("_%x", e.ID[:2])
	}
	if twin {
		name += "_i"
		for i, p := range e.Inputs {
			if p.Indexed {
				name += fmt.Sprint(i)
			}
		}
	}
	return name
}

func snake(name string) string {
	var out strings.Builder
	for i, c := range name {
		if unicode.IsUpper(c) && i > 0 {
			out.WriteByte('_')
		}
		out.WriteRune(unicode.ToLower(c))
	}
	return out.String()
}
