package hot

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/indexer/disk"
)

// breaker turns Pebble's ways of failing into an ordinary error. On a full disk
// Pebble exits, panics or retries for ever, depending on which write failed,
// and cannot be closed afterwards. So its goroutines are parked, and the
// database is abandoned as if by a crash.
type breaker struct {
	once    sync.Once
	tripped chan struct{}
	err     error
}

func (b *breaker) trip(err error) {
	b.once.Do(func() {
		b.err = fmt.Errorf("hot store: %w", err)
		close(b.tripped)
	})
	select {}
}

// fusedFS trips the breaker at the first failed write. Pebble itself would, while it opens,
// free its caches under the compactions that it has started, and those would panic.
type fusedFS struct {
	vfs.FS
	*breaker
}

type fusedFile struct {
	vfs.File
	*breaker
}

func (b *breaker) blow(err error) error {
	if err != nil {
		b.trip(err)
	}
	return nil
}

func (f fusedFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := f.FS.Create(name, category)
	if err == nil && strings.HasPrefix(f.PathBase(name), "MANIFEST-") {
		err = disk.SyncDir(f.FS, f.PathDir(name)) // or a power loss may keep Pebble's marker of the file, but not the file
	}
	return fusedFile{file, f.breaker}, f.blow(err)
}

func (f fusedFS) OpenDir(name string) (vfs.File, error) {
	dir, err := f.FS.OpenDir(name)
	return fusedFile{dir, f.breaker}, f.blow(err)
}

func (f fusedFS) Rename(from, to string) error { return f.blow(f.FS.Rename(from, to)) }

func (f fusedFile) Write(p []byte) (int, error) {
	n, err := f.File.Write(p)
	return n, f.blow(err)
}

func (f fusedFile) Sync() error { return f.blow(f.File.Sync()) }

func (*breaker) Infof(string, ...any)  {}
func (*breaker) Errorf(string, ...any) {}

func (b *breaker) Fatalf(format string, args ...any) {
	if i := slices.IndexFunc(args, func(arg any) bool { _, ok := arg.(error); return ok }); i >= 0 {
		b.trip(args[i].(error))
	}
	b.trip(fmt.Errorf(format, args...))
}

// guard calls into Pebble.
func (b *breaker) guard(use func() error) error {
	select {
	case <-b.tripped:
		return b.err
	default:
	}
	done := make(chan error, 1)
	go func() {
		defer func() {
			if r := recover(); r != nil {
				b.Fatalf("%v", r)
			}
		}()
		done <- use()
	}()
	select {
	case <-b.tripped:
		return b.err
	case err := <-done:
		if err != nil {
			return fmt.Errorf("hot store: %w", err)
		}
		return nil
	}
}

// unlocked leaves locking to the dataset's lock, which an abandoned database does not keep.
type unlocked struct{ vfs.FS }

func (unlocked) Lock(string) (io.Closer, error) { return io.NopCloser(nil), nil }
