package replay

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/mynah-indexer/mynah/indexer/ingest"
	"github.com/mynah-indexer/mynah/indexer/loop"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/tapes"
)

// BackfillCommand names the sessions that a backfill records.
const BackfillCommand = "backfill"

// Recorded is what a backfill keeps on the tape in order to be repeated.
type Recorded struct {
	ingest.Settings
	// Continues says that the run took up the work of the backfill before it on the tape.
	Continues bool `json:"continues,omitempty"`
}

// Run is a recorded backfill.
type Run struct {
	*tapes.Session
	Recorded Recorded
}

// Runs returns the tape's last backfill, after the ones whose work it continues.
func Runs(tape *tapes.Tape) (runs []Run, err error) {
	for _, s := range slices.Backward(tape.Sessions()) {
		// One that failed before settling on a range did nothing to continue.
		if s.Command != BackfillCommand || s.Range == nil && len(runs) > 0 {
			continue
		}
		run := Run{Session: s}
		if err := json.Unmarshal(s.Settings, &run.Recorded); err != nil {
			return nil, fmt.Errorf("%s is %w: its settings cannot be read: %w", tape.Name(), tapes.ErrForeign, err)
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
		return result, fmt.Errorf("%w: %s holds no backfill to repeat; leave out --exact", ErrNotCovered, o.Tape.Name())
	}
	first := runs[0].Recorded.Resume.Next
	for i, run := range runs {
		job := ingest.Job{Settings: run.Recorded.Settings, Progress: o.Progress}
		job.Resume.First = first
		if i+1 < len(runs) {
			job.DiscardFrom = &runs[i+1].Recorded.Resume.Next // what it fetched beyond was lost in a crash
		}
		result, err = repeat(ctx, o, run.Session, job, i == 0)
		if _, stopped := errors.AsType[stoppedAsRecorded](err); err != nil && !stopped {
			break
		}
	}
	return result, err
}

// stoppedAsRecorded is the failure of a run that failed, or was cut off, when it was recorded.
type stoppedAsRecorded struct{ error }

func (s stoppedAsRecorded) Unwrap() error { return s.error }

func repeat(ctx context.Context, o Options, s *tapes.Session, job ingest.Job, fresh bool) (result ingest.Result, err error) {
	exact, err := s.Exact()
	if err != nil {
		return result, err
	}
	world := o.world(exact)
	world.Script = exact
	dataset, err := ingest.Open(world.FS, o.Data, segment.Spec{Nest: o.Nest, Origin: origin, From: &job.Resume.First})
	if err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, dataset.Close()) }()
	if fresh && dataset.Resume().Next != job.Resume.Next {
		return result, fmt.Errorf("%w: --exact builds a dataset from its start, and %s holds rows already; use another --data folder", segment.ErrMismatch, o.Data)
	}
	result, err = dataset.Backfill(ctx, world, job)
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
	case err != nil || job.DiscardFrom != nil:
		return result, err
	}
	if err := checkClaim(s, &dataset.Sealed.Dataset); errors.Is(err, ErrDigest) {
		return result, diverged(err)
	} else if err != nil {
		return result, err
	}
	return result, nil
}
