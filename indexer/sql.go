package indexer

import (
	"context"
	"io"

	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/indexer/query/duck"
)

// UseChildProcesses has SQL run in child processes with a hard memory limit, so that no statement
// can exhaust or crash the program. Call it first in main or TestMain: each child is the same
// binary, and there the call never returns. Without it, SQL runs in the program's own process.
func UseChildProcesses() { duck.UseChildProcesses() }

// Stream writes the answer to one SELECT as CSV, JSON Lines or Parquet, with no limit on its rows
// and in memory that does not grow with them. It returns which rows the answer was made from.
func (r *Reader) Stream(ctx context.Context, w io.Writer, format query.Format, statement string, params ...query.Param) (query.Provenance, error) {
	engine, err := r.takeEngine()
	if err != nil {
		return query.Provenance{}, err
	}
	defer r.returnEngine(engine)

	return engine.Stream(ctx, w, format, statement, params...)
}

// Views compiles the nest's views as they are in its files now, and returns each one's columns or its error.
func (r *Reader) Views(ctx context.Context) ([]query.Compiled, error) {
	engine, err := r.takeEngine()
	if err != nil {
		return nil, err
	}
	defer r.returnEngine(engine)

	return engine.Views(ctx)
}
