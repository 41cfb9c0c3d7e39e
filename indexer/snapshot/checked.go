package snapshot

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"syscall"
	"time"

	"github.com/mynah-indexer/mynah/indexer/disk"
	"github.com/mynah-indexer/mynah/indexer/segment"
)

// checkedName remembers which segments have matched their hashes, so that a read need
// not hash what has not been touched since. DuckDB would read damaged pages without noticing.
const checkedName = "checked.json"

// stamp is the same only while a file stays as it is. It is empty where that cannot be told.
// The time of the last change is one that no program can set or predict.
func stamp(info fs.FileInfo, err error) (text string, settled bool) {
	if err != nil {
		return "", false
	}
	stat, isReal := info.Sys().(*syscall.Stat_t)
	if !isReal {
		return "", false
	}
	// A second change within one tick of the file system's clock would leave the same time.
	return fmt.Sprint(stat.Ino, stat.Size, stat.Ctim.Nano()), time.Since(time.Unix(stat.Ctim.Unix())) > 100*time.Millisecond
}

// Check makes sure that segments are as the manifest says, after fetching them if they are elsewhere.
func (s *Snapshot) Check(segments ...segment.Segment) error {
	source := s.source
	source.checking.Lock()
	defer source.checking.Unlock()
	path, changed := source.files.PathJoin(source.dir, checkedName), false
	if source.stamps == nil {
		if data, err := disk.ReadFile(source.files, path); err != nil || json.Unmarshal(data, &source.stamps) != nil || source.stamps == nil {
			source.stamps = map[string]string{}
		}
	}
	for _, file := range segments {
		now, settled := stamp(source.files.Stat(s.Sealed.Path(file)))
		if now != "" && source.stamps[file.Hash] == now {
			continue
		}
		_, err := s.Sealed.Bytes(file)
		if err != nil && source.Mirror != nil {
			err, settled = source.Mirror.Fetch(s.ctx, file), false
		}
		if err != nil {
			return err
		} else if settled {
			source.stamps[file.Hash], changed = now, true
		}
	}
	if changed {
		data, _ := json.Marshal(source.stamps)
		_ = disk.Replace(source.files, path, data) // a read-only dataset is hashed every time
	}
	return nil
}
