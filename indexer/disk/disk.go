// Package disk reads and durably writes whole files on a vfs.FS, the file
// system interface that lets tests simulate crashes and full disks.
package disk

import (
	"errors"
	"io"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// ReadFile returns a file's contents.
func ReadFile(files vfs.FS, path string) ([]byte, error) {
	f, err := files.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(f)
}

// Create writes a new file and syncs it. The file may scramble what is passed to it.
func Create(files vfs.FS, path string, write func(io.Writer) error) error {
	f, err := files.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	if err = write(f); err == nil {
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}

// Replace swaps a file's contents at one stroke: a crash leaves the old or the new.
func Replace(files vfs.FS, path string, data []byte) error {
	temporary := path + ".tmp"
	err := Create(files, temporary, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
	if err == nil {
		err = files.Rename(temporary, path)
	}
	if err != nil {
		_ = files.Remove(temporary) // the first error is the one to tell
		return err
	}
	return SyncDir(files, files.PathDir(path))
}

// MakeDir creates a folder and any missing parents, durably.
func MakeDir(files vfs.FS, path string) error {
	if _, err := files.Stat(path); err == nil {
		return nil
	}
	parent := files.PathDir(path)
	if parent != path {
		if err := MakeDir(files, parent); err != nil {
			return err
		}
	}
	if err := files.MkdirAll(path, 0o755); err != nil {
		return err
	}
	return SyncDir(files, parent)
}

// SyncDir makes the creation, renaming and removal of a folder's files durable.
func SyncDir(files vfs.FS, path string) error {
	dir, err := files.OpenDir(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
