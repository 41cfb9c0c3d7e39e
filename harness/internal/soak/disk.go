package soak

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/mynah-indexer/mynah/indexer/disk"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify"
)

const dataDir, tapeDir, tapePath = "/data", "/tapes", "/tapes/00000001.tape"

// faultyDisk is one life's file system. Operations are counted by place, so that
// what goes on in the background does not move a trouble.
type faultyDisk struct {
	*run
	life int
	stop func()

	mu     sync.Mutex
	counts map[string]int
	// refusals is how many more writes find the disk full.
	refusals int
	// survivor is what a crash has left.
	survivor *vfs.MemFS
}

func placeOf(op errorfs.Op) string {
	action := map[errorfs.OpKind]string{
		errorfs.OpCreate: "write", errorfs.OpFileWrite: "write", errorfs.OpFileWriteAt: "write", errorfs.OpRename: "rename", errorfs.OpRemove: "rename",
		errorfs.OpFileSync: "sync", errorfs.OpFileSyncData: "sync", errorfs.OpFileSyncTo: "sync",
	}[op.Kind]
	switch {
	case action == "":
		return ""
	case strings.HasPrefix(op.Path, tapeDir):
		return "tape-" + strings.Replace(action, "rename", "sync", 1)
	case strings.HasPrefix(op.Path, dataDir+"/hot"):
		return "hot-" + action
	case strings.Contains(op.Path, ".json") || op.Path == dataDir || op.Path == dataDir+"/"+segment.Folder:
		return "manifest-" + action
	}
	return "segment-" + action
}

func (d *faultyDisk) inject(op errorfs.Op) error {
	place := placeOf(op)
	d.mu.Lock()
	defer d.mu.Unlock()
	if place == "" || d.survivor != nil {
		return nil
	}
	if d.counts[place]++; strings.HasSuffix(place, "-rename") && !strings.HasPrefix(place, "hot") && d.counts[place]%5 == int(d.seed%5) {
		d.read() // in the middle of a commit
	}
	for _, t := range d.troubles {
		failure, at, _ := strings.Cut(t.kind, " at ")
		if t.life != d.life || at != place || t.at+1 != d.counts[place] {
			continue
		}
		switch d.fire(t.kind); failure {
		case "io-error":
			return syscall.EIO
		case "full-disk":
			d.refusals = t.length
			return syscall.ENOSPC
		}
		kept := 50 * int(t.seed%2)
		if failure == "crash" {
			kept = 100
		}
		d.survivor = d.memory.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: kept, RNG: rand.New(rand.NewPCG(t.seed, 0))})
		d.stop()
		return nil
	}
	if d.refusals > 0 && strings.HasSuffix(place, "-write") {
		d.refusals--
		return syscall.ENOSPC
	}
	return nil
}

// remains returns the files as the next life finds them.
func (d *faultyDisk) remains() *vfs.MemFS {
	d.mu.Lock()
	defer d.mu.Unlock()
	left := d.survivor
	if d.survivor = vfs.NewMem(); left == nil { // which also ends the troubles
		return clone(d.memory)
	}
	return left
}

func clone(files *vfs.MemFS) *vfs.MemFS {
	return files.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 100, RNG: rand.New(rand.NewPCG(0, 0))})
}

// tapeFile is a backfill's tape on a file system that can shorten a file only by replacing it.
type tapeFile struct {
	vfs.File
	files vfs.FS
}

func (f *tapeFile) Truncate(size int64) error {
	data, err := disk.ReadFile(f.files, tapePath)
	if err == nil {
		err = disk.Replace(f.files, tapePath, data[:size])
	}
	if err != nil {
		return err
	}
	shorter, err := f.files.OpenReadWrite(tapePath, vfs.WriteCategoryUnspecified)
	if err == nil {
		err, f.File = f.Close(), shorter
	}
	return err
}

func appendTape(files vfs.FS) (*tapes.Recorder, error) {
	if err := disk.MakeDir(files, tapeDir); err != nil {
		return nil, err
	}
	file, err := files.OpenReadWrite(tapePath, vfs.WriteCategoryUnspecified)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err = errors.Join(err, disk.SyncDir(files, tapeDir)); err != nil {
		return nil, err
	}
	return tapes.AppendTo(tapePath, &tapeFile{file, files}, info.Size())
}

// damage flips a bit between two lives. A cache must not matter; anything else must be found, and is then restored.
func (r *run) damage(t trouble) error {
	files, path := clone(r.memory), tapePath
	d, _ := segment.Open(files, dataDir) // with no dataset there is less to damage
	switch {
	case t.kind == "damaged-cache":
		files, path = r.memory, dataDir+"/children.json.gz"
	case t.kind == "damaged-tape":
	case d == nil || d.Rows == 0:
		return nil
	case t.kind == "damaged-manifest":
		path = d.Path(segment.Segment{File: segment.ManifestName})
	default:
		all := slices.Concat(slices.Collect(maps.Values(d.Tables))...)
		path = d.Path(slices.MinFunc(all, func(a, b segment.Segment) int { return strings.Compare(a.Hash, b.Hash) }))
	}
	data, err := disk.ReadFile(files, path)
	size := len(data)
	if t.kind == "damaged-tape" && size > 0 {
		whole, _ := tapes.Read(path, bytes.NewReader(data), int64(size)) // a later check finds one that does not open
		if size = 0; whole != nil && whole.Finished() {
			size = len(data)
		}
	}
	if errors.Is(err, fs.ErrNotExist) || size == 0 {
		return nil
	}
	at := int(t.seed % uint64(size))
	if t.kind == "damaged-manifest" {
		at = bytes.Index(data, []byte(d.Digest)) + at%len(d.Digest)
	}
	data[at] ^= 1
	if err := disk.Replace(files, path, bytes.Clone(data)); err != nil {
		return err
	}
	switch r.fire(t.kind); t.kind {
	case "damaged-cache":
		return nil
	case "damaged-tape":
		if tape, err := tapes.Read(path, bytes.NewReader(data), int64(size)); err != nil || tape.Verify() != nil {
			return nil
		}
	default:
		if report, err := verify.Dataset(files, dataDir); err == nil && report.Status == reports.Fail {
			return nil
		}
	}
	return fmt.Errorf("a flipped bit at byte %d of %s was not found", at, path)
}
