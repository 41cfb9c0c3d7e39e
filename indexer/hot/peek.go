package hot

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// errFilesChanged means that the writer added or removed a file while the store was being opened.
var errFilesChanged = errors.New("the files changed")

// Peek returns the hot store in dir, or nil if there is none, while another process
// may be writing it. The caller releases the view.
//
// Pebble has no lock for readers, but it only appends to a file for as long as that
// lives. So what was opened while no file came or went is a true past state.
func Peek(ctx context.Context, files vfs.FS, dir string) (*View, error) {
	// A half-written record can fail an attempt even though no file came or went.
	const maxFailures = 5
	folder := files.PathJoin(dir, Folder)

	for failures := 0; ctx.Err() == nil; {
		view, err := peekOnce(files, folder)
		switch {
		case errors.Is(err, errFilesChanged):
		case err == nil || errors.Is(err, pebble.ErrDBDoesNotExist):
			return view, nil
		case failures == maxFailures:
			return nil, fmt.Errorf("reading %s: %w", folder, err)
		default:
			failures++
		}
	}
	return nil, context.Cause(ctx)
}

func peekOnce(files vfs.FS, folder string) (*View, error) {
	before, err := files.List(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, pebble.ErrDBDoesNotExist
	}
	if err != nil {
		return nil, err
	}

	view, err := openPinned(files, folder, before)
	after, _ := files.List(folder) // If the folder is gone, the next attempt finds that.
	slices.Sort(before)
	slices.Sort(after)
	if slices.Equal(before, after) {
		return view, err
	}

	if view != nil {
		_ = view.Release() // It was only read.
	}
	return nil, errFilesChanged
}

func openPinned(files vfs.FS, folder string, names []string) (*View, error) {
	pinned, err := pinTables(files, folder, names)
	if err != nil {
		return nil, err
	}

	// An attempt that races with the writer is expected to meet errors. They are
	// not logged, but the last one is part of the error if Peek gives up.
	b := newBreaker(slog.New(slog.DiscardHandler))
	options := &pebble.Options{FS: pinned, Logger: b, ReadOnly: true, CacheSize: 1 << 20, MemTableSize: memTableSize}
	var db *pebble.DB
	err = b.guard(func() (err error) {
		db, err = pebble.Open(folder, options)
		return err
	})
	if err != nil {
		return nil, errors.Join(err, pinned.close())
	}
	return newView(db, func() error { return errors.Join(db.Close(), pinned.close()) })
}

// pinnedFS holds Pebble's tables open, so that they outlast their deletion by the writer.
type pinnedFS struct {
	unlockedFS
	tables map[string]vfs.File
}

func pinTables(files vfs.FS, folder string, names []string) (pinnedFS, error) {
	pinned := pinnedFS{unlockedFS: unlockedFS{files}, tables: map[string]vfs.File{}}
	for _, name := range names {
		if !strings.HasSuffix(name, ".sst") {
			continue
		}
		path := files.PathJoin(folder, name)
		file, err := files.Open(path)
		if err != nil {
			return pinnedFS{}, errors.Join(err, pinned.close())
		}
		pinned.tables[path] = file
	}
	return pinned, nil
}

func (p pinnedFS) Open(name string, options ...vfs.OpenOption) (vfs.File, error) {
	if file := p.tables[name]; file != nil {
		return pinnedFile{file}, nil
	}
	return p.unlockedFS.Open(name, options...)
}

func (p pinnedFS) close() (err error) {
	for _, file := range p.tables {
		err = errors.Join(err, file.Close())
	}
	return err
}

// pinnedFile stays open when Pebble closes it.
type pinnedFile struct{ vfs.File }

func (pinnedFile) Close() error { return nil }
