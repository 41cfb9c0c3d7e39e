package segment

import (
	"encoding/json"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/indexer/disk"
	"github.com/mynah-indexer/mynah/indexer/nest"
)

// ReadStamp returns what the dataset in dir remembers of its nest, for
// nest.LoadFor. A folder with no readable dataset gives the zero stamp: what is
// wrong with it is reported when it is opened.
func ReadStamp(files vfs.FS, dir string) nest.Stamp {
	// A dataset whose rows are all still in the hot store has no manifest yet.
	for _, path := range []string{manifestPath(files, dir), files.PathJoin(dir, claimName)} {
		data, err := disk.ReadFile(files, path)
		if err != nil {
			continue
		}

		var stored claim
		if json.Unmarshal(data, &stored) == nil {
			return nest.Stamp{Identity: stored.Nest, Decoding: max(stored.Decoding, 1)}
		}
	}
	return nest.Stamp{}
}
