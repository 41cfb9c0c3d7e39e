package hot

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// Folder is where in a dataset the hot store is.
const Folder = "hot"

// removedFolder holds a store while it is being deleted.
const removedFolder = Folder + ".mynah-tmp"

// ErrForeign means that the hot store's folder holds data that is not the dataset's.
var ErrForeign = errors.New("holds data that is not this dataset's")

var (
	// Every Pebble database has files of the first kind, and nothing else has.
	pebbleIndexFile = regexp.MustCompile(`^(MANIFEST-\d+|OPTIONS-\d+|marker\.(manifest|format-version)\..+)$`)
	pebbleDataFile  = regexp.MustCompile(`^(\d+\.(log|sst)|temporary\.\d+\.dbtmp)$`)
)

// checkFolder refuses a folder that has files but no database. Pebble would take
// a file with a name such as 1.log for its own, and delete it.
func checkFolder(files vfs.FS, folder string) error {
	names, err := files.List(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}

	isUsers := func(name string) bool { return !strings.HasPrefix(name, ".") && name != "lost+found" }
	if slices.ContainsFunc(names, isUsers) && !slices.ContainsFunc(names, pebbleIndexFile.MatchString) {
		return fmt.Errorf("%s %w; move it away, or use another data folder", folder, ErrForeign)
	}
	return nil
}

// Remove deletes the hot store in dir, which must be closed and hold nothing of use.
// If its folder holds anything else too, all of it is left as it is.
func Remove(files vfs.FS, dir string) error {
	folder := files.PathJoin(dir, Folder)
	names, err := files.List(folder)
	if err != nil {
		return err
	}
	for _, name := range names {
		if !pebbleIndexFile.MatchString(name) && !pebbleDataFile.MatchString(name) {
			return nil
		}
	}

	// The rename makes this one step, so that no crash leaves half a database.
	if err := FinishRemove(files, dir); err != nil {
		return err
	}
	if err := files.Rename(folder, files.PathJoin(dir, removedFolder)); err != nil {
		return err
	}
	return FinishRemove(files, dir)
}

// FinishRemove deletes what an interrupted Remove has left in dir.
func FinishRemove(files vfs.FS, dir string) error {
	return files.RemoveAll(files.PathJoin(dir, removedFolder))
}
