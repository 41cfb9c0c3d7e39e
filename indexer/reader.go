package indexer

import (
	"context"
	"errors"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
)

// Reader reads a dataset. It takes no lock, so it works beside the process or
// goroutine that writes the dataset. It is safe for concurrent use.
type Reader struct {
	// Limits bounds each statement. Change it only before the first Query.
	Limits query.Limits

	source *snapshot.Source

	// mu guards the SQL engines. Each runs one statement at a time, so there
	// are as many as statements have run at once.
	mu      sync.Mutex
	engines []*query.Engine
	idle    []*query.Engine
	// attached has the other datasets that statements can read, by their names.
	attached map[string]*snapshot.Source
}

// OpenReader opens the dataset in the folder dir, which must hold at least one block.
// The nest may be nil; the reader then has no views or entities, and needs a sealed block.
func OpenReader(dir string, n *nest.Nest) (*Reader, error) {
	source := snapshot.New(vfs.Default, dir, n)
	snap, err := source.Take(context.Background())
	if err != nil {
		return nil, err
	}
	snap.Release()

	return NewReader(source), nil
}

// NewReader returns a reader of a source of snapshots. It is for mynah's own
// packages, which also read datasets in memory and in S3.
func NewReader(source *snapshot.Source) *Reader {
	return &Reader{Limits: query.DefaultLimits(), source: source, attached: map[string]*snapshot.Source{}}
}

// Query answers one SELECT over the dataset's tables, views and entities, all as of one block.
func (r *Reader) Query(ctx context.Context, statement string, params ...query.Param) (*query.Result, error) {
	engine, err := r.takeEngine()
	if err != nil {
		return nil, err
	}
	defer r.returnEngine(engine)

	return engine.Query(ctx, statement, params...)
}

// Attach lets statements read another dataset's tables, views and entities as name.table.
// No statement may be under way.
func (r *Reader) Attach(name string, other *Reader) error {
	// This makes sure that there is an engine to check the name.
	first, err := r.takeEngine()
	if err != nil {
		return err
	}
	r.returnEngine(first)

	r.mu.Lock()
	defer r.mu.Unlock()

	for _, engine := range r.engines {
		if err := engine.Attach(name, other.source); err != nil {
			return err
		}
	}
	r.attached[name] = other.source
	return nil
}

// Names returns the names of tables, views and columns, for completing them as a statement is typed.
func (r *Reader) Names(ctx context.Context) ([]string, error) {
	engine, err := r.takeEngine()
	if err != nil {
		return nil, err
	}
	defer r.returnEngine(engine)

	return engine.Names(ctx)
}

// SQLProcess returns the id of the process that ran the last statement, for those who
// measure it. That statement must have succeeded, and no other may be under way.
func (r *Reader) SQLProcess() int {
	r.mu.Lock()
	defer r.mu.Unlock()

	return r.idle[len(r.idle)-1].Pid()
}

func (r *Reader) takeEngine() (*query.Engine, error) {
	r.mu.Lock()
	defer r.mu.Unlock()

	if last := len(r.idle) - 1; last >= 0 {
		engine := r.idle[last]
		r.idle = r.idle[:last]
		return engine, nil
	}

	engine, err := query.New(r.source, r.Limits)
	if err != nil {
		return nil, err
	}
	for name, source := range r.attached {
		if err := engine.Attach(name, source); err != nil {
			return nil, errors.Join(err, engine.Close())
		}
	}

	r.engines = append(r.engines, engine)
	engine.ShareCache(r.engines[0])
	return engine, nil
}

func (r *Reader) returnEngine(engine *query.Engine) {
	r.mu.Lock()
	defer r.mu.Unlock()

	r.idle = append(r.idle, engine)
}

// Close ends the processes that Query has started. No Query may be under way.
func (r *Reader) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()

	var err error
	for _, engine := range r.engines {
		err = errors.Join(err, engine.Close())
	}
	r.engines = nil
	r.idle = nil
	return err
}
