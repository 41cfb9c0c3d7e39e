package entity

import (
	"bytes"
	"slices"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/query/duck"
	"github.com/mynah-indexer/mynah/indexer/query/exact"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// decimalDigits is the most digits that a _dec column holds.
const decimalDigits = 38

// scan is one read of a table, at one of its rows.
type scan struct {
	// table is its position among the nest's tables.
	table   int
	current *rows.Table
	row     int
	emit    emitter
}

func (p *program) scan(n duck.Node) relation {
	name := n.Child("function_data").Text("table")
	s := &scan{table: slices.IndexFunc(p.tables, func(t *rows.Schema) bool { return t.Name == name })}
	switch {
	case s.table >= 0:
	case name == "":
		refuse("the table function %s", n.Name())
	default:
		refuse("the table %s", name)
	}

	read := n.List("column_indexes")
	names := n.Texts("names")
	column := func(i int) expr {
		index := read[i].Number("index")
		if index >= uint64(len(names)) {
			refuse("rowid")
		}
		return s.column(p.tables[s.table], names[index])
	}
	connect := func(emit emitter) {
		s.emit = emit
		p.scans = append(p.scans, s)
	}

	// DuckDB gives a scan one column even if none is read.
	return relation{width: max(1, len(read)), column: column, connect: connect}
}

// column compiles a stored column, or one of the three that stand beside a wide one.
func (s *scan) column(table *rows.Schema, name string) expr {
	v := new(value)

	var e expr
	var read func(*rows.Column)
	i := table.Index(name)
	if i >= 0 {
		e, read = s.storedColumn(table.Fields[i].Type, v)
	} else {
		at := strings.LastIndexByte(name, '_')
		i = table.Index(name[:at])
		e, read = s.companionColumn(name, v)
	}

	e.eval = func() *value {
		c := &s.current.Columns[i]
		if c.IsNull(s.row) {
			return null
		}
		read(c)
		return v
	}
	return e
}

// storedColumn returns a column's type, and the function that reads its current value into v.
func (s *scan) storedColumn(t rows.Type, v *value) (expr, func(*rows.Column)) {
	readWord := func(c *rows.Column) { v.n.SetUint64(c.Words[s.row]) }
	switch t {
	case rows.Int:
		return expr{kind: namedKind("BIGINT")}, func(c *rows.Column) { v.n.SetInt64(int64(c.Words[s.row])) }
	case rows.Uint:
		return expr{kind: namedKind("UBIGINT")}, readWord
	case rows.Bool:
		return expr{kind: booleanKind}, readWord
	}
	return expr{kind: textKind, content: t}, func(c *rows.Column) { v.text = c.Text(s.row) }
}

// companionColumn is storedColumn for a name that ends in _big, _dec or _overflow.
func (s *scan) companionColumn(name string, v *value) (expr, func(*rows.Column)) {
	switch {
	case strings.HasSuffix(name, "_big"):
		return expr{kind: namedKind("BIGNUM")}, func(c *rows.Column) { exact.ParseInteger(&v.n, c.Text(s.row)) }

	case strings.HasSuffix(name, "_dec"):
		return expr{kind: kind{id: "DECIMAL", width: decimalDigits}}, func(c *rows.Column) {
			if overflows(c.Text(s.row)) {
				faultf("%s has a row that overflows it", name)
			}
			exact.ParseInteger(&v.n, c.Text(s.row))
		}
	}
	return expr{kind: booleanKind}, func(c *rows.Column) { v.n.Set(&truth(overflows(c.Text(s.row))).n) }
}

func overflows(digits []byte) bool { return len(bytes.TrimPrefix(digits, []byte("-"))) > decimalDigits }
