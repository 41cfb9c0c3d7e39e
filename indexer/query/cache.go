package query

import (
	"slices"
	"sync"
)

const (
	cacheBytes   = 32 << 20
	cacheEntries = 256
)

// cache keeps the latest answers. A key names the statement and the exact rows
// under it, so an entry can only fall out of use, never go stale.
type cache struct {
	mu      sync.Mutex
	entries []cacheEntry // most recent last
	bytes   int
}

type cacheEntry struct {
	key    string
	result *Result
	bytes  int
}

func (c *cache) get(key string) *Result {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.IndexFunc(c.entries, func(e cacheEntry) bool { return e.key == key })
	if i < 0 {
		return nil
	}
	entry := c.entries[i]
	c.entries = append(slices.Delete(c.entries, i, i+1), entry)
	return entry.result
}

func (c *cache) put(key string, result *Result) {
	bytes := len(key)
	for _, row := range result.Rows {
		for _, v := range row {
			bytes += len(v.Text) + 48
		}
	}
	if bytes > cacheBytes/4 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries, c.bytes = append(c.entries, cacheEntry{key, result, bytes}), c.bytes+bytes
	for c.bytes > cacheBytes || len(c.entries) > cacheEntries {
		c.bytes -= c.entries[0].bytes
		c.entries = slices.Delete(c.entries, 0, 1)
	}
}
