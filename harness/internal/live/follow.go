package live

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/mynah-indexer/mynah/indexer/ingest"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify/replay"
)

// Follower describes a run that stays at the head. Options.Recorder is not used.
type Follower struct {
	Options
	// The rest are optional.
	Tapes  *Folder
	Status func(ingest.Status)
	// Serve is given the dataset once it is open. It must not be read after stop has returned.
	Serve func(*snapshot.Source) (stop func())
}

var errRotate = errors.New("the tape is full")

// Follow indexes until ctx ends, which is no error.
func Follow(ctx context.Context, f Follower) (err error) {
	if err := f.Settings.Check(); err != nil {
		return err
	}
	dataset, err := f.open(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dataset.Close()) }()
	if err := dataset.OpenHot(); err != nil {
		return err
	}
	if f.Tapes != nil {
		unlock, err := f.Tapes.open(f.world().FS)
		if err != nil {
			return err
		}
		defer unlock.Close()
	}
	if f.Serve != nil {
		defer f.Serve(dataset.Source)()
	}
	world := f.world()
	for wait, rotated := time.Second, false; ; {
		switch err = f.session(ctx, dataset, rotated); {
		case errors.Is(err, errRotate):
			wait, rotated = time.Second, true
			continue
		case ctx.Err() != nil && (errors.Is(err, context.Cause(ctx)) || errors.Is(err, tapes.ErrWrite)):
			return nil
		case !errors.Is(err, tapes.ErrWrite):
			return err
		}
		if world.Log.Error("indexing waits until the tape can be written", "wait", wait, "because", err); f.Status != nil {
			f.Status(ingest.Status{Err: err})
		}
		select {
		case <-ctx.Done():
			return nil
		case <-world.Clock.After(wait, true):
			wait, rotated = min(2*wait, time.Minute), false
		}
	}
}

// session follows for as long as one tape lasts.
func (f Follower) session(ctx context.Context, dataset *ingest.Dataset, rotated bool) (err error) {
	watch := ingest.Watch{Settings: f.Settings, Status: f.Status, Progress: f.Progress}
	if watch.Resume, err = dataset.ResumeLive(ctx); err != nil {
		return err
	} else if f.Tapes == nil {
		return dataset.Follow(ctx, f.world(), watch)
	}
	if f.Recorder, err = f.beginTape(dataset, &watch.Settings, rotated); err != nil {
		return err
	}
	defer f.Recorder.Close() // End has synced it
	f.Tapes.expire(ctx, f.Options)

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	world, from := f.world(), watch.Resume.Next
	started := world.Clock.Now()
	var last *uint64
	watch.Final = func(block uint64) { last = &block; f.Recorder.SetRange(from, block) }
	watch.Pause = func() {
		// A tape that is full before any block is final would be followed by another like it.
		if f.Tapes.size.Store(f.Recorder.Size()); last != nil && uint64(f.Recorder.Size()) >= f.Tapes.MaxBytes || world.Clock.Now().Sub(started) >= f.Tapes.MaxAge {
			cancel(errRotate)
		}
	}
	err = dataset.Follow(ctx, world, watch)
	if ctx.Err() == nil || !errors.Is(err, context.Cause(ctx)) {
		return finish(f.Recorder, tapes.End{}, err)
	}
	var end tapes.End
	var endErr error
	if last != nil {
		end.Rows, end.Digest, endErr = dataset.Summarize(from, *last)
	}
	return cmp.Or(finish(f.Recorder, end, endErr), err)
}

// beginTape starts the next tape. The tapes must be enough by themselves, so the run relies only on work that is on them.
func (f Follower) beginTape(dataset *ingest.Dataset, settings *ingest.Settings, rotated bool) (*tapes.Recorder, error) {
	path, before, err := f.Tapes.next()
	if err != nil {
		return nil, err
	}
	resume, begin := &settings.Resume, tapes.Begin{Command: replay.FollowCommand}
	recorded, trusted := replay.Recorded{Since: resume.Next}, uint64(0)
	if before != nil {
		defer before.Close()
		s := before.Sessions()[0]
		earlier, err := replay.ReadRecorded(&s.Begin)
		if err != nil {
			return nil, err
		}
		reached := earlier.Resume.Next
		if begin.Previous = cmp.Or(s.Replaces, before.Hash()); s.Range != nil {
			reached = s.Range.To + 1
		}
		if s.Command == begin.Command && s.Nest == f.Nest.Identity() && earlier.Resume.First == resume.First && earlier.Since <= resume.Next && resume.Next <= reached {
			recorded.Continues, recorded.Since, trusted = true, earlier.Since, resume.Next
		}
	}
	if !recorded.Continues && resume.Next > resume.First {
		f.world().Log.Warn("the tapes will start where the dataset left off", "first_block", resume.Next)
	}
	if !rotated {
		if err := dataset.ForgetChildren(trusted); err != nil {
			return nil, err
		}
		resume.Discovered = min(resume.Discovered, trusted)
	}
	if f.Recorder, err = f.Tapes.create(path); err != nil {
		return nil, err
	}
	recorded.Settings = *settings
	if err := f.begin(begin, recorded); err != nil {
		return nil, errors.Join(err, f.Recorder.Close())
	}
	return f.Recorder, nil
}
