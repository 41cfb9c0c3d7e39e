package recording

import (
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/tapes"
)

// Opener opens tapes on a file system that may be simulated.
func Opener(files vfs.FS) tapes.Opener {
	return func(path string) (tapes.Opened, int64, error) {
		info, err := files.Stat(path)
		if err != nil {
			return nil, 0, err
		}
		file, err := files.Open(path)
		return file, info.Size(), err
	}
}

// Parts returns the paths of the tapes in a folder, in order.
func Parts(files vfs.FS, dir string) ([]string, error) {
	names, err := files.List(dir)
	paths := tapes.Parts(names)
	for i, name := range paths {
		paths[i] = files.PathJoin(dir, name)
	}
	return paths, err
}
