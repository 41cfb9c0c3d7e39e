// Package disk reads and durably writes whole files on a vfs.FS, the file system
// interface that lets tests simulate crashes and full disks.
//
// A file outlasts a power loss only if both its contents and its folder have been
// synced. Each function here says which of the two it does.
package disk

import (
	"bytes"
	"errors"
	"io"
	"io/fs"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// ReadFile returns a file's contents.
func ReadFile(files vfs.FS, path string) ([]byte, error) {
	f, err := files.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()

	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	contents := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
	if _, err := contents.ReadFrom(f); err != nil {
		return nil, err
	}
	return contents.Bytes(), nil
}

// Create writes a new file and syncs its contents, but not its folder.
// The file may scramble the bytes that are passed to it.
func Create(files vfs.FS, path string, write func(io.Writer) error) error {
	f, err := files.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}

	err = write(f)
	if err == nil {
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}

// WriteFile is Create for contents that are at hand.
func WriteFile(files vfs.FS, path string, data []byte) error {
	return Create(files, path, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// Replace durably swaps a file's contents at one stroke: a crash leaves the old or the new.
func Replace(files vfs.FS, path string, data []byte) error {
	temporary := temporaryPath(path)
	err := WriteFile(files, temporary, data)
	if err == nil {
		err = files.Rename(temporary, path)
	}
	if err != nil {
		_ = files.Remove(temporary) // The first error is the one to tell.
		return err
	}
	return SyncDir(files, files.PathDir(path))
}

// AbandonReplace durably removes what a Replace of the path left behind in a crash.
func AbandonReplace(files vfs.FS, path string) error {
	err := files.Remove(temporaryPath(path))
	if err == nil {
		err = SyncDir(files, files.PathDir(path))
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func temporaryPath(path string) string { return path + ".tmp" }

// MakeDir durably creates a folder and any missing parents.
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
