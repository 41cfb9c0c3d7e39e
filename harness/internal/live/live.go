// Package live runs the indexer against endpoints, and writes tapes: it records runs, extends a
// tape with what it lacks, and cuts a new tape from another.
//
// A tape must be enough by itself to replay what it claims. So a recorded run relies only on
// earlier work that is on the same tape, or on the tapes before it in a folder. It searches again
// for any children that the dataset has from elsewhere.
package live

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/harness/internal/build"
	"github.com/mynah-indexer/mynah/harness/internal/endpoint"
	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/env"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rpc"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify/recording"
)

// Options describes one live run.
type Options struct {
	Nest *nest.Nest
	Data string
	// From defaults to the dataset's first block, or the nest's. Settings.Resume is ignored.
	From     *uint64
	Settings indexer.Settings

	// The rest are optional.
	Part      *indexer.Part
	Recorder  *tapes.Recorder
	Transport http.RoundTripper
	Clock     env.Clock
	FS        vfs.FS
	Log       *slog.Logger
	Progress  func(indexer.FetchProgress)
	Monitor   env.Monitor
	// Drop and Growing are for a nest that has changed. They are as Drop and Planned in indexer.Growth.
	Drop    bool
	Growing func(indexer.Plan) error
	// Order and Heads are as in env.World.
	Order func(n int) int
	Heads <-chan struct{}
}

// World returns the world that the options describe.
func (o Options) World() indexer.World {
	world := indexer.NewWorld(o.Transport, o.Log)
	world.Clock = cmp.Or(o.Clock, world.Clock)
	world.FS = cmp.Or(o.FS, world.FS)
	world.Monitor = cmp.Or(o.Monitor, world.Monitor)
	world.Order = o.Order
	world.Heads = o.Heads

	if o.Transport == nil {
		world.Transport = endpoint.New(&tapes.Secrets{}).Transport()
	}
	if o.Recorder != nil {
		world.Transport = o.Recorder.Transport(world.Transport)
		world.Journal = o.Recorder
	}
	return world
}

func (o Options) open(ctx context.Context, world indexer.World) (*indexer.Dataset, error) {
	return indexer.Open(ctx, world, o.dataset())
}

func (o Options) dataset() indexer.Options {
	return indexer.Options{Dir: o.Data, Nest: o.Nest, Origin: segment.Live, From: o.From}
}

// grow brings the dataset to the nest, if that has changed, and then returns its traffic.
// On a tape this is a session that claims no range, since its rows are partly from the dataset.
func (o Options) grow(ctx context.Context, world indexer.World) (*rpc.Stats, error) {
	grew := false
	growth := indexer.Growth{Settings: o.Settings, Drop: o.Drop, Progress: o.Progress}
	growth.Planned = func(plan indexer.Plan) error {
		if o.Growing != nil {
			if err := o.Growing(plan); err != nil {
				return err
			}
		}

		grew = true
		if o.Recorder == nil {
			return nil
		}
		return o.beginSession(tapes.Begin{Command: "grow", FinalOnly: true}, recording.Recorded{Settings: o.Settings})
	}

	stats, err := indexer.Grow(ctx, world, o.dataset(), growth)
	if !grew {
		return nil, err
	}
	if o.Recorder != nil {
		err = endSession(o.Recorder, tapes.End{}, err)
	}
	return &stats, err
}

// LastBlock returns where a backfill would end.
func LastBlock(ctx context.Context, o Options) (uint64, error) {
	return indexer.LastBlock(ctx, o.World(), o.Nest, o.Settings)
}

// beginSession starts a session on the recorder, with the nest's files and the run's settings.
func (o Options) beginSession(begin tapes.Begin, recorded recording.Recorded) error {
	for _, url := range slices.Concat(recorded.Endpoints, recorded.StateEndpoints, recorded.TraceEndpoints, recorded.Gateways) {
		o.Recorder.Secrets.LearnURL(url)
	}

	files, err := o.Nest.Bundle()
	if err != nil {
		return err
	}
	recorded.Settings, err = recorded.WithoutKeys()
	if err != nil {
		return err
	}
	begin.Settings, err = json.Marshal(recorded)
	if err != nil {
		return err
	}

	begin.Build = build.Version()
	begin.ChainID = o.Nest.ChainID
	begin.Nest = o.Nest.Identity()
	begin.Decoding = o.Nest.Decoding()
	return o.Recorder.Begin(begin, files)
}

// endSession closes the session with the run's outcome, and returns the first error.
func endSession(recorder *tapes.Recorder, end tapes.End, err error) error {
	if err != nil {
		end = tapes.End{Error: err.Error()}
	}
	return cmp.Or(err, recorder.End(end))
}
