// Package entity keeps a nest's entities up to date as blocks arrive.
//
// An entity is a SELECT whose rows are stored. Package query rewrites the statement and
// has DuckDB settle its types. This package compiles DuckDB's plan to a program: a tree
// of operators (scan, filter, union, join and grouping) that ends in an output.
//
// Rows pass through the operators one at a time, each with a weight: 1 for a new row, and
// -1 for one that a reorg takes back. A grouping passes on a changed group as its old row
// with -1 and its new row with 1. Every operator only adds weights up, so taking a row
// back undoes exactly what adding it did.
//
// No row is ever built. An operator tells the next that a row has come by calling it with
// the weight, and the next reads the columns that it needs by calling expressions, which
// reach back to the scan's current row.
//
// The invariants:
//
//   - An entity's rows equal what DuckDB computes from all rows up to its block, or the entity
//     is faulted. What cannot be computed exactly as DuckDB does is refused when it is compiled.
//   - Changes gather in memory until a flush, which stores the operators' state, the rows and
//     the block that they have reached in one commit of the hot store.
//   - A fault stops that entity alone. Indexing and the other entities go on.
package entity

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/mynah-indexer/mynah/indexer/hot"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/indexer/query/duck"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/userfile"
)

// Operators are closures that run for every row, so they do not return errors. They panic
// with one of these three, which compile and Set.attempt recover.
type (
	// refusal names what a statement uses that cannot be maintained.
	refusal string
	// fault says why the rows have stopped an entity.
	fault string
	// storeFailure is an error of the hot store.
	storeFailure struct{ err error }
)

func refuse(format string, args ...any) { panic(refusal(fmt.Sprintf(format, args...))) }

func faultf(format string, args ...any) { panic(fault(fmt.Sprintf(format, args...))) }

func check(err error) {
	if err != nil {
		panic(storeFailure{err: err})
	}
}

// program is one entity's operators, with what they have not yet stored.
type program struct {
	declared nest.Entity
	tables   []*rows.Schema
	columns  []hot.EntityColumn

	scans []*scan
	// groupings is in the order in which rows reach them.
	groupings []*grouping
	output    output

	writes hot.Writes
	// rereads says that some operator reads what has been written since the last commit.
	rereads bool
	// isFresh says that nothing of the entity is stored.
	isFresh bool
	// inFinalRows says that the rows which are passing through will never be taken back.
	inFinalRows bool

	// These are used only while it is compiled. A CTE is compiled once for each use, so the counts bound its size.
	ctes       map[uint64]duck.Node
	steps      int
	references int
	stateful   int
}

// plans spares starting DuckDB again for a statement that this process has seen.
var plans sync.Map

func bind(ctx context.Context, n *nest.Nest, statement string) (query.Bound, error) {
	key := n.Identity() + statement
	if known, isKnown := plans.Load(key); isKnown {
		return known.(query.Bound), nil
	}

	bound, err := query.Bind(ctx, n.Tables, statement)
	if err == nil {
		plans.Store(key, bound)
	}
	return bound, err
}

// compile returns an entity's program, or an error that names its file.
func compile(ctx context.Context, n *nest.Nest, declared nest.Entity) (*program, error) {
	p := &program{declared: declared, tables: n.Tables, ctes: map[uint64]duck.Node{}}

	bound, err := bind(ctx, n, declared.SQL)
	if err == nil {
		err = p.build(bound)
	}

	switch {
	case err == nil:
		return p, nil
	case ctx.Err() != nil:
		return nil, err
	}
	return nil, &userfile.Error{File: n.Files().Path(declared.File), Err: fmt.Errorf("entity %s: %w", declared.Name, err)}
}

func (p *program) build(bound query.Bound) (err error) {
	defer func() {
		switch what := recover().(type) {
		case nil:
		case refusal:
			err = fmt.Errorf("%s cannot be maintained incrementally; make this a view in views/ instead", what)
		case fault:
			// Constants are worked out now.
			err = fmt.Errorf("%s", what)
		default:
			panic(what)
		}
	}()
	return p.output.connect(p, p.relation(bound.Plan), bound.Columns)
}

// newPrefix returns the start of the keys of a new operator's state.
func (p *program) newPrefix() []byte {
	p.stateful++
	return slices.Clip(fmt.Appendf(hot.WorkingPrefix(p.declared.Name), "%d/", p.stateful))
}

// reads reports whether the program scans any table that passes a test.
func (p *program) reads(test func(*rows.Schema) bool) bool {
	return slices.ContainsFunc(p.scans, func(s *scan) bool { return test(p.tables[s.table]) })
}
