package tapes

import (
	"container/list"
	"sync"
)

// cacheBytes is enough for the records that neighbouring requests share.
const cacheBytes = 16 << 20

// cache keeps the most recently used of what is costly to read, up to a size.
type cache struct {
	mu    sync.Mutex
	slots map[int]*list.Element
	order list.List
	bytes int
}

type slot struct {
	key   int
	bytes int
	once  sync.Once
	value any
	err   error
}

// cached loads a value once, however many ask for it at the same time.
func cached[T any](c *cache, key int, load func() (T, int, error)) (T, error) {
	s := c.slot(key)
	s.once.Do(func() {
		var bytes int
		s.value, bytes, s.err = load()
		c.charge(s, bytes)
	})
	return s.value.(T), s.err
}

func (c *cache) slot(key int) *slot {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.slots == nil {
		c.slots = map[int]*list.Element{}
	}
	if c.slots[key] == nil {
		c.slots[key] = c.order.PushFront(&slot{key: key})
	}
	c.order.MoveToFront(c.slots[key])
	return c.slots[key].Value.(*slot)
}

func (c *cache) charge(s *slot, bytes int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if at := c.slots[s.key]; at == nil || at.Value != s {
		return // evicted while it loaded
	}
	s.bytes = bytes
	c.order.MoveToFront(c.slots[s.key])
	// The newest always stays: many small requests may share one huge record.
	for c.bytes += bytes; c.bytes > cacheBytes && c.order.Len() > 1; {
		oldest := c.order.Remove(c.order.Back()).(*slot)
		delete(c.slots, oldest.key)
		c.bytes -= oldest.bytes
	}
}

// cachedEntry is an exchange with the filters of its answers of logs.
type cachedEntry struct {
	*Entry
	filters map[int]logFilter // by call
}

func (t *Tape) cachedEntry(record int) (*cachedEntry, error) {
	return cached(&t.heads, record, func() (*cachedEntry, int, error) {
		entry, err := t.Entry(record)
		if err != nil {
			return nil, 0, err
		}
		e := &cachedEntry{entry, map[int]logFilter{}}
		var calls []Call
		for _, a := range e.Exchange.Answers {
			if a.Kind == Logs && calls == nil {
				calls, _, _ = ParseCalls(e.Request) // a request that does not parse has no filters
			}
			if a.Kind == Logs && a.Call < len(calls) {
				if f, ok := calls[a.Call].logFilter(); ok && f.from == a.First && f.to == a.Last {
					e.filters[a.Call] = f
				}
			}
		}
		return e, 1024 + 4*int(e.header.HeadLen), nil
	})
}

// cachedBody is an answer's body with the logs in it, found when first needed.
type cachedBody struct {
	data []byte
	mu   sync.Mutex
	logs map[int][]storedLog // by call
}

func (t *Tape) cachedBody(e *cachedEntry) (*cachedBody, error) {
	return cached(&t.bodies, e.Number, func() (*cachedBody, int, error) {
		data, err := t.Body(e.Entry)
		return &cachedBody{data: data, logs: map[int][]storedLog{}}, 1024 + len(data) + len(data)/16, err
	})
}

// text returns the result or the error that a fact points at.
func (t *Tape) text(f *fact) ([]byte, error) {
	body, err := t.cachedBody(f.entry)
	if err != nil {
		return nil, err
	}
	return body.data[f.Start:f.End], nil
}
