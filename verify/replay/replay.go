// Package replay builds datasets from tapes: it puts a tape behind the
// indexer's transport and a virtual clock behind its waits.
package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/indexer/env"
	"github.com/mynah-indexer/mynah/indexer/ingest"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rpc"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/tapes"
)

const origin = "replay"

// Endpoints stands for a tape in settings.
var Endpoints = []string{"http://tape"}

var (
	// ErrNotCovered means that a replay needs more than the tape holds.
	ErrNotCovered = errors.New("the tape does not cover the replay")
	// ErrDigest means that a replay gave other rows than the recording did.
	ErrDigest = errors.New("the digest differs from the tape's")
)

// Options describes one replay.
type Options struct {
	Tape *tapes.Tape
	Nest *nest.Nest
	Data string
	// From and Settings.To default to the tape's range. Endpoints and Resume are ignored.
	From     *uint64
	Settings ingest.Settings

	// The rest are optional.
	FS       vfs.FS
	Log      *slog.Logger
	Progress func(ingest.Progress)
	// Latency and RecordedLatency are as in tapes.Replayer.
	Latency         time.Duration
	RecordedLatency bool
	// Strict and Part are as in ingest.Job.
	Strict bool
	Part   *ingest.Part
	// Order is as in env.World.
	Order func(n int) int
	// Wrap puts something between the indexer and the tape.
	Wrap func(http.RoundTripper) http.RoundTripper
}

// Nest loads the nest that a tape carries.
func Nest(tape *tapes.Tape) (*nest.Nest, error) {
	sessions := tape.Sessions()
	if len(sessions) == 0 {
		return nil, fmt.Errorf("%w: %s is unfinished, and stops before its first whole record", ErrNotCovered, tape.Name())
	}
	files, err := cmp.Or(tape.Latest(), sessions[len(sessions)-1]).Files()
	if err != nil {
		return nil, err
	}
	n, err := nest.LoadFor(nest.Bundle(files), Stamp(tape))
	if covered := tape.Range(); err == nil && covered != nil && covered.From > n.FirstBlock() {
		n = n.WithoutEntities() // they need the blocks before
	}
	return n, err
}

// Range returns the blocks that a replay covers, given the ends that were asked for.
func Range(tape *tapes.Tape, n *nest.Nest, from, to *uint64) (first uint64, last *uint64) {
	first = n.FirstBlock()
	if covered := tape.Range(); covered != nil {
		first, last = covered.From, &covered.To
	}
	return *cmp.Or(from, &first), cmp.Or(to, last)
}

// Replayer returns the tape as a transport.
func (o Options) Replayer() *tapes.Replayer {
	r := o.Tape.Replayer()
	r.Latency, r.RecordedLatency = o.Latency, o.RecordedLatency
	return r
}

func (o Options) world(transport http.RoundTripper) env.World {
	if o.Wrap != nil {
		transport = o.Wrap(transport)
	}
	world := env.NewWorld(transport, cmp.Or(o.Log, slog.New(slog.DiscardHandler)))
	world.Clock, world.FS, world.Order = &SkippingClock{}, cmp.Or(o.FS, world.FS), o.Order
	return world
}

// Backfill replays the tape by content into the dataset.
func Backfill(ctx context.Context, o Options) (result ingest.Result, err error) {
	var transport http.RoundTripper = o.Replayer()
	if o.Latency == 0 && !o.RecordedLatency {
		transport = newPaced(transport)
	}
	world := o.world(transport)
	job := ingest.Job{Settings: o.Settings, Progress: o.Progress, Strict: o.Strict, Part: o.Part}
	spec := segment.Spec{Nest: o.Nest, Origin: origin, From: o.From}
	spec.DefaultFrom, job.To = Range(o.Tape, o.Nest, nil, job.To)
	latest := o.Tape.Latest()
	if job.Salvage = !o.Tape.Finished() || latest != nil && !latest.Succeeded(); job.Salvage {
		world.Log.Warn("the tape is unfinished; replaying as far as its last whole record", "tape", o.Tape.Name())
	}
	dataset, err := ingest.Open(ctx, world.FS, o.Data, spec)
	if err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, dataset.Close()) }()
	job.Endpoints, job.Gateways, job.StateEndpoints, job.Resume = Endpoints, Endpoints, nil, dataset.Resume()
	if o.Settings.To == nil && job.To != nil && *job.To < job.Resume.First {
		return result, fmt.Errorf("%w: it starts at block %d, and %s", ErrNotCovered, job.Resume.First, o.Tape.Coverage())
	}
	if result, err = dataset.Backfill(ctx, world, job); err != nil {
		return result, explain(err, o.Tape, job)
	}
	return result, CheckClaims(Claims(o.Tape), dataset)
}

// explain turns what would be advice about endpoints into facts about the tape.
func explain(err error, tape *tapes.Tape, job ingest.Job) error {
	const remedy = "narrow the range, or add what is missing with `mynah tape extend`"
	_, exhausted := errors.AsType[*rpc.ExhaustedError](err)
	_, missed := errors.AsType[*tapes.Miss](err)
	switch {
	case missed && job.Part == nil && borrows(tape):
		return fmt.Errorf("%s is %w by itself: it is one span of a store, whose other tapes have the factories' children; join them with `mynah tape fetch s3://…`", tape.Name(), tapes.ErrForeign)
	case errors.Is(err, rpc.ErrWrongChain):
		return fmt.Errorf("%w: %s is of another chain than the nest; replay it with its own nest", rpc.ErrWrongChain, tape.Name())
	case errors.Is(err, ingest.ErrNotFinal) && job.To != nil:
		return fmt.Errorf("%w: it has nothing final as late as block %d, and %s; %s", ErrNotCovered, *job.To, tape.Coverage(), remedy)
	case exhausted:
		return fmt.Errorf("%w: %s, and it recorded only a failure where %w", ErrNotCovered, tape.Coverage(), err)
	case missed:
		return fmt.Errorf("%w; %s", err, remedy)
	}
	return err
}

func borrows(tape *tapes.Tape) bool {
	recorded, _ := ReadRecorded(&cmp.Or(tape.Latest(), &tapes.Session{}).Begin) // settings that cannot be read claim nothing
	return recorded.Borrows
}

// SkippingClock jumps ahead instead of waiting with nothing to do.
type SkippingClock struct{ skipped atomic.Int64 }

func (c *SkippingClock) Now() time.Time { return time.Now().Add(time.Duration(c.skipped.Load())) }

func (c *SkippingClock) After(d time.Duration, idle bool) <-chan time.Time {
	if !idle {
		return time.After(d)
	}
	c.skipped.Add(int64(max(d, 0)))
	fired := make(chan time.Time, 1)
	fired <- c.Now()
	return fired
}
