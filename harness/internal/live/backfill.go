package live

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify/recording"
)

// Backfill indexes a range of final blocks, and records that if the options have a recorder.
func Backfill(ctx context.Context, o Options) (result indexer.Result, err error) {
	world := o.World()
	growth, err := o.grow(ctx, world)
	if err != nil {
		return result, err
	}

	result, err = o.backfill(ctx, world)
	if growth == nil {
		return result, err
	}
	if errors.Is(err, errNothingToRecord) {
		// The growth was recorded, which is all that there was to do.
		o.Recorder = nil
		result, err = o.backfill(ctx, o.World())
	}
	result.RPC.Add(*growth)
	return result, err
}

func (o Options) backfill(ctx context.Context, world indexer.World) (result indexer.Result, err error) {
	dataset, err := o.open(ctx, world)
	if err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, dataset.Close()) }()

	job := indexer.Job{Settings: o.Settings, Progress: o.Progress, Part: o.Part}
	job.Resume, err = dataset.Resume(ctx)
	if err != nil {
		return result, err
	}
	if job.Resume.Next > job.Resume.First {
		world.Log.Info("continuing the dataset", "first_block", job.Resume.First, "next_block", job.Resume.Next)
	}

	switch {
	case o.Recorder == nil:
		return dataset.Backfill(ctx, job)
	case o.Part.OnlySearches():
		return o.recordSearch(ctx, dataset, job)
	default:
		return o.recordBackfill(ctx, dataset, job, world.Log)
	}
}

func (o Options) recordSearch(ctx context.Context, dataset *indexer.Dataset, job indexer.Job) (indexer.Result, error) {
	begin := tapes.Begin{Command: "search", FinalOnly: true}
	if err := o.beginSession(begin, recording.Recorded{Settings: job.Settings}); err != nil {
		return indexer.Result{}, err
	}

	result, err := dataset.Backfill(ctx, job)
	return result, endSession(o.Recorder, tapes.End{}, err)
}

func (o Options) recordBackfill(ctx context.Context, dataset *indexer.Dataset, job indexer.Job, log *slog.Logger) (indexer.Result, error) {
	if err := job.Check(); err != nil {
		return indexer.Result{}, err
	}
	earlier, err := o.earlierWork(job)
	if err != nil {
		return indexer.Result{}, err
	}

	resume := &job.Resume
	covered := tapes.Range{From: resume.Next}
	switch {
	case earlier != nil:
		covered = tapes.Range{From: earlier.from, To: dataset.Sealed().SealedThrough}
		resume.Discovered = min(resume.Discovered, earlier.discovered)
	case job.To != nil && *job.To < resume.Next:
		return indexer.Result{}, nothingToRecord(o.Data, resume.Next-1)
	default:
		resume.Discovered = 0
		if resume.Next > resume.First {
			log.Warn("the tape will start where the dataset left off; use a new data folder to record it all", "first_block", resume.Next)
		}
	}

	recorded := recording.Recorded{Settings: job.Settings, Continues: earlier != nil, Borrows: o.Part != nil && len(o.Nest.Factories) > 0}
	if err := o.beginSession(tapes.Begin{Command: recording.BackfillCommand, FinalOnly: true}, recorded); err != nil {
		return indexer.Result{}, err
	}

	job.Planned = func(to uint64) {
		// A run that ends below what the tape already covers takes nothing away from it.
		covered.To = max(covered.To, to)
		if covered.To >= covered.From {
			o.Recorder.SetRange(covered.From, covered.To)
		}
	}
	result, err := dataset.Backfill(ctx, job)

	var end tapes.End
	switch {
	case err != nil:
	case covered.To < covered.From:
		err = nothingToRecord(o.Data, result.SealedThrough)
	default:
		end.Rows, end.Digest, err = dataset.Summarize(covered.From, covered.To)
	}
	return result, endSession(o.Recorder, end, err)
}

var errNothingToRecord = errors.New("there is nothing to record")

func nothingToRecord(data string, through uint64) error {
	return fmt.Errorf("%w: %s already holds the blocks up to %d, so %w; use a new data folder", segment.ErrMismatch, data, through, errNothingToRecord)
}

// work is what earlier backfills of a dataset have left on a tape.
type work struct {
	// from is their first block, and discovered the first that they did not search for children.
	from, discovered uint64
}

// earlierWork returns the work on the recorder's tape that a job continues, or nil.
func (o Options) earlierWork(job indexer.Job) (*work, error) {
	runs, err := recording.Runs(o.Recorder.Tape())
	if err != nil {
		return nil, err
	}

	var earlier work
	continues := false
	resume := job.Resume
	for _, run := range runs {
		s := run.Session
		sameJob := s.Command == recording.BackfillCommand && s.Nest == o.Nest.Identity() &&
			run.Recorded.Prove == job.Prove && run.Recorded.Resume.First == resume.First
		if !sameJob || s.Range == nil || s.Checkpoint == nil {
			continue
		}
		earlier.discovered = max(earlier.discovered, s.Range.To+1)

		// The dataset must have something of that run, and nothing that the run had not made durable.
		hasBegun := resume.Next > s.Range.From || resume.Discovered > 0
		if hasBegun && s.Range.From <= resume.Next && resume.Next <= *s.Checkpoint {
			earlier.from = s.Range.From
			continues = true
		}
	}

	if !continues {
		return nil, nil
	}
	return &earlier, nil
}
