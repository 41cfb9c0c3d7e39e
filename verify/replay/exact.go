package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/loop"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify/recording"
)

var (
	// ErrNoRun is the ErrNotCovered of an exact replay of a tape that has only other kinds of sessions.
	ErrNoRun = fmt.Errorf("%w: it holds no run to repeat", ErrNotCovered)
	// ErrNotEmpty is the segment.ErrMismatch of an exact replay into a dataset that has rows.
	ErrNotEmpty = fmt.Errorf("%w: an exact replay builds a dataset from its start", segment.ErrMismatch)
)

// Exact repeats the recorded run, with its settings, failures and timing, into a
// new dataset. A run that failed fails again. From and Settings are ignored.
func Exact(ctx context.Context, o Options) (result indexer.Result, err error) {
	runs, err := recording.Runs(o.Tape)
	if err != nil {
		return result, err
	}
	if len(runs) == 0 {
		return result, fmt.Errorf("%s: %w", o.Tape.Name(), ErrNoRun)
	}

	for i, run := range runs {
		r := repetition{options: o, run: run, first: runs[0].Recorded.Resume.Next, isFirst: i == 0, isLast: i == len(runs)-1}
		result, err = r.repeat(ctx)

		_, asRecorded := errors.AsType[stoppedAsRecorded](err)
		if err != nil && !asRecorded {
			break
		}
	}
	return result, err
}

// stoppedAsRecorded is the failure of a run that failed, or was cut off, when it was recorded.
type stoppedAsRecorded struct{ error }

func (s stoppedAsRecorded) Unwrap() error { return s.error }

// repetition is the replay of one of the runs that continue each other.
type repetition struct {
	options Options
	run     recording.Run
	// first is the block at which the first of those runs started.
	first           uint64
	isFirst, isLast bool
}

func (r repetition) repeat(ctx context.Context) (result indexer.Result, err error) {
	o, session := r.options, r.run.Session
	script, err := session.Exact()
	if err != nil {
		return result, err
	}
	world := o.world(script)
	world.Script = script
	world.Order = nil

	dataset, err := indexer.Open(ctx, world, indexer.Options{Dir: o.Data, Nest: o.Nest, Origin: segment.Replay, From: &r.first})
	if err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, dataset.Close()) }()
	if err := r.restore(ctx, dataset); err != nil {
		return result, err
	}

	if session.Command == recording.FollowCommand {
		result, err = r.follow(ctx, dataset)
	} else {
		result, err = dataset.Backfill(ctx, indexer.Job{Settings: r.run.Recorded.Settings, Progress: o.Progress, SealsAfter: r.sealsAfter})
	}
	if ctx.Err() != nil || errors.Is(err, tapes.ErrDamaged) {
		return result, err
	}
	if err := r.compareEnd(script, err); err != nil {
		return result, err
	}

	err = checkClaim(session, dataset)
	if errors.Is(err, ErrDigest) {
		return result, r.diverged(script, err)
	}
	return result, err
}

// restore puts the dataset where the recorded one was when the run began. A crash or a rewind may
// have left that further back than the last run had come, and its children may be from a tape that has expired.
func (r repetition) restore(ctx context.Context, dataset *indexer.Dataset) error {
	o, resume := r.options, r.run.Recorded.Resume
	if r.isFirst && dataset.Unfinal() != resume.Next {
		return fmt.Errorf("%w, and %s holds rows already", ErrNotEmpty, o.Data)
	}

	if dataset.Unfinal() > resume.Next {
		if err := dataset.Rewind(ctx, resume.Next-1); err != nil {
			return err
		}
	}
	if resume.Discovered == 0 {
		return nil
	}

	byContent := dataset.In(o.world(o.Replayer()))
	if err := byContent.Discover(ctx, o.Settings.ForTape(), resume.Discovered-1); err != nil {
		return fmt.Errorf("%w: the factories' children are on earlier tapes, so name their folder: %s", ErrNotCovered, err.Error())
	}
	return nil
}

// sealsAfter keeps all that the recorded run may have kept. Where it kept less, the next run's restore drops the rest.
func (r repetition) sealsAfter(err error) bool {
	return !r.isLast || errors.Is(err, loop.ErrScriptEnded)
}

func (r repetition) follow(ctx context.Context, dataset *indexer.Dataset) (indexer.Result, error) {
	var result indexer.Result
	err := dataset.Follow(ctx, indexer.Watch{
		Settings: r.run.Recorded.Settings,
		Progress: r.options.Progress,
		Status: func(s indexer.Status) {
			result.NewRows += s.Rows
			result.To = max(s.Next, 1) - 1
		},
	})
	result.Summary = dataset.Sealed().Summary()

	// A follower has no end but being stopped.
	session := r.run.Session
	if errors.Is(err, loop.ErrScriptEnded) && (session.End == nil || session.Succeeded()) {
		return result, nil
	}
	return result, err
}

// compareEnd holds the way in which the replay ended against the recording's. It is nil if both succeeded.
func (r repetition) compareEnd(script *tapes.Exact, err error) error {
	session := r.run.Session
	_, _, scriptErr := script.Next()
	scriptEnded := errors.Is(err, loop.ErrScriptEnded)

	switch {
	case errors.Is(err, loop.ErrDiverged) || errors.Is(err, tapes.ErrDiverged):
		return r.diverged(script, err)
	case scriptErr == nil:
		return r.diverged(script, cmp.Or(err, errors.New("the replay ended before the recording did")))
	case !errors.Is(scriptErr, io.EOF):
		return scriptErr
	case scriptEnded && session.Succeeded():
		return r.diverged(script, errors.New("the recording ended before the replay did"))
	case scriptEnded && session.End == nil:
		return stoppedAsRecorded{fmt.Errorf("%w, at record %d: the tape is unfinished", err, script.Record())}
	case scriptEnded:
		return stoppedAsRecorded{fmt.Errorf("%w, at record %d, where it ended with: %s", err, script.Record(), session.End.Error)}
	case err != nil && !session.Succeeded():
		return stoppedAsRecorded{err}
	default:
		return err
	}
}

func (r repetition) diverged(script *tapes.Exact, how error) error {
	return fmt.Errorf("%w at record %d of %s, which mynah %s recorded: %s; use that build and the tape's own nest",
		tapes.ErrDiverged, script.Record(), r.options.Tape.Name(), r.run.Session.Build, how.Error())
}
