package segment

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io/fs"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/indexer/disk"
)

// intentName is the file, in the dataset's folder, that exists while a commit is under way.
const intentName = "mynah-commit.json"

// intent says what a commit is about to do, so that its leftovers can be told from other files.
type intent struct {
	// Before and After are hashes of the manifest. An empty one stands for no manifest.
	Before string `json:"before"`
	After  string `json:"after"`
	// Adds and Drops are paths relative to the manifest.
	Adds  []string `json:"adds"`
	Drops []string `json:"drops"`
}

// leftovers returns the files that the commit has no more use for, given the manifest that stands.
func (in intent) leftovers(manifestHash string) []string {
	switch manifestHash {
	case in.After:
		return in.Drops
	case in.Before:
		return in.Adds
	}
	return nil
}

// readIntent returns the intent of an unfinished commit, or nil if there is none.
func readIntent(files vfs.FS, dir string) (*intent, error) {
	data, err := disk.ReadFile(files, files.PathJoin(dir, intentName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}

	var in intent
	if json.Unmarshal(data, &in) != nil {
		// The crash came while the intent was being written, before any file was moved.
		in = intent{}
	}
	return &in, nil
}

func (s *Store) writeIntent(in intent) error {
	if err := disk.WriteFile(s.files, s.files.PathJoin(s.dir, intentName), encodeJSON(in)); err != nil {
		return err
	}
	return disk.SyncDir(s.files, s.dir)
}

// hashManifest returns the hash by which an intent names a manifest's file. No file has no hash.
func hashManifest(data []byte) string {
	if data == nil {
		return ""
	}
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
