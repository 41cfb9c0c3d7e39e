package query

import (
	"slices"
	"sync"

	"github.com/mynah-indexer/mynah/indexer/query/duck"
)

const (
	cacheBytes   = 32 << 20
	cacheEntries = 256
	// cellOverhead is about the memory that a value takes besides its text.
	cellOverhead = 48
)

// cache keeps the latest answers. A key names the statement and the exact rows
// under it, so an entry can only fall out of use, never go stale.
type cache struct {
	mu sync.Mutex
	// entries has the most recently used last.
	entries []cacheEntry
	bytes   int
}

type cacheEntry struct {
	key   string
	rows  [][]duck.Value
	bytes int
}

func (c *cache) get(key string) ([][]duck.Value, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()

	i := slices.IndexFunc(c.entries, func(e cacheEntry) bool { return e.key == key })
	if i < 0 {
		return nil, false
	}

	entry := c.entries[i]
	c.entries = append(slices.Delete(c.entries, i, i+1), entry)
	return entry.rows, true
}

func (c *cache) put(key string, rows [][]duck.Value) {
	entry := cacheEntry{key: key, rows: rows, bytes: len(key) + sizeOf(rows)}
	if entry.bytes > cacheBytes/4 {
		return
	}

	c.mu.Lock()
	defer c.mu.Unlock()

	c.entries = append(c.entries, entry)
	c.bytes += entry.bytes
	for c.bytes > cacheBytes || len(c.entries) > cacheEntries {
		c.bytes -= c.entries[0].bytes
		c.entries = slices.Delete(c.entries, 0, 1)
	}
}

func sizeOf(rows [][]duck.Value) int {
	bytes := 0
	for _, row := range rows {
		for _, v := range row {
			bytes += len(v.Text) + cellOverhead
		}
	}
	return bytes
}
