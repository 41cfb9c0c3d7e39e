package query

import (
	"context"
	"errors"
	"fmt"

	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/query/duck"
	"github.com/mynah-indexer/mynah/indexer/query/rewrite"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
	"github.com/mynah-indexer/mynah/indexer/userfile"
)

// Kind says what a piece of a nest's SQL is for.
type Kind string

// The kinds of SQL that a nest holds. A table is one of its tables/*.csv.
const (
	KindView   Kind = "view"
	KindCheck  Kind = "check"
	KindEntity Kind = "entity"
	KindTable  Kind = "table"
)

// Compiled describes one view, check, entity or CSV table of a nest.
type Compiled struct {
	Kind Kind
	Name string
	// File names the file that holds it, as messages do.
	File    string
	Columns []Column
	// Repeatable says that the same rows always give it the same answer: it uses no now(), random(), sample or the like.
	Repeatable bool
	// Err says why it cannot be compiled, and names the file.
	Err error
}

// CompileViewsAndChecks compiles a nest's CSV tables, views and checks, in that order and with no
// dataset. The nest's entities are given, because they may be read. Each mistake is returned in
// its Compiled and stops no other; the error is for a failure to do the work at all.
func CompileViewsAndChecks(ctx context.Context, n *nest.Nest, entities []snapshot.Entity) ([]Compiled, error) {
	state := datasetState{nest: n, tables: n.Tables, entities: entities}
	if err := state.readFiles(); err != nil {
		return nil, err
	}
	checks, err := n.Files().List("checks", ".sql")
	if err != nil || len(state.csvFiles)+len(state.views)+len(checks) == 0 {
		return nil, err
	}

	s, err := startCompiling(ctx, state, rewrite.ToCheck)
	if err != nil {
		return nil, err
	}
	defer s.duckDB.Close()

	var pieces []namedStatement
	for _, file := range state.csvFiles {
		table := Compiled{Kind: KindTable, Name: stem(file), File: n.Files().Path(file)}
		pieces = append(pieces, namedStatement{described: table, text: "FROM " + QuoteName(table.Name)})
	}
	pieces = append(pieces, viewStatements(state.views)...)
	for _, file := range checks {
		text, err := n.Files().Read(file)
		if err != nil {
			return nil, err
		}
		check := Compiled{Kind: KindCheck, Name: stem(file), File: n.Files().Path(file)}
		pieces = append(pieces, namedStatement{described: check, text: string(text)})
	}
	return s.compileEach(ctx, pieces)
}

// Views compiles the views of the engine's nest, as they are in its files now.
func (e *Engine) Views(ctx context.Context) ([]Compiled, error) {
	var views []Compiled
	err := e.withSession(ctx, func(ctx context.Context) (err error) {
		views, err = e.session.compileEach(ctx, viewStatements(e.session.datasets[0].views))
		return err
	})
	return views, err
}

// startCompiling starts a session that has no dataset.
func startCompiling(ctx context.Context, state datasetState, purpose rewrite.Purpose) (*session, error) {
	s, err := newSession(DefaultLimits(), "", []datasetState{state})
	if err != nil {
		return nil, err
	}

	s.purpose = purpose
	if err := s.setUp(ctx, nil); err != nil {
		s.duckDB.Close()
		return nil, err
	}
	return s, nil
}

// namedStatement is the statement by which a piece of a nest's SQL is compiled.
type namedStatement struct {
	described Compiled
	text      string
}

func viewStatements(views []view) []namedStatement {
	statements := make([]namedStatement, len(views))
	for i, v := range views {
		statements[i] = namedStatement{described: Compiled{Kind: KindView, Name: v.name, File: v.file}, text: "FROM " + QuoteName(v.name)}
	}
	return statements
}

func (s *session) compileEach(ctx context.Context, statements []namedStatement) ([]Compiled, error) {
	all := make([]Compiled, len(statements))
	for i, statement := range statements {
		c := statement.described
		p, err := s.planStatement(ctx, statement.text, nil)
		err = explain(err, s.limits)

		switch {
		case err == nil:
			c.Columns = p.columns
			c.Repeatable = !p.volatile
		case leavesSessionIntact(err):
			c.Err = inFile(c, err)
		default:
			return nil, err
		}
		all[i] = c
	}
	return all, nil
}

// inFile returns an error that names the file of a piece of SQL, unless it does already.
func inFile(c Compiled, err error) error {
	if r, isRefusal := errors.AsType[*refusal](err); isRefusal {
		err = r.cause
	}
	if located, isLocated := errors.AsType[*userfile.Error](err); isLocated && located.File == c.File {
		return located
	}
	return &userfile.Error{File: c.File, Err: fmt.Errorf("%s %s: %w", c.Kind, c.Name, err)}
}

// Bound is a statement as DuckDB understands it.
type Bound struct {
	Plan    duck.Node
	Columns []Column
}

// Bind rewrites an entity's statement and has DuckDB work out its types, over the given tables alone.
func Bind(ctx context.Context, tables []*rows.Schema, statement string) (Bound, error) {
	s, err := startCompiling(ctx, datasetState{tables: tables}, rewrite.ToCompile)
	if err != nil {
		return Bound{}, err
	}
	defer s.duckDB.Close()

	c := &compiler{ctx: ctx, session: s, home: s.datasets[0], inView: true}
	rewritten, err := c.rewrite(statement, nil)
	if err != nil {
		return Bound{}, locateInStatement(err, statement)
	}
	plans, err := c.bind(rewritten.SQL)
	if err != nil {
		return Bound{}, locateInStatement(c.inOriginal(err, rewritten), statement)
	}

	columns, err := c.describe("FROM query("+quoteText(rewritten.SQL)+")", rewritten)
	return Bound{Plan: plans.List("plans")[0], Columns: resultColumns(columns)}, err
}
