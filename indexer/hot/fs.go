package hot

import (
	"io"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/indexer/disk"
)

// unlockedFS takes no lock. The dataset's own lock keeps other writers out, and
// Pebble's would stay held by a database that the breaker has abandoned.
type unlockedFS struct{ vfs.FS }

func (unlockedFS) Lock(string) (io.Closer, error) { return io.NopCloser(nil), nil }

// trippingFS trips the breaker at the first failed write, before Pebble sees it.
// If it saw one while opening, Pebble would free its caches under the compactions
// that it has started, and those would panic.
type trippingFS struct {
	vfs.FS
	breaker *breaker
}

func (t trippingFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := t.FS.Create(name, category)
	t.breaker.tripOn(err)

	// Otherwise a power loss could keep Pebble's marker of this file, but not the file.
	if strings.HasPrefix(t.PathBase(name), "MANIFEST-") {
		t.breaker.tripOn(disk.SyncDir(t.FS, t.PathDir(name)))
	}
	return trippingFile{File: file, breaker: t.breaker}, nil
}

func (t trippingFS) OpenDir(name string) (vfs.File, error) {
	dir, err := t.FS.OpenDir(name)
	t.breaker.tripOn(err)
	return trippingFile{File: dir, breaker: t.breaker}, nil
}

func (t trippingFS) Rename(from, to string) error {
	t.breaker.tripOn(t.FS.Rename(from, to))
	return nil
}

type trippingFile struct {
	vfs.File
	breaker *breaker
}

func (t trippingFile) Write(p []byte) (int, error) {
	n, err := t.File.Write(p)
	t.breaker.tripOn(err)
	return n, nil
}

func (t trippingFile) Sync() error {
	t.breaker.tripOn(t.File.Sync())
	return nil
}
