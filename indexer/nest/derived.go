package nest

import (
	"slices"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/userfile"
)

// Derived makes rows out of each row of another table. Exactly one of its fields is set.
type Derived struct {
	Call     *Call
	Document *Document
}

// IsDerived reports whether a table's rows follow from another's, and so may come late with a document.
func (n *Nest) IsDerived(table *rows.Schema) bool {
	return slices.ContainsFunc(n.Derived, func(d Derived) bool {
		if d.Call != nil {
			return d.Call.Table == table
		}
		return d.Document.Table == table || d.Document.Rows == table
	})
}

// pendingTable is an entry of nest.toml that can be added once the table that it reads exists.
type pendingTable struct {
	place string
	on    string
	add   func(on *rows.Schema)
}

// addDerived adds each pending entry after the table that it reads, which may be another's.
func (b *builder) addDerived() {
	for range len(b.pending) {
		var waiting []pendingTable
		for _, p := range b.pending {
			on := b.tables[strings.ToLower(p.on)]
			if on == nil {
				waiting = append(waiting, p)
				continue
			}
			p.add(on)
		}
		b.pending = waiting
	}

	known := names(b.nest.Tables, func(t *rows.Schema) string { return t.Name })
	for _, p := range b.pending {
		b.failf(p.place+".on", "unknown table %q%s", p.on, userfile.Suggest(p.on, known))
	}
}

// column resolves a column, written with or without braces, that must have one of the types.
func (b *builder) column(place string, table *rows.Schema, name string, types ...rows.Type) int {
	name = strings.Trim(name, "{}")
	i := table.Index(name)
	switch {
	case i < 0:
		known := names(table.Fields, func(f rows.Field) string { return f.Name })
		b.failf(place, "unknown column %q of %s%s", name, table.Name, userfile.Suggest(name, known))
	case !slices.Contains(types, table.Fields[i].Type):
		b.failf(place, "column %q of %s holds %s, but %s is needed here", name, table.Name, table.Fields[i].Type, types[0])
	}
	return i
}
