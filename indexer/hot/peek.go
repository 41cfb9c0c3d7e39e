package hot

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// Peek returns the hot store in dir, or nil if there is none, while another process
// may be writing it. Pebble has no lock for readers, but only appends to a file as
// long as it lives: what was opened while no file came or went is a true past state.
func Peek(ctx context.Context, files vfs.FS, dir string) (*View, error) {
	folder := files.PathJoin(dir, Folder)
	for failures := 0; ctx.Err() == nil; {
		before, err := files.List(folder)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, nil
		}
		view, openErr := openPinned(files, folder, before)
		after, _ := files.List(folder) // if it is gone, the next round finds that
		slices.Sort(before)
		slices.Sort(after)
		switch err = errors.Join(err, openErr); {
		case !slices.Equal(before, after) && view != nil:
			_ = view.Release() // it was only read
		case !slices.Equal(before, after):
		case err == nil || errors.Is(err, pebble.ErrDBDoesNotExist):
			return view, nil
		case failures == 5:
			return nil, fmt.Errorf("reading %s: %w", folder, err)
		default:
			failures++
		}
	}
	return nil, context.Cause(ctx)
}

// pinnedFS holds the tables open, so that they outlast their deletion by the writer.
type pinnedFS struct {
	unlocked
	tables map[string]vfs.File
}

type pinnedFile struct{ vfs.File }

func (pinnedFile) Close() error { return nil }

func (p pinnedFS) Open(name string, options ...vfs.OpenOption) (vfs.File, error) {
	if file := p.tables[name]; file != nil {
		return pinnedFile{file}, nil
	}
	return p.unlocked.Open(name, options...)
}

func (p pinnedFS) close() (err error) {
	for _, file := range p.tables {
		err = errors.Join(err, file.Close())
	}
	return err
}

func openPinned(files vfs.FS, folder string, names []string) (*View, error) {
	pinned := pinnedFS{unlocked{files}, map[string]vfs.File{}}
	for _, name := range names {
		if path := files.PathJoin(folder, name); strings.HasSuffix(name, ".sst") {
			file, err := files.Open(path)
			if err != nil {
				return nil, errors.Join(err, pinned.close())
			}
			pinned.tables[path] = file
		}
	}
	var db *pebble.DB
	b := &breaker{tripped: make(chan struct{})}
	if err := b.guard(func() (err error) {
		db, err = pebble.Open(folder, &pebble.Options{FS: pinned, Logger: b, ReadOnly: true, CacheSize: 1 << 20, MemTableSize: memTableSize})
		return err
	}); err != nil {
		return nil, errors.Join(err, pinned.close())
	}
	return newView(db, func() error { return errors.Join(db.Close(), pinned.close()) })
}
