package live

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/indexer/disk"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify/recording"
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

// open makes the folder if need be, and locks it.
func (f *Folder) open(files vfs.FS) (io.Closer, error) {
	f.files = files
	info, err := files.Stat(f.Dir)
	if err == nil && !info.IsDir() {
		return nil, fmt.Errorf("%s is %w here: `run` records into a folder", f.Dir, tapes.ErrForeign)
	}
	if err := disk.MakeDir(files, f.Dir); err != nil {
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
func (f *Folder) next() (path string, previous *tapes.Tape, err error) {
	paths, err := recording.Parts(f.files, f.Dir)
	if err != nil {
		return "", nil, f.unwritable(err)
	}

	for _, last := range slices.Backward(paths) {
		// A power loss must not shorten a tape whose hash the next one holds.
		if err := f.sync(last); err != nil {
			return "", nil, f.unwritable(err)
		}
		previous, err = tapes.Join(last, []string{last}, recording.Opener(f.files))
		if err != nil {
			return "", nil, fmt.Errorf("%w; to go on without it, record into another folder", err)
		}

		if len(previous.Sessions()) > 0 {
			number, _ := strconv.Atoi(strings.TrimSuffix(f.files.PathBase(last), ".tape")) // Parts has matched the name.
			return f.files.PathJoin(f.Dir, tapes.PartName(number+1)), previous, nil
		}
		_ = previous.Close() // It has no whole record, so its name is used again.
	}
	return f.files.PathJoin(f.Dir, tapes.PartName(1)), nil, nil
}

func (f *Folder) sync(path string) error {
	file, err := f.files.OpenReadWrite(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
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
