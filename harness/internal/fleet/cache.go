package fleet

import (
	"slices"
	"sync"
)

// keptIdle is how many values a cache keeps that no task uses. The next span usually needs what the last one did.
const keptIdle = 2

// cache keeps what tasks have loaded for as long as one uses it, and the last few besides.
type cache[T any] struct {
	mu sync.Mutex
	// entries has the most recently used last.
	entries []*cacheEntry[T]
}

type cacheEntry[T any] struct {
	key string
	// users is guarded by the cache's lock.
	users int

	// loading is held while the value is loaded, so that other tasks wait for it and do not load it too.
	loading sync.Mutex
	loaded  bool
	value   T
	free    func()
}

// loader makes a value. It may return a function that frees it.
type loader[T any] func() (value T, free func(), err error)

// get returns the value with a key, which it loads if need be. The caller must
// call release, even after an error, and may use the value until then.
func (c *cache[T]) get(key string, load loader[T]) (value T, release func(), err error) {
	entry := c.acquire(key)
	entry.loading.Lock()
	defer entry.loading.Unlock()

	if !entry.loaded {
		entry.value, entry.free, err = load()
		entry.loaded = err == nil
	}
	return entry.value, func() { c.release(entry) }, err
}

func (c *cache[T]) acquire(key string) *cacheEntry[T] {
	c.mu.Lock()
	defer c.mu.Unlock()

	entry := &cacheEntry[T]{key: key}
	i := slices.IndexFunc(c.entries, func(other *cacheEntry[T]) bool { return other.key == key })
	if i >= 0 {
		entry = c.entries[i]
		c.entries = slices.Delete(c.entries, i, i+1)
	}

	entry.users++
	c.entries = append(c.entries, entry)
	return entry
}

func (c *cache[T]) release(released *cacheEntry[T]) {
	c.mu.Lock()
	defer c.mu.Unlock()

	released.users--

	idle := 0
	for i, entry := range slices.Backward(c.entries) {
		if entry.users > 0 {
			continue
		}
		idle++
		if idle <= keptIdle {
			continue
		}

		c.entries = slices.Delete(c.entries, i, i+1)
		if entry.free != nil {
			entry.free()
		}
	}
}
