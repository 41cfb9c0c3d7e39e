// Package query answers SQL over a dataset, with DuckDB.
//
// A statement is first bound against empty tables of the right shapes. That plan
// says whether the statement is allowed, whether it could give a wrong number,
// and which segments it needs. Only then does it meet the data.
package query

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/mynah-indexer/mynah/indexer/snapshot"

	"github.com/mynah-indexer/mynah/indexer/query/duck"
	"github.com/mynah-indexer/mynah/indexer/segment"
)

// Limits bounds one statement.
type Limits struct {
	Time   time.Duration
	Memory uint64
	Rows   uint64
	// Threads, if set, is how many threads DuckDB may use. With one, it meets the rows in the same order every time.
	Threads int
}

// DefaultLimits suits a person at a terminal.
func DefaultLimits() Limits { return Limits{Time: 5 * time.Minute, Memory: 1 << 30, Rows: 1_000_000} }

// MaxStatement is the most bytes in a statement.
const MaxStatement = 1 << 20

var (
	// ErrStatement means that a statement is wrong, or is one that may not run.
	ErrStatement = errors.New("cannot run the statement")
	// ErrLimit means that a statement went past one of its limits.
	ErrLimit = errors.New("the statement went past a limit")
)

func refuse(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrStatement, fmt.Sprintf(format, args...))
}

// Column describes a column of a result.
type Column struct {
	Name string `json:"name"`
	Type string `json:"type"`
	// Numeric marks text that holds an exact number.
	Numeric bool `json:"-"`
}

// Provenance says which rows an answer was made from.
type Provenance struct {
	snapshot.Provenance
	// Segments is how many files the statement needed.
	Segments int  `json:"segments_read"`
	Cached   bool `json:"cached"`
}

// Result is a whole answer. It may be shared, so it must not be changed.
type Result struct {
	Columns    []Column
	Rows       [][]duck.Value
	Provenance Provenance
}

// Engine answers statements over one dataset, one at a time.
type Engine struct {
	// AllowFloats is for recomputing entities. Wide integers may become floats, as in their avg,
	// and an overflowed {c}_dec is NULL, since an entity that uses one is faulted.
	AllowFloats bool

	source  *snapshot.Source
	limits  Limits
	scratch string
	session *session
	cache   *cache
}

// New prepares an engine for a source on the real file system. The source's nest gives the views and entities.
func New(source *snapshot.Source, limits Limits) (*Engine, error) {
	scratch, err := os.MkdirTemp("", "mynah-sql-")
	return &Engine{source: source, limits: limits, scratch: scratch, cache: &cache{}}, err
}

// ShareCache has the engine use the cache of another, which must have the same source and limits.
func (e *Engine) ShareCache(other *Engine) { e.cache = other.cache }

// Close ends the engine's process and removes its temporary files.
func (e *Engine) Close() error {
	e.reset()
	return os.RemoveAll(e.scratch)
}

func (e *Engine) reset() {
	if e.session != nil {
		e.session.process.Close()
		e.session = nil
	}
}

// Query answers one SELECT.
func (e *Engine) Query(ctx context.Context, statement string) (result *Result, err error) {
	err = e.run(ctx, statement, func(ctx context.Context, s *snapshot.Snapshot, p *plan, provenance Provenance) error {
		key := s.Key() + statement
		if hit := e.cache.get(key); hit != nil {
			result = &Result{hit.Columns, hit.Rows, provenance}
			result.Provenance.Cached = true
			return nil
		}
		rows, err := e.session.fetch(ctx, s, p, e.limits)
		if result = (&Result{p.columns, rows, provenance}); err == nil && !p.volatile {
			e.cache.put(key, result)
		}
		return err
	})
	return result, err
}

// Export writes the answer to a Parquet file of text columns, with no limit on
// its rows. The file lasts until the next Export or Close.
func (e *Engine) Export(ctx context.Context, statement string) (file string, columns []Column, provenance Provenance, err error) {
	file = filepath.Join(e.scratch, "export.parquet")
	err = e.run(ctx, statement, func(ctx context.Context, s *snapshot.Snapshot, p *plan, from Provenance) error {
		columns, provenance = p.columns, from
		return e.session.export(ctx, s, p, file)
	})
	return file, columns, provenance, err
}

type action func(context.Context, *snapshot.Snapshot, *plan, Provenance) error

func (e *Engine) run(ctx context.Context, statement string, act action) error {
	if len(statement) > MaxStatement {
		return refuse("it is longer than the limit of 1 MiB")
	}
	ctx, cancel := context.WithTimeoutCause(ctx, e.limits.Time, fmt.Errorf("%w: it ran for %s; narrow it, or raise --max-time", ErrLimit, e.limits.Time))
	defer cancel()
	for {
		s, err := e.source.Take(ctx)
		if err != nil {
			return err
		}
		// A seal removes the tail that it replaces, perhaps from under this statement.
		err = e.attempt(ctx, s, statement, act)
		if s.Release(); err == nil || ctx.Err() != nil || !s.Overtaken() {
			return e.explain(err)
		}
	}
}

func (e *Engine) attempt(ctx context.Context, s *snapshot.Snapshot, statement string, act action) error {
	entities, err := s.Entities()
	if err != nil {
		return err
	}
	if e.session != nil && !slices.EqualFunc(entities, e.session.entities, func(a, b snapshot.Entity) bool { return a.Definition == b.Definition }) {
		e.reset()
	}
	if e.session == nil {
		if e.session, err = e.startSession(ctx, s.Schemas, entities); err != nil {
			return err
		}
	}
	e.session.entities = entities
	// Only a refusal or a mistake in the text is known to leave DuckDB as it was.
	if err = e.planAndAct(ctx, s, statement, act); err != nil && !slices.ContainsFunc(harmless, func(target error) bool { return errors.Is(err, target) }) {
		e.reset()
	}
	return err
}

var harmless = []error{ErrStatement, segment.ErrDamaged, snapshot.ErrNoCopy, snapshot.ErrFaulted, snapshot.ErrUnavailable}

func (e *Engine) planAndAct(ctx context.Context, s *snapshot.Snapshot, statement string, act action) error {
	p, err := e.session.plan(ctx, statement, e.AllowFloats)
	if err != nil {
		return err
	}
	if err := alignWithEntities(s, p, e.session.entities); err != nil {
		return err
	}
	provenance := Provenance{Provenance: s.Provenance()}
	for table, scans := range p.scans {
		files := needed(s, table, scans)
		if provenance.Segments += len(files); len(files) > 0 {
			if err := s.Check(files...); err != nil {
				return err
			}
		}
	}
	return act(ctx, s, p, provenance)
}

func (e *Engine) explain(err error) error {
	message, fromDuck := errors.AsType[duck.Error](err)
	switch text := string(message); {
	case errors.Is(err, duck.ErrTooLarge):
		return fmt.Errorf("%w: its result has over %d rows or %s; add a LIMIT, or raise --max-rows and --max-memory", ErrLimit, e.limits.Rows, humanize.IBytes(e.limits.Memory/2))
	case errors.Is(err, duck.ErrOutOfMemory):
		first, _, _ := strings.Cut(err.Error(), "\n")
		return fmt.Errorf("%w: it may use %s of memory; narrow it, or raise --max-memory (%s)", ErrLimit, humanize.IBytes(e.limits.Memory), first)
	case fromDuck && overflowMessage.MatchString(text):
		column := overflowMessage.FindStringSubmatch(text)[1]
		return refuse("%[1]s_dec has a row that overflows it, which would be skipped; use %[1]s_big, or leave such rows out with WHERE NOT %[1]s_overflow", column)
	case fromDuck:
		return refuse("%s", text)
	}
	return err
}

// Pid identifies the engine's process, for those who measure it. It is valid after a statement has succeeded.
func (e *Engine) Pid() int { return e.session.process.Pid() }
