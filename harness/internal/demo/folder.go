package demo

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/mynah-indexer/mynah/indexer/nest"
)

// marker is a file that shows a folder to be an earlier demo's.
const marker = ".mynah-demo"

// The names of the demo's dataset and tapes in its folder.
const (
	dataName       = "data"
	tapeName       = "demo.tape"
	forgedTapeName = "forged.tape"
)

// OccupiedError means that the demo's folder holds files that are not a demo's.
type OccupiedError struct {
	Dir string
}

func (e *OccupiedError) Error() string { return e.Dir + " holds other files" }

// prepareFolder writes the nest into a new folder, or into that of an earlier
// demo. It removes only what that demo wrote. If the nest there has been edited,
// the folder has become the user's own, and nothing in it is touched.
func prepareFolder(dir string, files nest.Bundle) error {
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

	ours := []string{dataName, tapeName, forgedTapeName}
	for name, text := range files {
		found, err := os.ReadFile(filepath.Join(dir, name))
		if err == nil && string(found) != text {
			return &OccupiedError{Dir: dir}
		}
		ours = append(ours, name)
	}

	for _, name := range ours {
		if err := os.RemoveAll(filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	if err := os.WriteFile(filepath.Join(dir, marker), nil, 0o644); err != nil {
		return err
	}
	return files.WriteTo(dir)
}
