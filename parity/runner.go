package parity

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"golang.org/x/sync/errgroup"

	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/reports"
)

// Runner compares queries with references.
type Runner struct {
	Engine *query.Engine
	// Files is the folder that references' paths start from, and their commands run in.
	// Unless it is on disk, it is someone else's, and only subgraphs are read.
	Files nest.Files
	// Transport reaches subgraphs.
	Transport http.RoundTripper
	// Env has NAME=value pairs. Commands get them, and references may name them as $NAME.
	Env []string
	// LearnURL, if set, is told each subgraph's URL before it is used, since that may hold a key.
	LearnURL func(url string)
	// LatestBlock reads a subgraph as it is now, rather than as of the dataset's last block.
	LatestBlock bool
	// Sides names the two sides in results.
	Sides Sides
}

// Compare holds a query's rows against a reference's.
func (r Runner) Compare(ctx context.Context, ref Reference) (reports.Check, error) {
	if !r.mayRead(ref) {
		return notCompared(ref), nil
	}
	e, err := r.export(ctx, ref)
	if err != nil {
		return reports.Check{}, err
	}
	defer e.Close()

	theirs := newPartitions(e.layout)
	defer theirs.close()
	var group errgroup.Group
	group.Go(func() error { return e.loadOurs(ctx) })
	found, theirErr := e.loadTheirs(ctx, r.Env, theirs)
	if err := errors.Join(group.Wait(), theirErr); err != nil {
		return reports.Check{}, err
	}
	return e.judge(ctx, theirs, found)
}

func (r Runner) mayRead(ref Reference) bool {
	_, onDisk := r.Files.(nest.Dir)
	return onDisk || (ref.GraphQL != "" && r.Transport != nil)
}

func checkName(ref Reference) string { return "parity with " + ref.Name }

func notCompared(ref Reference) reports.Check {
	return reports.Check{
		Name:    checkName(ref),
		Status:  reports.Unclear,
		Summary: "not compared: a nest from a tape may run no command and read no file or database; use the nest's own folder",
	}
}

// Expected is the rows of a reference's query, ready to be compared with the reference any number of times.
type Expected struct {
	runner Runner
	ref    Reference
	// exportFile holds the query's rows as of block asOf. It is the engine's, and is read only once.
	exportFile string
	asOf       uint64

	columns []column
	// theirNames has the reference's name for each column.
	theirNames []string
	layout     *layout
	ours       *partitions
}

// Expect runs a reference's query. Afterwards the engine is not needed. The caller closes the result.
func (r Runner) Expect(ctx context.Context, ref Reference) (*Expected, error) {
	e, err := r.export(ctx, ref)
	if err != nil {
		return nil, err
	}
	if err := e.loadOurs(ctx); err != nil {
		e.Close()
		return nil, err
	}
	return e, nil
}

// Rows is the number of rows that the query gave.
func (e *Expected) Rows() int { return e.ours.rows }

// Close frees the rows.
func (e *Expected) Close() { e.ours.close() }

// Compare reads the reference as it is now, and holds it against the expected rows.
// The NAME=value pairs of env take the place of the runner's. It is safe for concurrent use.
func (e *Expected) Compare(ctx context.Context, env []string) (reports.Check, error) {
	if !e.runner.mayRead(e.ref) {
		return notCompared(e.ref), nil
	}

	theirs := newPartitions(e.layout)
	defer theirs.close()
	found, err := e.loadTheirs(ctx, env, theirs)
	if err != nil {
		return reports.Check{}, err
	}
	return e.judge(ctx, theirs, found)
}

// export runs the query, and works out how its columns are to be compared.
func (r Runner) export(ctx context.Context, ref Reference) (*Expected, error) {
	file, described, provenance, err := r.Engine.Export(ctx, ref.Query)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", checkName(ref), err)
	}
	kinds, err := kindsOf(described, file)
	if err != nil {
		return nil, err
	}

	e := &Expected{runner: r, ref: ref, exportFile: file, asOf: provenance.AsOf}
	if err := e.describe(described, kinds); err != nil {
		return nil, fmt.Errorf("%w with %s: %w", ErrInput, ref.Name, err)
	}
	e.ours = newPartitions(e.layout)
	return e, nil
}

func (e *Expected) loadOurs(ctx context.Context) error {
	return readExport(e.exportFile, len(e.columns), e.loader(ctx, e.ours))
}

// loadTheirs reads the reference, and returns what reading it has shown.
func (e *Expected) loadTheirs(ctx context.Context, env variables, theirs *partitions) (*selection, error) {
	want := newSelection(e.theirNames, e.columns, e.layout.key)
	want.doubtful = func(row []string) {
		if e.normalizeRow(row) == nil {
			theirs.addDoubtful(row)
		}
	}

	read, description := e.source(ctx, env)
	err := read(want, e.loader(ctx, theirs))
	if err == nil {
		err = want.checkComplete()
	}
	if _, isUnfinished := errors.AsType[unfinished](err); isUnfinished {
		return nil, sourceError{fmt.Errorf("%s: %w", checkName(e.ref), err)}
	}
	if err != nil {
		return nil, sourceError{fmt.Errorf("%w with %s: %w", ErrInput, description, err)}
	}
	return want, nil
}

// source returns the reader of the reference, and what messages call it.
func (e *Expected) source(ctx context.Context, env variables) (read rowReader, description string) {
	ref := e.ref
	dir, _ := e.runner.Files.(nest.Dir)

	switch {
	case ref.GraphQL != "":
		graph := subgraph{transport: e.runner.Transport, url: "http://tape", entity: ref.Entity}
		// A URL from someone else's nest must not be able to ask for our variables.
		if dir != "" {
			graph.url = env.expandURL(ref.GraphQL)
		}
		if e.runner.LearnURL != nil {
			e.runner.LearnURL(graph.url)
		}
		if !e.runner.LatestBlock {
			graph.block = &e.asOf
		}
		return graph.reader(ctx), "the subgraph"
	case ref.Postgres != "":
		return postgresReader(ctx, expand(ref.Postgres, env.all), expand(ref.SQL, env.own)), "the database of " + ref.Name
	case ref.SQLite != "":
		path := dir.Path(expand(ref.SQLite, env.all))
		return sqliteReader(ctx, path, expand(ref.SQL, env.own)), path
	case ref.File != "":
		path := dir.Path(expand(ref.File, env.all))
		return fileReader(path), path
	default:
		return commandReader(ctx, string(dir), env.expandCommand(ref.Command), env), "the output of " + ref.Command[0]
	}
}

// loader returns a function that normalizes rows and adds them to one side.
func (e *Expected) loader(ctx context.Context, side *partitions) rowTaker {
	return func(row []string, place int) error {
		if err := e.normalizeRow(row); err != nil {
			return fmt.Errorf("row %d, %w", place, err)
		}
		if side.rows%4096 == 0 && ctx.Err() != nil {
			return unfinished{context.Cause(ctx)}
		}
		if err := side.add(row); err != nil {
			return unfinished{err}
		}
		return nil
	}
}

func (e *Expected) normalizeRow(row []string) error {
	for i, value := range row {
		normal, err := normalize(e.columns[i].kind, value)
		if err != nil {
			return fmt.Errorf("column %s: %w", e.theirNames[i], err)
		}
		row[i] = normal
	}
	return nil
}

func (e *Expected) judge(ctx context.Context, theirs *partitions, found *selection) (reports.Check, error) {
	c := newComparison(e.columns, e.layout.key, e.ref.Known)
	c.sides = e.runner.Sides
	c.emptyIsNull = found.emptyIsNull
	if err := match(ctx, c, e.ours, theirs); err != nil {
		return reports.Check{}, err
	}
	return c.check(checkName(e.ref)), nil
}
