package replay

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/mynah-indexer/mynah/indexer/env"
	"github.com/mynah-indexer/mynah/indexer/ingest"
	"github.com/mynah-indexer/mynah/indexer/loop"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/tapes"
)

// The commands whose sessions can be repeated.
const (
	BackfillCommand = "backfill"
	FollowCommand   = "run"
)

// Recorded is what a run keeps on the tape in order to be repeated.
type Recorded struct {
	ingest.Settings
	// Continues says that the run took up the work of the one before it on the tape.
	Continues bool `json:"continues,omitempty"`
	// Borrows says that the run was told its factories' children, which other tapes of a store have.
	Borrows bool `json:"borrows,omitempty"`
	// Since is the first block of the followers that continue each other up to this one.
	Since uint64 `json:"since,omitempty"`
}

// ReadRecorded returns a session's settings.
func ReadRecorded(begin *tapes.Begin) (r Recorded, err error) {
	if err := json.Unmarshal(begin.Settings, &r); err != nil {
		return r, fmt.Errorf("it is %w: its settings cannot be read: %w", tapes.ErrForeign, err)
	}
	return r, nil
}

// Run is a recorded backfill, or one session of a follower.
type Run struct {
	*tapes.Session
	Recorded Recorded
}

// Runs returns the tape's last run, after the ones whose work it continues.
func Runs(tape *tapes.Tape) (runs []Run, err error) {
	for _, s := range slices.Backward(tape.Sessions()) {
		// One that failed before settling on a range did nothing to continue.
		if s.Command != FollowCommand && (s.Command != BackfillCommand || s.Range == nil && len(runs) > 0) {
			continue
		}
		run := Run{Session: s}
		if run.Recorded, err = ReadRecorded(&s.Begin); err != nil {
			return nil, fmt.Errorf("%s: %w", tape.Name(), err)
		}
		if runs = slices.Insert(runs, 0, run); !run.Recorded.Continues {
			break
		}
	}
	return runs, nil
}

// Exact repeats the recorded run, with its settings, failures and timing, into a
// new dataset. A run that failed fails again. From and Settings are ignored.
func Exact(ctx context.Context, o Options) (result ingest.Result, err error) {
	runs, err := Runs(o.Tape)
	if err != nil {
		return result, err
	}
	if len(runs) == 0 {
		return result, fmt.Errorf("%w: %s holds no run to repeat; leave out --exact", ErrNotCovered, o.Tape.Name())
	}
	first := runs[0].Recorded.Resume.Next
	for i, run := range runs {
		job := ingest.Job{Settings: run.Recorded.Settings, Progress: o.Progress}
		if i+1 < len(runs) {
			next := runs[i+1].Recorded.Resume // what that still lacked was lost in a crash
			job.DiscardFrom, job.DiscardDocuments = &next.Next, next.Waiting
		}
		result, err = repeat(ctx, o, run.Session, job, first, i == 0)
		if _, stopped := errors.AsType[stoppedAsRecorded](err); err != nil && !stopped {
			break
		}
	}
	return result, err
}

// stoppedAsRecorded is the failure of a run that failed, or was cut off, when it was recorded.
type stoppedAsRecorded struct{ error }

func (s stoppedAsRecorded) Unwrap() error { return s.error }

func repeat(ctx context.Context, o Options, s *tapes.Session, job ingest.Job, first uint64, fresh bool) (result ingest.Result, err error) {
	exact, err := s.Exact()
	if err != nil {
		return result, err
	}
	world := o.world(exact)
	world.Script, world.Order = exact, nil
	dataset, err := ingest.Open(ctx, world.FS, o.Data, segment.Spec{Nest: o.Nest, Origin: origin, From: &first})
	if err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, dataset.Close()) }()
	if fresh && dataset.Resume().Next != job.Resume.Next {
		return result, fmt.Errorf("%w: --exact builds a dataset from its start, and %s holds rows already; use another --data folder", segment.ErrMismatch, o.Data)
	}
	if s.Command == FollowCommand {
		result, err = repeatFollow(ctx, o, world, dataset, job.Settings)
	} else {
		result, err = dataset.Backfill(ctx, world, job)
	}
	if s.Command == FollowCommand && errors.Is(err, loop.ErrScriptEnded) && (s.End == nil || s.Succeeded()) {
		err = nil // a follower has no end but being stopped
	}
	diverged := func(how error) error {
		return fmt.Errorf("%w at record %d of %s, which mynah %s recorded: %s; use that build and the tape's own nest, or leave out --exact",
			tapes.ErrDiverged, exact.Record(), o.Tape.Name(), s.Build, how.Error())
	}
	_, _, rest := exact.Next()
	switch {
	case ctx.Err() != nil || errors.Is(err, tapes.ErrDamaged):
		return result, err
	case errors.Is(err, loop.ErrDiverged) || errors.Is(err, tapes.ErrDiverged):
		return result, diverged(err)
	case !errors.Is(rest, io.EOF):
		return result, cmp.Or(rest, diverged(cmp.Or(err, errors.New("the replay ended before the recording did"))))
	case errors.Is(err, loop.ErrScriptEnded) && s.Succeeded():
		return result, diverged(errors.New("the recording ended before the replay did"))
	case errors.Is(err, loop.ErrScriptEnded) && s.End == nil:
		return result, stoppedAsRecorded{fmt.Errorf("%w, at record %d: the tape is unfinished", err, exact.Record())}
	case errors.Is(err, loop.ErrScriptEnded):
		return result, stoppedAsRecorded{fmt.Errorf("%w, at record %d, where it ended with: %s", err, exact.Record(), s.End.Error)}
	case err != nil && !s.Succeeded():
		return result, stoppedAsRecorded{err}
	case err != nil || job.DiscardFrom != nil && s.Command != FollowCommand:
		return result, err
	}
	if err := checkClaim(s, dataset); errors.Is(err, ErrDigest) {
		return result, diverged(err)
	} else if err != nil {
		return result, err
	}
	return result, nil
}

// repeatFollow first puts the dataset where the recorded one was: a crash or a rewind
// may have left that further back, and the children may be from a tape that has expired.
func repeatFollow(ctx context.Context, o Options, world env.World, dataset *ingest.Dataset, settings ingest.Settings) (result ingest.Result, err error) {
	if r := settings.Resume; dataset.Resume().Next > r.Next {
		err = dataset.Rewind(ctx, r.Next-1)
	}
	if byContent := o.Settings; err == nil && settings.Resume.Discovered > 0 {
		byContent.Endpoints, byContent.Gateways = Endpoints, Endpoints
		if err = dataset.Discover(ctx, o.world(o.Replayer()), byContent, settings.Resume.Discovered-1); err != nil {
			err = fmt.Errorf("%w: the factories' children are on earlier tapes, so name their folder: %s", ErrNotCovered, err.Error())
		}
	}
	if err == nil {
		err = dataset.Follow(ctx, world, ingest.Watch{Settings: settings, Progress: o.Progress, Status: func(s ingest.Status) {
			result.NewRows, result.To = result.NewRows+s.Rows, max(s.Next, 1)-1
		}})
	}
	result.Summary = dataset.Sealed.Summary()
	return result, err
}
