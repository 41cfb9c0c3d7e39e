package soak

import (
	"errors"
	"strings"
	"sync"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/mynah-indexer/mynah/indexer/disk"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/tapes"
)

const (
	dataDir     = "/data"
	segmentsDir = dataDir + "/" + segment.Folder
	tapeDir     = "/tapes"
	// tapePath is a backfill's only tape, and a follower's first.
	tapePath = tapeDir + "/00000001.tape"
)

// faultyDisk is one life's file system. Operations are counted by place, so that
// what goes on in the background does not move a trouble.
type faultyDisk struct {
	run      *run
	troubles []trouble
	stop     func()

	mu     sync.Mutex
	counts map[string]int
	// refusals is how many more writes find the disk full.
	refusals int
	// ended is set once the life has crashed or ended. survivor is what a crash has left.
	ended    bool
	survivor *vfs.MemFS
}

var actions = map[errorfs.OpKind]string{
	errorfs.OpCreate:       "write",
	errorfs.OpFileWrite:    "write",
	errorfs.OpFileWriteAt:  "write",
	errorfs.OpRename:       "rename",
	errorfs.OpRemove:       "rename",
	errorfs.OpFileSync:     "sync",
	errorfs.OpFileSyncData: "sync",
	errorfs.OpFileSyncTo:   "sync",
}

// placeOf returns one of diskPlaces, or nothing for an operation that only reads.
func placeOf(op errorfs.Op) string {
	action := actions[op.Kind]
	switch {
	case action == "":
		return ""
	case strings.HasPrefix(op.Path, tapeDir):
		// Tapes are renamed too seldom for that to be a place of its own.
		return "tape-" + strings.Replace(action, "rename", "sync", 1)
	case strings.HasPrefix(op.Path, dataDir+"/hot"):
		return "hot-" + action
	case strings.Contains(op.Path, ".json") || op.Path == dataDir || op.Path == segmentsDir:
		return "manifest-" + action
	}
	return "segment-" + action
}

// inject is called before each operation. An error that it returns becomes the operation's.
func (d *faultyDisk) inject(op errorfs.Op) error {
	place := placeOf(op)
	d.mu.Lock()
	defer d.mu.Unlock()
	if place == "" || d.ended {
		return nil
	}
	d.counts[place]++

	// Now and then a reader looks in the middle of a commit.
	inCommit := place == "segment-rename" || place == "manifest-rename"
	if inCommit && d.counts[place]%5 == int(d.run.plan.seed%5) {
		d.run.readDuringLife(d.troubles)
	}

	for _, t := range d.troubles {
		_, where, _ := t.onDisk()
		if where == place && t.at+1 == d.counts[place] {
			return d.strike(t)
		}
	}

	if d.refusals > 0 && strings.HasSuffix(place, "-write") {
		d.refusals--
		return syscall.ENOSPC
	}
	return nil
}

func (d *faultyDisk) strike(t trouble) error {
	d.run.fire(t.kind, 1)
	failure, _, _ := t.onDisk()

	// A crash of the process loses nothing that was written. A loss of power loses all or half of what was not synced.
	keptPercent := 100
	switch failure {
	case "io-error":
		return syscall.EIO
	case "full-disk":
		d.refusals = t.length
		return syscall.ENOSPC
	case "power-loss":
		keptPercent = 50 * int(t.seed%2)
	}

	d.survivor = d.run.files.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: keptPercent, RNG: newDice(t.seed, 0).Rand})
	d.ended = true
	d.stop()
	return nil
}

// remains ends the troubles, and returns the files as the next life finds them.
func (d *faultyDisk) remains() *vfs.MemFS {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.ended = true

	survivor := d.survivor
	d.survivor = nil
	if survivor == nil {
		return clone(d.run.files)
	}
	return survivor
}

func clone(files *vfs.MemFS) *vfs.MemFS {
	return files.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 100, RNG: newDice(0, 0).Rand})
}

// tapeFile is a backfill's tape on a file system that can shorten a file only by replacing it.
type tapeFile struct {
	vfs.File
	files vfs.FS
}

func (f *tapeFile) Truncate(size int64) error {
	data, err := disk.ReadFile(f.files, tapePath)
	if err != nil {
		return err
	}
	if err := disk.Replace(f.files, tapePath, data[:size]); err != nil {
		return err
	}

	shorter, err := f.files.OpenReadWrite(tapePath, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	replaced := f.File
	f.File = shorter
	return replaced.Close()
}

// appendTape is tapes.Append on a file system in memory.
func appendTape(files vfs.FS) (*tapes.Recorder, error) {
	if err := disk.MakeDir(files, tapeDir); err != nil {
		return nil, err
	}
	file, err := files.OpenReadWrite(tapePath, vfs.WriteCategoryUnspecified)
	if err != nil {
		return nil, err
	}

	info, statErr := file.Stat()
	if err := errors.Join(statErr, disk.SyncDir(files, tapeDir)); err != nil {
		return nil, err
	}
	return tapes.AppendTo(tapePath, &tapeFile{File: file, files: files}, info.Size())
}
