package nest

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/userfile"
)

// Files is where a nest's files are read from. Names use forward slashes.
type Files interface {
	Read(name string) ([]byte, error)
	// List returns the names, in order, of a folder's files with the given extension.
	List(folder, extension string) ([]string, error)
	// Path names a file in messages.
	Path(name string) string
}

// Dir is a nest's folder on disk.
type Dir string

func (d Dir) Path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(string(d), filepath.FromSlash(name))
}

func (d Dir) Read(name string) ([]byte, error) { return userfile.Read(d.Path(name)) }

func (d Dir) List(folder, extension string) ([]string, error) {
	entries, err := os.ReadDir(d.Path(folder))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}

	var names []string
	for _, entry := range entries {
		name := path.Join(folder, entry.Name())
		if !entry.IsDir() && listed(name, folder, extension) {
			names = append(names, name)
		}
	}
	return names, err
}

// listed leaves out hidden files, which editors and archivers leave behind.
func listed(name, folder, extension string) bool {
	return path.Dir(name) == folder && strings.EqualFold(path.Ext(name), extension) && !strings.HasPrefix(path.Base(name), ".")
}

// Bundle is a nest held in memory, as a tape carries it.
type Bundle map[string]string

func (b Bundle) Path(name string) string { return "the tape's " + name }

func (b Bundle) Read(name string) ([]byte, error) {
	text, ok := b[name]
	if !ok {
		return nil, fmt.Errorf("%s: %w", b.Path(name), fs.ErrNotExist)
	}
	return []byte(text), nil
}

func (b Bundle) List(folder, extension string) ([]string, error) {
	unlisted := func(name string) bool { return !listed(name, folder, extension) }
	return slices.DeleteFunc(slices.Sorted(maps.Keys(b)), unlisted), nil
}

// ErrExists means that a file of a bundle would have overwritten another.
var ErrExists = errors.New("already exists")

// WriteTo saves the files under dir, overwriting none.
func (b Bundle) WriteTo(dir string) error {
	for name := range b {
		if _, err := os.Stat(Dir(dir).Path(name)); err == nil {
			return &userfile.Error{File: Dir(dir).Path(name), Err: ErrExists}
		}
	}

	for name, text := range b {
		file := Dir(dir).Path(name)
		if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(file, []byte(text), 0o644); err != nil {
			return err
		}
	}
	return nil
}
