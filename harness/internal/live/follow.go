package live

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/rpc"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify/recording"
)

// Follower describes a run that stays at the head. Options.Recorder is not used.
type Follower struct {
	Options

	// The rest are optional.
	Tapes  *Folder
	Status func(indexer.Status)
	// Done is told the traffic and the checks of each session. A session lasts as long as one tape.
	Done func(rpc.Stats, *rpc.Checks)
	// Serve is given the dataset once it is open. It must not read it after stop has returned.
	Serve func(*snapshot.Source) (stop func())
}

var errRotate = errors.New("the tape is full")

// Follow indexes until ctx ends, which is no error.
func Follow(ctx context.Context, f Follower) (err error) {
	if err := f.Settings.Check(); err != nil {
		return err
	}

	// All sessions share one pool of connections.
	world := f.World()
	f.Transport = world.Transport
	if _, err := f.grow(ctx, world); err != nil {
		return err
	}
	dataset, err := f.open(ctx, world)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dataset.Close()) }()

	source, err := dataset.Source()
	if err != nil {
		return err
	}
	if f.Tapes != nil {
		lock, err := f.Tapes.open(world.FS)
		if err != nil {
			return err
		}
		defer lock.Close()
	}
	if f.Serve != nil {
		stop := f.Serve(source)
		defer stop()
	}
	return f.runSessions(ctx, world, dataset)
}

// runSessions starts a new session whenever a tape is full, and after a while if it could not be written.
func (f Follower) runSessions(ctx context.Context, world indexer.World, dataset *indexer.Dataset) error {
	wait := time.Second
	rotated := false

	for {
		err := f.session(ctx, dataset, rotated)
		rotated = errors.Is(err, errRotate)
		unwritable := errors.Is(err, tapes.ErrWrite)

		switch {
		case rotated:
			wait = time.Second
			continue
		case ctx.Err() != nil && (unwritable || errors.Is(err, context.Cause(ctx))):
			return nil
		case !unwritable:
			return err
		}

		world.Log.Error("indexing waits until the tape can be written", "wait", wait, "because", err)
		if f.Status != nil {
			f.Status(indexer.Status{Err: err})
		}
		select {
		case <-ctx.Done():
			return nil
		case <-world.Clock.After(wait, true):
			wait = min(2*wait, time.Minute)
		}
	}
}

// session follows for as long as one tape lasts.
func (f Follower) session(ctx context.Context, dataset *indexer.Dataset, rotated bool) (err error) {
	watch := indexer.Watch{Settings: f.Settings, Status: f.Status, Progress: f.Progress, Done: f.Done}
	watch.HeadHints = f.Heads != nil
	watch.Resume, err = dataset.Resume(ctx)
	if err != nil {
		return err
	}
	if f.Tapes == nil {
		return dataset.Follow(ctx, watch)
	}

	f.Recorder, err = f.beginTape(dataset, &watch.Settings, rotated)
	if err != nil {
		return err
	}
	defer f.Recorder.Close() // Ending the session has synced it.
	f.Tapes.expire(ctx, f.Options)
	return f.record(ctx, dataset, watch)
}

// record follows until the tape is full, and ends the tape's session.
func (f Follower) record(ctx context.Context, dataset *indexer.Dataset, watch indexer.Watch) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	world := f.World()
	started := world.Clock.Now()

	from := watch.Resume.Next
	unfinal := from
	watch.Final = func(next uint64) {
		// A range cannot be empty. If all was taken back, the next final block corrects it.
		unfinal = next
		f.Recorder.SetRange(from, max(next, from+1)-1)
	}
	watch.Pause = func() {
		size := f.Recorder.Size()
		f.Tapes.size.Store(size)

		// A tape that is full before any block is final would be followed by another like it.
		isFull := unfinal > from && uint64(size) >= f.Tapes.MaxBytes
		if isFull || world.Clock.Now().Sub(started) >= f.Tapes.MaxAge {
			cancel(errRotate)
		}
	}

	err := dataset.In(world).Follow(ctx, watch)
	wasStopped := ctx.Err() != nil && errors.Is(err, context.Cause(ctx))
	if !wasStopped {
		return endSession(f.Recorder, tapes.End{}, err)
	}

	var end tapes.End
	var endErr error
	if unfinal > from && dataset.Unfinal() == unfinal {
		end.Rows, end.Digest, endErr = dataset.Summarize(from, unfinal-1)
	}
	return cmp.Or(endSession(f.Recorder, end, endErr), err)
}

// beginTape starts the next tape, and makes the session search again for any children that the tapes before it lack.
func (f Follower) beginTape(dataset *indexer.Dataset, settings *indexer.Settings, rotated bool) (*tapes.Recorder, error) {
	path, previous, err := f.Tapes.next()
	if err != nil {
		return nil, err
	}

	resume := &settings.Resume
	begin := tapes.Begin{Command: recording.FollowCommand}
	recorded := recording.Recorded{Since: resume.Next}
	if previous != nil {
		defer previous.Close()
		begin.Previous = cmp.Or(previous.Sessions()[0].Replaces, previous.Hash())
		recorded.Since, recorded.Continues, err = f.continuesSince(previous.Sessions()[0], *resume)
		if err != nil {
			return nil, err
		}
	}

	var searchedOnTapes uint64
	if recorded.Continues {
		searchedOnTapes = resume.Next
	} else if resume.Next > resume.First {
		f.World().Log.Warn("the tapes will start where the dataset left off", "first_block", resume.Next)
	}
	if !rotated {
		if err := dataset.ForgetChildren(searchedOnTapes); err != nil {
			return nil, err
		}
		resume.Discovered = min(resume.Discovered, searchedOnTapes)
	}

	f.Recorder, err = f.Tapes.create(path)
	if err != nil {
		return nil, err
	}
	recorded.Settings = *settings
	if err := f.beginSession(begin, recorded); err != nil {
		return nil, errors.Join(err, f.Recorder.Close())
	}
	return f.Recorder, nil
}

// continuesSince reports whether a run continues a recorded session, and the first block of the tapes that it then belongs to.
func (f Follower) continuesSince(s *tapes.Session, resume indexer.Resume) (since uint64, continues bool, err error) {
	earlier, err := recording.Read(&s.Begin)
	if err != nil {
		return 0, false, err
	}

	reached := earlier.Resume.Next
	if s.Range != nil {
		reached = s.Range.To + 1
	}
	sameRun := s.Command == recording.FollowCommand && s.Nest == f.Nest.Identity() && earlier.Resume.First == resume.First
	if sameRun && earlier.Since <= resume.Next && resume.Next <= reached {
		return earlier.Since, true, nil
	}
	return resume.Next, false, nil
}
