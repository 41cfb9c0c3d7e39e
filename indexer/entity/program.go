// Package entity maintains a nest's entities as blocks arrive.
//
// DuckDB parses each SELECT and settles its types. Its plan is compiled to
// operators through which rows pass with a weight: 1 for a new row, and -1 for
// one that a reorg takes back. No operator knows which it is doing.
package entity

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/mynah-indexer/mynah/indexer/hot"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/indexer/query/duck"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/userfile"
)

// Operators end a compilation or a batch by panicking with one of these.
type (
	refusal string
	fault   string
	failure struct{ error }
)

func refuse(format string, args ...any) { panic(refusal(fmt.Sprintf(format, args...))) }

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

// program is one entity's operators, with what they have not yet stored.
type program struct {
	nest.Entity
	schemas []*rows.Schema
	columns []hot.EntityColumn
	scans   []*scan
	// groupings is in the order in which rows reach them.
	groupings []*grouping
	output    output

	writes hot.Writes
	// rereads says that some operator reads what has been written since the last commit.
	rereads bool
	// fresh says that nothing of the entity is stored.
	fresh     bool
	operators int
	// nodes bounds the program, in which a common table expression stands once for each use.
	nodes int
	ctes  map[uint64]duck.Node
}

// relation is a compiled part of a plan. All columns are asked for before it is connected.
type relation struct {
	width   int
	column  columns
	connect func(emit func(weight int64))
}

// plans spares starting DuckDB again for a statement that this process has seen.
var plans sync.Map

func compile(ctx context.Context, n *nest.Nest, e nest.Entity) (p *program, err error) {
	defer func() {
		if r := recover(); r != nil {
			what, refused := r.(refusal)
			if !refused {
				panic(r)
			}
			err = fmt.Errorf("%s cannot be maintained incrementally; make this a view in views/ instead", what)
		}
		if err != nil && ctx.Err() == nil {
			err = &userfile.Error{File: n.Files().Path(e.File), Err: fmt.Errorf("entity %s: %w", e.Name, err)}
		}
	}()
	known, seen := plans.Load(n.Identity() + e.SQL)
	if !seen {
		if known, err = query.Bind(ctx, n.Tables, e.SQL); err != nil {
			return nil, err
		}
		plans.Store(n.Identity()+e.SQL, known)
	}
	bound := known.(query.Bound)
	p = &program{Entity: e, schemas: n.Tables, ctes: map[uint64]duck.Node{}}
	return p, p.output.connect(p, p.relation(bound.Plan), bound.Columns)
}

// Describe returns the columns of a nest's entities, or refuses those that cannot be maintained.
func Describe(ctx context.Context, n *nest.Nest) (all map[string][]hot.EntityColumn, err error) {
	all = map[string][]hot.EntityColumn{}
	for _, e := range n.Entities {
		if p, refused := compile(ctx, n, e); refused != nil {
			err = errors.Join(err, refused)
		} else {
			all[e.Name] = p.columns
		}
	}
	return all, err
}

var constructs = map[string]string{
	"DISTINCT": "DISTINCT, or UNION without ALL,", "ORDER_BY": "ORDER BY", "TOP_N": "ORDER BY", "WINDOW": "a window function", "CROSS_PRODUCT": "a cross join (write JOIN … ON a = b) or a subquery",
	"ANY_JOIN": "a join that is not on equal columns", "DELIM_JOIN": "a correlated subquery", "DEPENDENT_JOIN": "a correlated subquery",
	"DUMMY_SCAN": "a SELECT with no table", "EXPRESSION_GET": "VALUES", "RECURSIVE_CTE": "WITH RECURSIVE",
}

func (p *program) relation(n duck.Node) relation {
	if p.nodes++; p.nodes > 1000 {
		refuse("a plan of over 1,000 steps")
	}
	children := n.List("children")
	switch operator := strings.TrimPrefix(n.Text("type"), "LOGICAL_"); operator {
	case "GET":
		return p.scan(n)
	case "PROJECTION":
		in, list := p.relation(children[0]), n.List("expressions")
		return relation{len(list), func(i int) expr { return p.counted(in.column).compile(list[i]) }, in.connect}
	case "FILTER":
		in := p.relation(children[0])
		return in.filtered(in.column.all(n.List("expressions")))
	case "UNION":
		return p.union(n)
	case "AGGREGATE_AND_GROUP_BY":
		return p.group(n, p.relation(children[0]))
	case "COMPARISON_JOIN":
		return p.join(n)
	case "MATERIALIZED_CTE":
		p.ctes[n.Number("table_index")] = children[0]
		return p.relation(children[1])
	case "CTE_REF":
		return p.relation(p.ctes[n.Number("cte_index")])
	default:
		if constructs[operator] != "" {
			operator = constructs[operator]
		}
		panic(refusal(operator))
	}
}

// counted bounds how often columns are referred to, since each reference is compiled anew.
func (p *program) counted(in columns) columns {
	return func(i int) expr {
		if p.operators++; p.operators > 100_000 {
			refuse("an expression of over 100,000 steps")
		}
		return in(i)
	}
}

func (r relation) filtered(tests []expr) relation {
	if len(tests) == 0 {
		return r
	}
	passes := junction(false, tests).eval
	return relation{r.width, r.column, func(emit func(int64)) {
		r.connect(func(weight int64) {
			if passes().isTrue() {
				emit(weight)
			}
		})
	}}
}

func (p *program) union(n duck.Node) relation {
	if n["setop_all"] != true {
		refuse("UNION without ALL")
	}
	var branches []relation
	for _, child := range n.List("children") {
		branches = append(branches, p.relation(child))
	}
	active := 0
	return relation{branches[0].width, func(i int) expr {
		var choices []expr
		for _, branch := range branches {
			choices = append(choices, branch.column(i))
		}
		return oneOf(choices[0].kind, choices, func() *value { return choices[active].eval() })
	}, func(emit func(int64)) {
		for i, branch := range branches {
			branch.connect(func(weight int64) { active = i; emit(weight) })
		}
	}}
}

// scan is one read of a table, at one of its rows.
type scan struct {
	table   int
	current *rows.Table
	row     int
	emit    func(weight int64)
}

func (p *program) scan(n duck.Node) relation {
	s := &scan{table: slices.IndexFunc(p.schemas, func(t *rows.Schema) bool { return t.Name == n.Child("function_data").Text("table") })}
	if s.table < 0 {
		refuse("the table function %s", n.Name())
	}
	read, names := n.List("column_indexes"), n["names"].([]any)
	return relation{max(1, len(read)), func(i int) expr {
		if read[i].Number("index") >= uint64(len(names)) {
			refuse("rowid")
		}
		return s.column(p.schemas[s.table], names[read[i].Number("index")].(string))
	}, func(emit func(int64)) { s.emit, p.scans = emit, append(p.scans, s) }}
}

func namedKind(id string) kind { return kindOf(duck.Node{"id": id}) }

func (s *scan) column(table *rows.Schema, name string) expr {
	i, suffix := table.Index(name), ""
	if i < 0 {
		at := strings.LastIndexByte(name, '_')
		i, suffix = table.Index(name[:at]), name[at:]
	}
	e, v := expr{kind: namedKind("VARCHAR")}, new(value)
	read := func(c *rows.Column) { v.text = c.Text(s.row) }
	switch t := table.Fields[i].Type; {
	case suffix == "_big":
		e.kind, read = namedKind("BIGNUM"), func(c *rows.Column) { parseInteger(&v.n, c.Text(s.row)) }
	case suffix == "_dec":
		e.kind = kind{id: "DECIMAL", width: 38}
		read = func(c *rows.Column) {
			if parseInteger(&v.n, c.Text(s.row)); overflows(c.Text(s.row)) {
				panic(fault(name + " has a row that overflows it"))
			}
		}
	case suffix != "":
		e.kind, read = boolean, func(c *rows.Column) { v.n.Set(&truth(overflows(c.Text(s.row))).n) }
	case t == rows.Int:
		e.kind, read = namedKind("BIGINT"), func(c *rows.Column) { v.n.SetInt64(int64(c.Words[s.row])) }
	case !t.IsText():
		e.kind, read = namedKind(map[rows.Type]string{rows.Uint: "UBIGINT", rows.Bool: "BOOLEAN"}[t]), func(c *rows.Column) { v.n.SetUint64(c.Words[s.row]) }
	case t == rows.Wide || t == rows.Decimal:
		e.holdsNumber = t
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

func overflows(digits []byte) bool { return len(bytes.TrimPrefix(digits, []byte("-"))) > 38 }

// prefix returns the start of the keys of a new operator's state.
func (p *program) prefix() []byte {
	p.nodes++
	return slices.Clip(fmt.Appendf(hot.WorkingPrefix(p.Name), "%d/", p.nodes))
}

// stored returns a value that the entity has stored, or nil.
func (p *program) stored(key []byte) []byte {
	if p.fresh && !p.rereads {
		return nil
	}
	return must(p.writes.Value(key))
}
