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
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/query/duck"
	"github.com/mynah-indexer/mynah/indexer/segment"
)

// Limits bounds one statement.
type Limits struct {
	Time   time.Duration
	Memory uint64
	Rows   uint64
}

// DefaultLimits suits a person at a terminal.
func DefaultLimits() Limits { return Limits{Time: 5 * time.Minute, Memory: 1 << 30, Rows: 1_000_000} }

const maxStatement = 1 << 20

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
	// AsOf is the last block that was read; Digest covers the blocks up to SealedThrough.
	AsOf          uint64 `json:"as_of_block"`
	FromBlock     uint64 `json:"from_block"`
	SealedThrough uint64 `json:"sealed_through"`
	Digest        string `json:"digest"`
	Synthetic     bool   `json:"synthetic,omitempty"`
	// Incomplete says that some rows wait for documents.
	Incomplete bool `json:"incomplete,omitempty"`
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
	dir     string
	nest    *nest.Nest
	limits  Limits
	scratch string
	session *session
	checked *checkedFiles
	cache   cache
}

// Open prepares an engine for the dataset in dir. The nest gives the views, and
// the tables if nothing is sealed yet; without one the manifest's tables are used.
func Open(dir string, n *nest.Nest, limits Limits) (*Engine, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	scratch, err := os.MkdirTemp("", "mynah-sql-")
	return &Engine{dir: dir, nest: n, limits: limits, scratch: scratch, checked: loadChecked(dir)}, err
}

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
	err = e.run(ctx, statement, func(ctx context.Context, s *snapshot, p *plan, provenance Provenance) error {
		key := s.key() + statement
		if hit := e.cache.get(key); hit != nil {
			result = &Result{hit.Columns, hit.Rows, provenance}
			result.Provenance.Cached = true
			return nil
		}
		rows, err := e.session.fetch(ctx, s, p, e.limits)
		if result = (&Result{p.columns, rows, provenance}); err == nil && !p.volatile && !provenance.Incomplete {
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
	err = e.run(ctx, statement, func(ctx context.Context, s *snapshot, p *plan, from Provenance) error {
		columns, provenance = p.columns, from
		return e.session.export(ctx, s, p, file)
	})
	return file, columns, provenance, err
}

type action func(context.Context, *snapshot, *plan, Provenance) error

func (e *Engine) run(ctx context.Context, statement string, act action) error {
	if len(statement) > maxStatement {
		return refuse("it is longer than the limit of 1 MiB")
	}
	ctx, cancel := context.WithTimeoutCause(ctx, e.limits.Time, fmt.Errorf("%w: it ran for %s; narrow it, or raise --max-time", ErrLimit, e.limits.Time))
	defer cancel()
	for {
		s, err := takeSnapshot(ctx, e.dir, e.nest)
		if err != nil {
			return err
		}
		// A seal removes the tail that it replaces, perhaps from under this statement.
		if err = e.attempt(ctx, s, statement, act); err == nil || ctx.Err() != nil || !s.lostFiles() {
			return e.explain(err)
		}
	}
}

func (e *Engine) attempt(ctx context.Context, s *snapshot, statement string, act action) (err error) {
	if e.session == nil {
		if e.session, err = e.startSession(ctx, s.schemas); err != nil {
			return err
		}
	}
	defer func() {
		// Only a refusal or a mistake in the text is known to leave DuckDB as it was.
		if err != nil && !errors.Is(err, ErrStatement) && !errors.Is(err, segment.ErrDamaged) {
			e.reset()
		}
	}()
	p, err := e.session.plan(ctx, statement)
	if err != nil {
		return err
	}
	provenance := s.provenance()
	for table, scans := range p.scans {
		for _, file := range s.needed(table, scans) {
			if err := e.checked.check(s.sealed, file); err != nil {
				return err
			}
			provenance.Segments++
		}
	}
	e.checked.save()
	return act(ctx, s, p, provenance)
}

func (e *Engine) explain(err error) error {
	message, fromDuck := errors.AsType[duck.Error](err)
	switch text := string(message); {
	case errors.Is(err, duck.ErrTooLarge):
		return fmt.Errorf("%w: its result has over %d rows or %s; add a LIMIT, or raise --max-rows and --max-memory", ErrLimit, e.limits.Rows, humanize.IBytes(e.limits.Memory/2))
	case errors.Is(err, duck.ErrDied) || strings.Contains(text, "Out of Memory") || strings.Contains(text, "bad_alloc"):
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
