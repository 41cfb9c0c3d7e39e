package segment

import (
	"errors"
	"io/fs"
	"regexp"
	"slices"
)

var segmentName = regexp.MustCompile(`^\d{10,}-\d{10,}-[0-9a-f]{8}\.parquet$`)

// Unlisted returns the paths, relative to the manifest, of files that it does not list.
func (d *Dataset) Unlisted() (paths []string, err error) {
	listed := map[string]bool{ManifestName: true}
	for _, segments := range d.Tables {
		for _, s := range segments {
			listed[s.File] = true
		}
	}
	root := d.files.PathJoin(d.dir, Folder)
	entries, err := d.files.List(root)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		inner, err := d.files.List(d.files.PathJoin(root, entry))
		if err != nil || len(inner) == 0 {
			paths = append(paths, entry)
		}
		for _, name := range inner {
			paths = append(paths, entry+"/"+name)
		}
	}
	slices.Sort(paths)
	return slices.DeleteFunc(paths, func(path string) bool { return listed[path] }), err
}

// sweep removes only what this package could have written.
func (s *Store) sweep() error {
	unlisted, err := s.Unlisted()
	for _, name := range unlisted {
		path := s.files.PathJoin(s.dir, Folder, name)
		if _, isTable := s.Tables[name]; isTable || name == ManifestName+".tmp" || segmentName.MatchString(s.files.PathBase(name)) {
			err = errors.Join(err, s.files.Remove(path))
			if left, _ := s.files.List(s.files.PathDir(path)); len(left) == 0 {
				err = errors.Join(err, s.files.Remove(s.files.PathDir(path)))
			}
		}
	}
	return errors.Join(err, s.files.RemoveAll(s.files.PathJoin(s.dir, stagingName)))
}
