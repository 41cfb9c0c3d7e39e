package demo

import (
	"os"
	"path/filepath"
	"slices"
)

// marker is a file that shows a folder to be an earlier demo's.
const marker = ".mynah-demo"

// OccupiedError means that the demo's folder holds files that are not a demo's.
type OccupiedError struct {
	Dir string
}

func (e *OccupiedError) Error() string { return e.Dir + " holds other files" }

// prepareFolder creates the demo's folder, or clears an earlier demo out of it.
func prepareFolder(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}

	marked := slices.ContainsFunc(entries, func(e os.DirEntry) bool { return e.Name() == marker })
	if len(entries) > 0 && !marked {
		return &OccupiedError{Dir: dir}
	}

	for _, entry := range entries {
		if err := os.RemoveAll(filepath.Join(dir, entry.Name())); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(dir, marker), nil, 0o644)
}
