package segment

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/indexer/disk"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

const (
	// Folder is where in a dataset the segments are.
	Folder = "segments"
	// ManifestName is the manifest's file in that folder.
	ManifestName = "manifest.json"
)

func manifestPath(files vfs.FS, dir string) string {
	return files.PathJoin(dir, Folder, ManifestName)
}

// ReadManifest reads the manifest of the dataset in dir. Without one, the error
// is ErrDamaged if the folder holds sealed files, and ErrNoDataset if it does not.
func ReadManifest(files vfs.FS, dir string) (*Manifest, error) {
	m, _, err := readManifest(files, dir)
	return m, err
}

func readManifest(files vfs.FS, dir string) (m *Manifest, text []byte, err error) {
	path := manifestPath(files, dir)

	// A writer's first commit can end between our look at the manifest and our
	// look at the files. So a manifest counts as lost only if it is so twice.
	for range 2 {
		text, err = disk.ReadFile(files, path)
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
		err = explainNoManifest(files, dir)
		if !errors.Is(err, ErrDamaged) {
			break
		}
	}
	if err != nil {
		return nil, nil, err
	}

	m, err = ParseManifest(text, path)
	return m, text, err
}

// ParseManifest reads the contents of a manifest's file. Errors name it by path.
func ParseManifest(data []byte, path string) (*Manifest, error) {
	m := &Manifest{}
	err := json.Unmarshal(data, m)

	// A later format may well fail to parse, and is not damaged for that.
	if m.Format > Format {
		return nil, fmt.Errorf("%w: %s has format %d, and this mynah knows formats up to %d; upgrade mynah", ErrMismatch, path, m.Format, Format)
	}
	if err == nil {
		err = m.checkShape()
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %s: %w. %s", ErrDamaged, path, err, manifestRemedy)
	}
	return m, nil
}

// checkShape makes sure that a manifest is safe to work with, whoever wrote it.
func (m *Manifest) checkShape() error {
	if m.Format < 1 || len(m.Cuts) == 0 || len(m.Tables) != len(m.Columns) {
		return errors.New("it is not a mynah manifest")
	}

	for table, segments := range m.Tables {
		fields := m.Columns[table]
		if len(fields) == 0 || fields[0] != (rows.Field{Name: "block_number", Type: rows.Uint}) {
			return fmt.Errorf("table %q has no columns", table)
		}
		for _, s := range segments {
			if !filepath.IsLocal(s.File) {
				return fmt.Errorf("the file %q lies outside the dataset", s.File)
			}
		}
	}
	return nil
}

// Encode returns the contents of the manifest's file.
func (m *Manifest) Encode() []byte { return encodeJSON(m) }

func encodeJSON(value any) []byte {
	data, _ := json.MarshalIndent(value, "", " ") // This package's types hold only plain values.
	return append(data, '\n')
}
