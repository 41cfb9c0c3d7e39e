package snapshot

import (
	"context"
	"encoding/json"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/indexer/disk"
	"github.com/mynah-indexer/mynah/indexer/segment"
)

const checkedName = "checked.json"

// Check makes sure that segments are as the manifest says, after fetching them
// if they are elsewhere. DuckDB would read damaged pages without noticing.
func (s *Snapshot) Check(segments ...segment.Segment) error {
	defer s.source.checked.save()

	for _, file := range segments {
		if err := s.checkFile(file); err != nil {
			return err
		}
	}
	return nil
}

func (s *Snapshot) checkFile(file segment.Segment) error {
	source := s.source
	release, err := source.checked.claim(s.ctx, file.Hash)
	if err != nil {
		return err
	}
	defer release()

	now := stampOf(source.files, s.Sealed.Path(file))
	if now.matches(source.checked.stamp(file.Hash)) {
		return nil
	}

	_, err = s.Sealed.Bytes(file)
	if err != nil && source.Mirror != nil {
		return source.Mirror.Fetch(s.ctx, file)
	}
	if err == nil && now.settled {
		source.checked.remember(file.Hash, now.text)
	}
	return err
}

// checkedFiles remembers which segments have matched their hashes, so that a
// read need not hash a file that has not been touched since.
//
// Hashing and fetching happen outside its lock. A reader waits only for another
// that is at work on the same file, and only as long as its context allows.
type checkedFiles struct {
	files vfs.FS
	path  string

	mu sync.Mutex
	// stamps is by the segments' hashes. It is nil until it has been loaded.
	stamps  map[string]string
	unsaved bool
	// busy has a channel for each file that is claimed, which is closed on release.
	busy map[string]chan struct{}

	// saving keeps two readers from writing the same temporary file.
	saving sync.Mutex
}

// claim waits until no other reader is checking a file, and keeps them off it until release is called.
func (c *checkedFiles) claim(ctx context.Context, hash string) (release func(), err error) {
	for {
		released, claimed := c.tryClaim(hash)
		if claimed {
			return func() { c.release(hash) }, nil
		}

		select {
		case <-released:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (c *checkedFiles) tryClaim(hash string) (released <-chan struct{}, claimed bool) {
	c.mu.Lock()
	defer c.mu.Unlock()

	if released := c.busy[hash]; released != nil {
		return released, false
	}
	if c.busy == nil {
		c.busy = map[string]chan struct{}{}
	}
	c.busy[hash] = make(chan struct{})
	return nil, true
}

func (c *checkedFiles) release(hash string) {
	c.mu.Lock()
	defer c.mu.Unlock()

	close(c.busy[hash])
	delete(c.busy, hash)
}

// stamp returns the stamp that a file had when it last matched its hash.
func (c *checkedFiles) stamp(hash string) string {
	c.mu.Lock()
	defer c.mu.Unlock()

	if c.stamps == nil {
		c.stamps = c.load()
	}
	return c.stamps[hash]
}

// load reads the saved stamps. They are only a cache, so a missing or damaged file counts as empty.
func (c *checkedFiles) load() map[string]string {
	var stamps map[string]string
	data, err := disk.ReadFile(c.files, c.path)
	if err == nil {
		err = json.Unmarshal(data, &stamps)
	}
	if err != nil || stamps == nil {
		return map[string]string{}
	}
	return stamps
}

func (c *checkedFiles) remember(hash, stamp string) {
	c.mu.Lock()
	defer c.mu.Unlock()

	c.stamps[hash] = stamp
	c.unsaved = true
}

// save writes the stamps if there are new ones. If another reader is writing
// them, the new ones are left for the next check.
func (c *checkedFiles) save() {
	if !c.saving.TryLock() {
		return
	}
	defer c.saving.Unlock()

	if data := c.takeUnsaved(); data != nil {
		_ = disk.Replace(c.files, c.path, data) // A read-only dataset is hashed once by each process.
	}
}

func (c *checkedFiles) takeUnsaved() []byte {
	c.mu.Lock()
	defer c.mu.Unlock()

	if !c.unsaved {
		return nil
	}
	c.unsaved = false
	data, _ := json.Marshal(c.stamps) // A map of strings always encodes.
	return data
}
