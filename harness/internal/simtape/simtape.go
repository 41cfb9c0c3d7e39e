// Package simtape records a backfill of the synthetic chain to a tape, in this
// process and without a socket. The generator knows which rows it meant, so the
// recording is checked against them.
package simtape

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/harness/internal/live"
	"github.com/mynah-indexer/mynah/harness/sim"
	"github.com/mynah-indexer/mynah/harness/sim/faulty"
	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/env"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/tapes"
)

// ErrWrongRows means that the indexer's rows differ from the generator's.
var ErrWrongRows = errors.New("the rows are not the expected ones")

// Options describes one recording.
type Options struct {
	Chain *sim.Chain
	// Provider answers for the chain, honestly or not.
	Provider http.RoundTripper
	// Nest defaults to the workload's own. The rows of any other nest are not checked.
	Nest *nest.Nest

	// Tape is the file to record to, and Data the folder of the dataset.
	Tape string
	Data string

	// The endpoints in Settings are ignored.
	Settings indexer.Settings
	// Progress is optional.
	Progress func(indexer.FetchProgress)
}

// Record records the backfill and checks its rows.
func Record(ctx context.Context, o Options) (indexer.Result, error) {
	own, err := nest.Load(o.Chain.Nest(""))
	if err != nil {
		return indexer.Result{}, err
	}

	recorder, err := tapes.Append(o.Tape)
	if err != nil {
		return indexer.Result{}, err
	}

	// The provider's budget of calls must see the waits that the run skips.
	clock := &env.SkippingClock{}
	if provider, ok := o.Provider.(*faulty.Provider); ok {
		provider.Clock = clock
	}

	run := live.Options{
		Nest:      cmp.Or(o.Nest, own),
		Data:      o.Data,
		Settings:  o.Settings,
		Recorder:  recorder,
		Transport: o.Provider,
		Clock:     clock,
		Progress:  o.Progress,
	}
	run.Settings.Endpoints = []string{"http://synthetic"}
	run.Settings.Gateways = []string{"http://synthetic"}

	result, err := live.Backfill(ctx, run)
	if err := errors.Join(err, recorder.Close()); err != nil {
		return result, err
	}
	if run.Nest.Identity() != own.Identity() {
		return result, nil
	}

	dataset, err := segment.Open(vfs.Default, o.Data)
	if err != nil {
		return result, err
	}
	if err := o.Chain.CheckDataset(dataset); err != nil {
		return result, fmt.Errorf("%w: %w", ErrWrongRows, err)
	}
	return result, nil
}
