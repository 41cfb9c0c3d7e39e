package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/indexer/disk"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify/replay"
)

// Folder is where a follower keeps its tapes. Each holds one session, and names the one before it.
type Folder struct {
	Dir string
	// A tape ends soon after it has MaxBytes or is MaxAge old.
	MaxBytes uint64
	MaxAge   time.Duration
	// Keep, if set, is how long after its end a tape is removed.
	Keep time.Duration

	files vfs.FS
	size  atomic.Int64
}

// Size is about the length of the tape that is being written.
func (f *Folder) Size() int64 { return f.size.Load() }

func (f *Folder) open(files vfs.FS) (io.Closer, error) {
	f.files = files
	if info, err := files.Stat(f.Dir); err == nil && !info.IsDir() {
		return nil, fmt.Errorf("%s is %w here: `run` records into a folder", f.Dir, tapes.ErrForeign)
	} else if err := disk.MakeDir(files, f.Dir); err != nil {
		return nil, err
	}
	lock, err := files.Lock(files.PathJoin(f.Dir, "LOCK"))
	if err != nil {
		return nil, fmt.Errorf("%s %w (%w); name another folder", f.Dir, tapes.ErrLocked, err)
	}
	return lock, nil
}

func (f *Folder) unwritable(err error) error {
	return fmt.Errorf("%w in %s: %w", tapes.ErrWrite, f.Dir, err)
}

// next returns the path of the tape to write, and the one before it if there is one.
func (f *Folder) next() (path string, before *tapes.Tape, err error) {
	paths, err := replay.Parts(f.files, f.Dir)
	if err != nil {
		return "", nil, f.unwritable(err)
	}
	for _, last := range slices.Backward(paths) {
		// A power loss must not shorten a tape whose hash the next one holds.
		file, err := f.files.OpenReadWrite(last, vfs.WriteCategoryUnspecified)
		if err == nil {
			err = errors.Join(file.Sync(), file.Close())
		}
		if err != nil {
			return "", nil, f.unwritable(err)
		}
		if before, err = tapes.Join(last, []string{last}, replay.Opener(f.files)); err != nil {
			return "", nil, fmt.Errorf("%w; to go on without it, record into another folder", err)
		} else if len(before.Sessions()) > 0 {
			number, _ := strconv.Atoi(strings.TrimSuffix(f.files.PathBase(last), ".tape")) // Parts has matched it
			return f.files.PathJoin(f.Dir, tapes.PartName(number+1)), before, nil
		}
		_ = before.Close() // it has no whole record, so its name is used again
	}
	return f.files.PathJoin(f.Dir, tapes.PartName(1)), nil, nil
}

// newFile is a tape that starts empty, and so has nothing to cut off.
type newFile struct{ vfs.File }

func (newFile) Truncate(int64) error { return errors.ErrUnsupported }

func (f *Folder) create(path string) (*tapes.Recorder, error) {
	file, err := f.files.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return nil, f.unwritable(err)
	}
	if err := disk.SyncDir(f.files, f.Dir); err != nil {
		return nil, f.unwritable(errors.Join(err, file.Close()))
	}
	return tapes.AppendTo(path, newFile{file}, 0)
}

// expire removes the tapes that are past their time. If that fails they stay, and indexing goes on.
func (f *Folder) expire(ctx context.Context, o Options) {
	if f.Keep == 0 {
		return
	}
	if err := f.replaceExpired(ctx, o); err != nil && ctx.Err() == nil {
		cmp.Or(o.Log, slog.New(slog.DiscardHandler)).Warn("old tapes could not be removed", "because", err)
	}
}

// replaceExpired puts in the place of the last expired tape one that holds only the search for children.
func (f *Folder) replaceExpired(ctx context.Context, o Options) error {
	paths, err := replay.Parts(f.files, f.Dir)
	var kept *tapes.Begin
	var expired []string
	for i := 0; i < len(paths) && err == nil; i++ {
		var begin *tapes.Begin
		if begin, err = tapes.Beginning(paths[i], replay.Opener(f.files)); begin == nil || time.Since(begin.Time) < f.Keep {
			break
		}
		if i == 1 && kept.Replaces != "" { // only the stand-in is before it
			kept = begin
			continue
		}
		kept, expired = begin, paths[:i]
	}
	if err != nil || len(expired) == 0 {
		return err
	}
	last := expired[len(expired)-1]
	if err := f.recordDiscovery(ctx, o, expired, kept, last+".tmp"); err != nil {
		return errors.Join(err, f.files.Remove(last+".tmp"))
	} else if err := f.files.Rename(last+".tmp", last); err != nil {
		return err
	}
	err = disk.SyncDir(f.files, f.Dir)
	for i := 0; i < len(expired)-1 && err == nil; i++ {
		err = f.files.Remove(expired[i])
	}
	return err
}

func (f *Folder) recordDiscovery(ctx context.Context, o Options, expired []string, kept *tapes.Begin, path string) (err error) {
	next, err := replay.ReadRecorded(kept)
	if err != nil {
		return err
	}
	tape, err := tapes.Join(f.Dir, expired, replay.Opener(f.files))
	if err != nil {
		return err
	}
	defer tape.Close()
	o = Options{Nest: o.Nest.WithoutEntities(), Data: "/", FS: vfs.NewMem(), Settings: o.Settings, Transport: tape.Replayer(), Clock: &replay.SkippingClock{}}
	o.Settings.Endpoints, o.Settings.Gateways, o.Settings.StateEndpoints, o.Settings.Prove = replay.Endpoints, replay.Endpoints, nil, false
	if o.Recorder, err = f.create(path); err != nil {
		return err
	}
	defer o.Recorder.Close()
	dataset, err := o.open(ctx)
	if err != nil {
		return err
	}
	defer dataset.Close()
	err = o.begin(tapes.Begin{Command: "retention", FinalOnly: true, Replaces: kept.Previous}, replay.Recorded{Settings: o.Settings})
	if err == nil && next.Resume.Discovered > 0 {
		err = dataset.Discover(ctx, o.world(), o.Settings, next.Resume.Discovered-1)
	}
	return finish(o.Recorder, tapes.End{}, err)
}
