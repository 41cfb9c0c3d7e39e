package rewrite

import (
	"slices"
	"strings"
)

// column is a column of a table, a subquery or a result.
type column struct {
	value
	// name is empty for an expression with no alias, which DuckDB names after its text.
	name string
	// expression is what a SELECT computes for the column.
	expression node
}

// relation is the columns of a table or a query.
type relation struct {
	columns []column
	// open says that there may be other columns, so that no position is known.
	open bool
}

// index returns the position of the first column of a name, or -1.
func (q relation) index(name string) int {
	return slices.IndexFunc(q.columns, func(c column) bool { return strings.EqualFold(c.name, name) })
}

func (q relation) find(name string) (column, bool) {
	i := q.index(name)
	if i < 0 {
		return column{}, false
	}
	return q.columns[i], true
}

// renamed returns the relation with new names for its first columns.
func (q relation) renamed(names []string) relation {
	if len(names) > 0 && q.open {
		return relation{open: true}
	}
	columns := slices.Clone(q.columns)
	for i := range min(len(names), len(columns)) {
		columns[i].name = names[i]
	}
	return relation{columns: columns, open: q.open}
}

// source is a relation in a FROM clause.
type source struct {
	relation
	// name is what qualifies its columns. It may be empty.
	name string
	// reference is its node in the FROM clause.
	reference node
}

// scope is what names mean at one place in a statement.
type scope struct {
	parent *scope
	// ctes holds the common table expressions by lower-case name, and cteEntries their syntax.
	ctes       map[string]relation
	cteEntries []any

	sources []source
	// joined holds the columns of USING, which stand for those of both sides.
	joined relation
	// all is what a star stands for.
	all relation
	// aliases holds the named items of the SELECT list so far.
	aliases relation

	// In HAVING, an alias hides a column that is not among the groups, except inside an aggregate.
	isHaving bool
	groups   []node
	calls    []string
}

// insideCall returns the scope for the arguments of a function.
func (s *scope) insideCall(name string) *scope {
	if s == nil || !s.isHaving {
		return s
	}
	inner := *s
	inner.calls = append(slices.Clone(s.calls), name)
	return &inner
}

func (s *scope) cte(name string) (relation, bool) {
	for ; s != nil; s = s.parent {
		if q, found := s.ctes[strings.ToLower(name)]; found {
			return q, true
		}
	}
	return relation{}, false
}

func (s *scope) atPosition(i int) value {
	if s == nil || s.all.open || len(s.joined.columns) > 0 || i < 0 || i >= len(s.all.columns) {
		return value{}
	}
	return s.all.columns[i].value
}

// sourcesNamed returns the sources that a qualifier selects. With no qualifier, that is all of them.
func (s *scope) sourcesNamed(qualifier string) []source {
	if qualifier == "" {
		return s.sources
	}
	return slices.DeleteFunc(slices.Clone(s.sources), func(from source) bool { return !strings.EqualFold(from.name, qualifier) })
}

// lookUp finds a column among the scope's own sources. If an open source might have it, it is found but unknown.
func (s *scope) lookUp(qualifier, name string) (value, bool) {
	if c, found := s.joined.find(name); found && qualifier == "" {
		return c.value, true
	}

	mayExist := false
	for _, from := range s.sourcesNamed(qualifier) {
		if c, found := from.find(name); found {
			return c.value, true
		}
		mayExist = mayExist || from.open
	}
	return value{}, mayExist
}

func lastName(reference node) string {
	names := reference.Texts("column_names")
	if len(names) == 0 {
		return ""
	}
	return names[len(names)-1]
}

// columnReference resolves a name as DuckDB does: from the innermost scope outwards, and in
// each scope first as a column, then as an alias.
func (r *rewriter) columnReference(n node, in *scope) value {
	names := n.Texts("column_names")
	for s := in; s != nil; s = s.parent {
		if alias, found := s.aliases.find(names[0]); found && len(names) == 1 && r.aliasHidesColumn(s, names[0]) {
			return alias.asColumn()
		}

		// Names may come before the column's (schema and table) and after it (fields of a struct).
		for at := min(len(names)-1, 2); at >= 0; at-- {
			qualifier := ""
			if at > 0 {
				qualifier = names[at-1]
			}
			if v, found := s.lookUp(qualifier, names[at]); found {
				return r.jsonColumn(n, r.fields(v, names[at+1:]))
			}
		}

		if alias, found := s.aliases.find(names[0]); found {
			return r.fields(alias.asColumn(), names[1:])
		}
		if strings.EqualFold(lastName(n), sequenceColumn) && r.sequence(n, s) {
			return ofType("UBIGINT")
		}
	}
	return value{}
}

func (r *rewriter) aliasHidesColumn(s *scope, name string) bool {
	if !s.isHaving {
		return false
	}
	_, isColumn := s.lookUp("", name)
	isGroup := slices.ContainsFunc(s.groups, func(group node) bool { return strings.EqualFold(lastName(group), name) })
	return isColumn && !isGroup && !slices.ContainsFunc(s.calls, r.isAggregate)
}

// fields returns what is known of a field of a struct, at any depth.
func (r *rewriter) fields(v value, names []string) value {
	for _, name := range names {
		key := &operand{node: stringNode(name), value: value{isClosed: true}}
		field := r.resultOf(functionProbe("struct_extract", &operand{value: v}, key))
		if v.meaning == JSON {
			field.meaning = JSON
			field.abi = step(v.abi, name)
		}
		v = field
	}
	return v
}

// sequenceColumn orders a table's rows. Views written for nuthatch use it; here it is computed, and is not part of a star.
const sequenceColumn = "_seq"

// sequence replaces a reference to _seq with its definition, and reports whether the scope has a source for it.
func (r *rewriter) sequence(n node, s *scope) bool {
	names := n.Texts("column_names")
	qualifier := names[:len(names)-1]
	has := func(name string) bool {
		_, found := s.lookUp(strings.Join(qualifier[max(0, len(qualifier)-1):], ""), name)
		return found
	}
	reference := func(name string) node { return columnNode(append(slices.Clone(qualifier), name)...) }

	if !has("block_number") {
		return false
	}
	index := integerNode("0")
	switch {
	case has("log_index"):
		index = reference("log_index")
	case has("tx_index"):
		index = reference("tx_index")
	}

	// A block has room for 2^20 rows.
	r.replace(n, operatorNode("+", operatorNode("*", reference("block_number"), integerNode("1048576")), index))
	return true
}
