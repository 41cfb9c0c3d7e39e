package query

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sys/unix"

	"github.com/mynah-indexer/mynah/indexer/disk"
	"github.com/mynah-indexer/mynah/indexer/segment"
)

// checkedFiles remembers which segments have matched their hashes, so that a
// statement need not hash what has not been touched since. DuckDB itself would
// read damaged pages without noticing.
type checkedFiles struct {
	path    string
	stamps  map[string]string // by hash
	changed bool
}

func loadChecked(dir string) *checkedFiles {
	c := &checkedFiles{path: filepath.Join(dir, "checked.json")}
	if data, err := os.ReadFile(c.path); err != nil || json.Unmarshal(data, &c.stamps) != nil || c.stamps == nil {
		c.stamps = map[string]string{}
	}
	return c
}

func (c *checkedFiles) check(d *segment.Dataset, s segment.Segment) error {
	// The time of the last change is one that no program can set or predict.
	var stat unix.Stat_t
	statErr := unix.Stat(d.Path(s), &stat)
	stamp := fmt.Sprint(stat.Ino, stat.Size, stat.Ctim.Nano())
	if statErr == nil && c.stamps[s.Hash] == stamp {
		return nil
	}
	// A second change within one tick of the file system's clock would leave the same time.
	settled := time.Since(time.Unix(stat.Ctim.Unix())) > 100*time.Millisecond
	_, err := d.Bytes(s)
	if err == nil && statErr == nil && settled {
		c.stamps[s.Hash], c.changed = stamp, true
	}
	return err
}

func (c *checkedFiles) save() {
	if !c.changed {
		return
	}
	data, _ := json.Marshal(c.stamps)
	_ = disk.Replace(vfs.Default, c.path, data) // a read-only dataset is hashed every time
	c.changed = false
}
