package segment

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/dustin/go-humanize/english"

	"github.com/mynah-indexer/mynah/indexer/disk"
	"github.com/mynah-indexer/mynah/indexer/hot"
)

var segmentPath = regexp.MustCompile(`^[^/]+/\d{10,}-\d{10,}-[0-9a-f]{8}\.parquet$`)

// isSegmentPath reports whether a path, relative to the manifest, is one that a segment could have.
func isSegmentPath(file string) bool {
	return segmentPath.MatchString(file) && filepath.IsLocal(file)
}

// Unlisted returns the paths, relative to the manifest, of the files that it does not list.
func (d *Dataset) Unlisted() ([]string, error) {
	listed := map[string]bool{ManifestName: true}
	for _, segments := range d.Tables {
		for _, s := range segments {
			listed[s.File] = true
		}
	}

	paths, err := listSegmentsFolder(d.files, d.dir)
	return slices.DeleteFunc(paths, func(file string) bool { return listed[file] }), err
}

// listSegmentsFolder returns, sorted, the files and empty folders in segments/ and its subfolders.
func listSegmentsFolder(files vfs.FS, dir string) ([]string, error) {
	root := files.PathJoin(dir, Folder)
	entries, err := files.List(root)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}

	var paths []string
	for _, entry := range entries {
		names, err := files.List(files.PathJoin(root, entry))
		if err != nil || len(names) == 0 {
			paths = append(paths, entry)
		}
		for _, name := range names {
			paths = append(paths, entry+"/"+name)
		}
	}
	slices.Sort(paths)
	return paths, nil
}

// explainNoManifest tells a folder in which nothing has been sealed from a dataset that has lost its manifest.
func explainNoManifest(files vfs.FS, dir string) error {
	paths, err := listSegmentsFolder(files, dir)
	if err != nil {
		return err
	}
	pending, err := readIntent(files, dir)
	if err != nil {
		return err
	}

	leftover := map[string]bool{}
	if pending != nil {
		for _, file := range pending.leftovers("") {
			leftover[file] = true
		}
	}
	orphans := slices.DeleteFunc(paths, func(file string) bool { return leftover[file] || !isSegmentPath(file) })
	if len(orphans) == 0 {
		return &NoDatasetError{Dir: dir}
	}
	return fmt.Errorf("%w: %s is missing, but its folder holds %s, such as %s. %s",
		ErrDamaged, manifestPath(files, dir), english.Plural(len(orphans), "sealed file", ""), orphans[0], manifestRemedy)
}

// clearLeftovers deletes what an interrupted writer left behind, and nothing else.
func (s *Store) clearLeftovers() error {
	return errors.Join(s.resolveIntent(), s.clearStaging(), hot.FinishRemove(s.files, s.dir))
}

// resolveIntent finishes or undoes an interrupted commit, as the manifest on disk decides.
func (s *Store) resolveIntent() error {
	pending, err := readIntent(s.files, s.dir)
	if pending == nil {
		return err
	}
	manifest, err := disk.ReadFile(s.files, manifestPath(s.files, s.dir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}

	// The manifest may have been renamed and not yet synced. It must outlast a
	// power loss before the files of the manifest that it replaced are deleted.
	if err := ignoreMissing(disk.SyncDir(s.files, s.files.PathJoin(s.dir, Folder))); err != nil {
		return err
	}
	if err := disk.AbandonReplace(s.files, manifestPath(s.files, s.dir)); err != nil {
		return err
	}
	return s.endCommit(pending.leftovers(hashManifest(manifest)))
}

// endCommit deletes a commit's leftovers, and then its intent.
func (s *Store) endCommit(leftovers []string) error {
	root := s.files.PathJoin(s.dir, Folder)
	var tables []string
	for _, file := range leftovers {
		// The names come from a manifest, which anyone may have written.
		if !isSegmentPath(file) {
			continue
		}
		if err := ignoreMissing(s.files.Remove(s.files.PathJoin(root, file))); err != nil {
			return err
		}
		tables = append(tables, path.Dir(file))
	}

	// The deletions must be durable while the intent is still there to repeat them.
	slices.Sort(tables)
	for _, table := range slices.Compact(tables) {
		folder := s.files.PathJoin(root, table)
		if err := ignoreMissing(disk.SyncDir(s.files, folder)); err != nil {
			return err
		}
		if err := s.removeIfEmpty(folder); err != nil {
			return err
		}
	}
	if len(tables) > 0 {
		if err := ignoreMissing(disk.SyncDir(s.files, root)); err != nil {
			return err
		}
	}
	return s.files.Remove(s.files.PathJoin(s.dir, intentName))
}

// clearStaging deletes the staged files. The folder may be the user's too, so other files stay.
func (s *Store) clearStaging() error {
	folder := s.files.PathJoin(s.dir, stagingName)
	names, _ := s.files.List(folder) // What cannot be listed holds nothing that was staged.
	for _, name := range names {
		if !strings.HasSuffix(name, stagedSuffix) {
			continue
		}
		if err := s.files.Remove(s.files.PathJoin(folder, name)); err != nil {
			return err
		}
	}
	return s.removeIfEmpty(folder)
}

// removeIfEmpty removes a path only if it is a folder with nothing in it.
func (s *Store) removeIfEmpty(folder string) error {
	if names, err := s.files.List(folder); err == nil && len(names) == 0 {
		return s.files.Remove(folder)
	}
	return nil
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
