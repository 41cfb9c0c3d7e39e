package live

import (
	"context"
	"errors"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/indexer/disk"
	"github.com/mynah-indexer/mynah/indexer/env"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify/recording"
)

// expire removes the tapes that are past their time. If that fails they stay, and indexing goes on.
func (f *Folder) expire(ctx context.Context, o Options) {
	if f.Keep == 0 {
		return
	}

	err := f.replaceExpired(ctx, o)
	if err != nil && ctx.Err() == nil {
		o.World().Log.Warn("old tapes could not be removed", "because", err)
	}
}

// expired returns the tapes that ended longer than Keep ago, and the beginning of the tape after them.
func (f *Folder) expired() (paths []string, next *tapes.Begin, err error) {
	all, err := recording.Parts(f.files, f.Dir)
	if err != nil {
		return nil, nil, err
	}

	// A tape ends when the next one begins.
	for i, path := range all {
		begin, err := tapes.Beginning(path, recording.Opener(f.files))
		if err != nil {
			return nil, nil, err
		}
		if begin == nil || time.Since(begin.Time) < f.Keep {
			break
		}

		// A stand-in alone is not worth replacing by another.
		afterStandIn := i == 1 && next.Replaces != ""
		if !afterStandIn {
			paths = all[:i]
		}
		next = begin
	}
	return paths, next, nil
}

// replaceExpired puts a stand-in in the place of the expired tapes. It holds only the search for children.
func (f *Folder) replaceExpired(ctx context.Context, o Options) error {
	expired, next, err := f.expired()
	if err != nil || len(expired) == 0 {
		return err
	}

	last := expired[len(expired)-1]
	standIn := last + ".tmp"
	if err := f.recordStandIn(ctx, o, expired, next, standIn); err != nil {
		return errors.Join(err, f.files.Remove(standIn))
	}
	if err := f.files.Rename(standIn, last); err != nil {
		return err
	}
	if err := disk.SyncDir(f.files, f.Dir); err != nil {
		return err
	}

	for _, path := range expired[:len(expired)-1] {
		if err := f.files.Remove(path); err != nil {
			return err
		}
	}
	return nil
}

// recordStandIn repeats the search for children on the expired tapes, and records that at a path.
func (f *Folder) recordStandIn(ctx context.Context, run Options, expired []string, next *tapes.Begin, path string) error {
	kept, err := recording.Read(next)
	if err != nil {
		return err
	}
	tape, err := tapes.Join(f.Dir, expired, recording.Opener(f.files))
	if err != nil {
		return err
	}
	defer tape.Close()

	o := Options{
		Nest:      run.Nest.WithoutEntities(),
		Data:      "/",
		FS:        vfs.NewMem(),
		Settings:  run.Settings.ForTape(),
		Transport: tape.Replayer(),
		Clock:     &env.SkippingClock{},
	}
	o.Settings.Prove = false
	o.Recorder, err = f.create(path)
	if err != nil {
		return err
	}
	defer o.Recorder.Close()

	dataset, err := o.open(ctx, o.World())
	if err != nil {
		return err
	}
	defer dataset.Close()

	begin := tapes.Begin{Command: "retention", FinalOnly: true, Replaces: next.Previous}
	err = o.beginSession(begin, recording.Recorded{Settings: o.Settings})
	if err == nil && kept.Resume.Discovered > 0 {
		err = dataset.Discover(ctx, o.Settings, kept.Resume.Discovered-1)
	}
	return endSession(o.Recorder, tapes.End{}, err)
}
