// Package replay builds datasets from tapes. It puts a tape behind the indexer's
// transport, and a virtual clock behind its waits.
//
// A replay by content (Backfill) answers whatever the indexer asks from the facts on the tape,
// so it works with other settings, ranges and builds than the recording's. An exact replay
// (Exact) repeats the recorded run itself, with its failures and its timing.
package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/env"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rpc"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify/recording"
)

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
	// From and Settings.To default to the tape's range. The settings' endpoints and Resume are ignored.
	From     *uint64
	Settings indexer.Settings

	// The rest are optional.
	FS       vfs.FS
	Log      *slog.Logger
	Progress func(indexer.FetchProgress)
	// Latency and RecordedLatency are as in tapes.Replayer.
	Latency         time.Duration
	RecordedLatency bool
	// Strict and Part are as in indexer.Job.
	Strict bool
	Part   *indexer.Part
	// Drop and Growing are for a nest that has changed. They are as Drop and Planned in indexer.Growth.
	Drop    bool
	Growing func(indexer.Plan) error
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
	if err != nil {
		return nil, err
	}
	// Entities need every block from the nest's first.
	if covered := tape.Range(); covered != nil && covered.From > n.FirstBlock() {
		return n.WithoutEntities(), nil
	}
	return n, nil
}

// Replayer returns the tape as a transport.
func (o Options) Replayer() *tapes.Replayer {
	r := o.Tape.Replayer()
	r.Latency = o.Latency
	r.RecordedLatency = o.RecordedLatency
	return r
}

func (o Options) world(transport http.RoundTripper) indexer.World {
	if o.Wrap != nil {
		transport = o.Wrap(transport)
	}

	world := indexer.NewWorld(transport, o.Log)
	world.Clock = &env.SkippingClock{}
	world.FS = cmp.Or(o.FS, world.FS)
	world.Order = o.Order
	return world
}

// Backfill replays the tape by content into the dataset.
func Backfill(ctx context.Context, o Options) (result indexer.Result, err error) {
	var transport http.RoundTripper = o.Replayer()
	if o.Latency == 0 && !o.RecordedLatency {
		transport = newPaced(transport)
	}
	world := o.world(transport)

	latest := o.Tape.Latest()
	unfinished := !o.Tape.Finished() || latest != nil && !latest.Succeeded()
	if unfinished {
		world.Log.Warn("the tape is unfinished; replaying as far as its last whole record", "tape", o.Tape.Name())
	}

	first, last := recording.Range(o.Tape, o.Nest, nil, o.Settings.To)
	options := indexer.Options{Dir: o.Data, Nest: o.Nest, Origin: segment.Replay, From: o.From, DefaultFrom: &first}
	growth := indexer.Growth{Settings: o.Settings.ForTape(), Drop: o.Drop, Planned: o.Growing, Progress: o.Progress}
	if _, err := indexer.Grow(ctx, world, options, growth); err != nil {
		return result, explain(err, o.Tape, indexer.Job{})
	}

	dataset, err := indexer.Open(ctx, world, options)
	if err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, dataset.Close()) }()

	job := indexer.Job{Settings: o.Settings.ForTape(), Progress: o.Progress, Strict: o.Strict, Part: o.Part}
	job.To = last
	job.SealsAfter = func(error) bool { return unfinished }
	job.Resume, err = dataset.Resume(ctx)
	if err != nil {
		return result, err
	}
	if o.Settings.To == nil && last != nil && *last < job.Resume.First {
		return result, fmt.Errorf("%w: it starts at block %d, and %s", ErrNotCovered, job.Resume.First, o.Tape.Coverage())
	}

	result, err = dataset.Backfill(ctx, job)
	if !job.Prove && mayBeOverruledCall(err, o) {
		job.Prove = true
		job.Resume, err = dataset.Resume(ctx)
		if err != nil {
			return result, err
		}
		result, err = dataset.Backfill(ctx, job)
	}
	if err != nil {
		return result, explain(err, o.Tape, job)
	}
	return result, CheckClaims(Claims(o.Tape), dataset)
}

// mayBeOverruledCall reports whether a replay missed the answer to a contract call on a tape with
// proofs. A recording rejects an answer that it proves wrong, and the state on the tape then gives the right one.
func mayBeOverruledCall(err error, o Options) bool {
	miss, missed := errors.AsType[*tapes.Miss](err)
	return missed && miss.Calls[0].Method == "eth_call" && recording.HasEvidence(o.Tape, o.Nest)
}

// explain turns what would be advice about endpoints into facts about the tape.
func explain(err error, tape *tapes.Tape, job indexer.Job) error {
	const remedy = "narrow the range, or add what is missing with `mynah tape extend`"
	_, exhausted := errors.AsType[*rpc.ExhaustedError](err)
	_, missed := errors.AsType[*tapes.Miss](err)

	switch {
	case missed && job.Part == nil && borrowsChildren(tape):
		return fmt.Errorf("%s is %w by itself: it is one span of a store, whose other tapes have the factories' children; join them with `mynah tape fetch s3://…`",
			tape.Name(), tapes.ErrForeign)
	case errors.Is(err, rpc.ErrWrongChain):
		return fmt.Errorf("%w: %s is of another chain than the nest; replay it with its own nest", rpc.ErrWrongChain, tape.Name())
	case errors.Is(err, indexer.ErrNotFinal) && job.To != nil:
		return fmt.Errorf("%w: it has nothing final as late as block %d, and %s; %s", ErrNotCovered, *job.To, tape.Coverage(), remedy)
	case exhausted:
		return fmt.Errorf("%w: %s, and it recorded only a failure where %w", ErrNotCovered, tape.Coverage(), err)
	case missed:
		return fmt.Errorf("%w; %s", err, remedy)
	default:
		return err
	}
}

func borrowsChildren(tape *tapes.Tape) bool {
	latest := tape.Latest()
	if latest == nil {
		return false
	}

	recorded, _ := recording.Read(&latest.Begin) // Settings that cannot be read claim nothing.
	return recorded.Borrows
}
