// Package query answers SQL over a dataset, with DuckDB.
//
// A statement goes through four steps, and meets the rows only in the last:
//
//  1. Parse. DuckDB makes a syntax tree, and anything but one plain SELECT is refused (parse.go).
//  2. Rewrite. Package rewrite edits the tree so that wide integers, addresses and
//     times behave as what they are. Each table or view is defined in DuckDB when a
//     statement first names it, so the size of the nest does not matter (catalog.go).
//  3. Plan. The statement is bound against empty tables of the right shapes. The plan shows
//     whether it could still give a wrong number (numbers.go), and which segments it needs (scans.go).
//  4. Run. The tables that it reads are pointed at the files of one snapshot: sealed
//     segments, and Parquet copies of what is in the hot store (attach.go).
//
// The empty tables and the real ones are in two databases of one DuckDB, which
// together are a session. Statements may come from a stranger, so both databases are
// locked down. After any failure that might have left DuckDB in another state, the
// session is closed, and the next statement starts a new one.
package query

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/mynah-indexer/mynah/indexer/query/duck"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
)

// Limits bounds one statement.
type Limits struct {
	Time   time.Duration
	Memory uint64
	// Rows bounds the answers that are held in memory. It does not apply to Stream and Export.
	Rows uint64
	// Threads is how many threads a statement may use, or 0 for one on each core. With one thread,
	// sums of floats and the order of unordered rows are the same on every machine.
	Threads int
}

// DefaultLimits suits a person at a terminal.
func DefaultLimits() Limits { return Limits{Time: 5 * time.Minute, Memory: 1 << 30, Rows: 1_000_000} }

// MaxStatement is the most bytes in a statement.
const MaxStatement = 1 << 20

// Param is the value of $name in a statement. The name of $1, and of the first ?, is "1".
// The value is a constant and is never read as SQL. It is a number where the statement wants one.
type Param struct {
	Name, Value string
}

// Provenance says which rows an answer was made from.
type Provenance struct {
	snapshot.Provenance
	// Segments is how many files the statement needed.
	Segments int  `json:"segments_read"`
	Cached   bool `json:"cached"`
}

// Engine answers statements over one dataset and those attached to it. It runs one statement at a time.
type Engine struct {
	// EntityRules has statements follow the rules of entities, to recompute one. arg_min and arg_max
	// break ties by value. A _dec that overflows is NULL and no error, since an entity that has used one is faulted.
	EntityRules bool

	// sources holds the engine's own dataset, and then the attached ones.
	sources []namedSource
	limits  Limits
	scratch string
	cache   *cache
	session *session
	// linkedFolders holds the folders outside the datasets to which segments have been found to link.
	linkedFolders []string
}

// namedSource is a dataset whose tables are in an SQL schema. The schema of the engine's own is empty.
type namedSource struct {
	schema string
	source *snapshot.Source
}

// New prepares an engine for a source on the real file system. The source's nest gives the views and entities.
func New(source *snapshot.Source, limits Limits) (*Engine, error) {
	scratch, err := os.MkdirTemp("", "mynah-sql-")
	if err != nil {
		return nil, err
	}
	return &Engine{sources: []namedSource{{source: source}}, limits: limits, scratch: scratch, cache: &cache{}}, nil
}

var (
	schemaName      = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)
	reservedSchemas = []string{"main", "memory", "system", "temp", "information_schema", "pg_catalog", storedSchema}
)

// Attach makes another dataset's tables, views and entities readable as name.table.
func (e *Engine) Attach(name string, source *snapshot.Source) error {
	name = strings.ToLower(name)
	isTaken := func(other namedSource) bool { return other.schema == name }

	switch {
	case !schemaName.MatchString(name):
		return refuse("the name of an attached nest has only letters, digits and _, and %.100q has not", name)
	case slices.Contains(reservedSchemas, name) || slices.ContainsFunc(e.sources, isTaken):
		return refuse("the name %s is taken; attach the nest under another", name)
	}

	e.closeSession()
	e.sources = append(e.sources, namedSource{schema: name, source: source})
	return nil
}

// ShareCache has the engine use the cache of another, which must have the same source and limits.
func (e *Engine) ShareCache(other *Engine) { e.cache = other.cache }

// Pid identifies the process in which DuckDB runs, for those who measure it. It is valid after a statement has succeeded.
func (e *Engine) Pid() int { return e.session.duckDB.Pid() }

// Close ends the engine's DuckDB and removes its temporary files.
func (e *Engine) Close() error {
	e.closeSession()
	return os.RemoveAll(e.scratch)
}

func (e *Engine) closeSession() {
	if e.session != nil {
		e.session.duckDB.Close()
		e.session = nil
	}
}

// Query answers one SELECT, and holds the answer in memory.
func (e *Engine) Query(ctx context.Context, statement string, params ...Param) (*Result, error) {
	var result *Result
	err := e.run(ctx, statement, params, func(ctx context.Context, p *plan) error {
		result = &Result{Columns: p.columns, Provenance: p.provenance}

		key := fmt.Sprintf("%s %t %q %s", e.session.rowsKey(), e.EntityRules, params, statement)
		if rows, isCached := e.cache.get(key); isCached {
			result.Rows = rows
			result.Provenance.Cached = true
			return nil
		}

		var err error
		result.Rows, err = e.session.fetch(ctx, p)
		if err == nil && !p.volatile {
			e.cache.put(key, result.Rows)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return result, nil
}

// Export writes the answer to a Parquet file of text columns, in any order and with no limit on
// its rows. The file lasts until the next Export or Close.
func (e *Engine) Export(ctx context.Context, statement string) (file string, columns []Column, provenance Provenance, err error) {
	file = filepath.Join(e.scratch, "export.parquet")
	err = e.run(ctx, statement, nil, func(ctx context.Context, p *plan) error {
		columns = p.columns
		provenance = p.provenance

		// The file is read once, so making it small would cost more than it saves.
		const options = "FORMAT parquet, COMPRESSION uncompressed, DICTIONARY_SIZE_LIMIT 0, ROW_GROUP_SIZE 32768, PRESERVE_ORDER false"
		return e.session.copyTo(ctx, p, spellAsText, file, options)
	})
	return file, columns, provenance, err
}

// run plans a statement over a snapshot of each dataset, and passes the plan to act.
func (e *Engine) run(ctx context.Context, statement string, params []Param, act func(context.Context, *plan) error) error {
	return e.withSession(ctx, func(ctx context.Context) error {
		e.session.entityRules = e.EntityRules
		p, err := e.session.planStatement(ctx, statement, params)
		if err != nil {
			return err
		}
		p.strict = p.strict && !e.EntityRules

		if err := e.session.prepare(p); err != nil {
			return err
		}
		return act(ctx, p)
	})
}

// withSession runs work while e.session is over a snapshot of each dataset.
// It starts again if the snapshots or the session turn out not to serve.
func (e *Engine) withSession(ctx context.Context, work func(context.Context) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, e.limits.Time, &LimitError{Limit: TimeLimit, Limits: e.limits})
	defer cancel()

	for {
		mustRetry, err := e.attempt(ctx, work)
		if !mustRetry || ctx.Err() != nil {
			return explain(err, e.limits)
		}
	}
}

func (e *Engine) attempt(ctx context.Context, work func(context.Context) error) (mustRetry bool, err error) {
	var states []datasetState
	for _, named := range e.sources {
		snap, err := named.source.Take(ctx)
		if err != nil {
			return false, err
		}
		defer snap.Release()

		state, err := readState(named, snap)
		if err != nil {
			return false, err
		}
		states = append(states, state)
	}

	if err := e.openSession(ctx, states); err != nil {
		return false, err
	}
	err = work(ctx)
	if err == nil {
		return false, nil
	}
	if !leavesSessionIntact(err) {
		e.closeSession()
	}

	if linked, isLinked := errors.AsType[*linkedError](err); isLinked {
		e.linkedFolders = append(e.linkedFolders, linked.folders...)
		return true, err
	}
	if _, isMidway := errors.AsType[midwayError](err); isMidway {
		return false, err
	}

	// A seal removes the tail that it replaces, perhaps from under this statement.
	isOvertaken := func(state datasetState) bool { return state.snap.Overtaken() }
	return slices.ContainsFunc(states, isOvertaken), err
}

// openSession keeps the session if the nests' definitions are as it knows them, and otherwise starts another.
func (e *Engine) openSession(ctx context.Context, states []datasetState) error {
	if e.session != nil && e.session.moveTo(states) {
		return nil
	}
	e.closeSession()

	s, err := newSession(e.limits, e.scratch, states)
	if err != nil {
		return err
	}
	if err := s.setUp(ctx, e.linkedFolders); err != nil {
		s.duckDB.Close()
		return err
	}
	e.session = s
	return nil
}

// Result is a whole answer. It may be shared, so it must not be changed.
type Result struct {
	Columns    []Column
	Rows       [][]duck.Value
	Provenance Provenance
}
