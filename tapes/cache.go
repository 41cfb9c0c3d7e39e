package tapes

import (
	"container/list"
	"sync"
)

// cache keeps what is costly to read: all that is in use, and up to a size the
// most recently used of the rest.
type cache[T any] struct {
	mu    sync.Mutex
	slots map[int]*slot[T]
	idle  list.List
	bytes int // of the idle slots
}

// cacheBytes is enough for the records that neighbouring requests share.
const cacheBytes = 8 << 20

type slot[T any] struct {
	record, bytes, users int
	idle                 *list.Element
	once                 sync.Once
	value                T
	err                  error
}

// acquire loads a record's value once, however many ask for it at the same time.
func (c *cache[T]) acquire(record int, load func() (T, int, error)) *slot[T] {
	c.mu.Lock()
	s := c.slots[record]
	if s == nil {
		if s = (&slot[T]{record: record}); c.slots == nil {
			c.slots = map[int]*slot[T]{}
		}
		c.slots[record] = s
	} else if s.users == 0 {
		c.idle.Remove(s.idle)
		c.bytes -= s.bytes
	}
	s.users++
	c.mu.Unlock()
	s.once.Do(func() { s.value, s.bytes, s.err = load() })
	return s
}

// release ends a use, and returns the values that nobody can reach any more.
func (c *cache[T]) release(s *slot[T]) (evicted []T) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.users--; s.users > 0 {
		return nil
	}
	s.idle = c.idle.PushFront(s)
	// The newest always stays: many small requests may share one huge record.
	for c.bytes += s.bytes; c.bytes > cacheBytes && c.idle.Len() > 1; {
		oldest := c.idle.Remove(c.idle.Back()).(*slot[T])
		delete(c.slots, oldest.record)
		c.bytes -= oldest.bytes
		evicted = append(evicted, oldest.value)
	}
	return evicted
}

// cachedEntry is an exchange with the filters of its answers of logs.
type cachedEntry struct {
	*Entry
	filters map[int]logFilter // by call
}

func (t *Tape) cachedEntry(record int) (*cachedEntry, error) {
	s := t.heads.acquire(record, func() (*cachedEntry, int, error) {
		entry, err := t.Entry(record)
		if err != nil {
			return nil, 0, err
		}
		e := &cachedEntry{entry, map[int]logFilter{}}
		var calls []Call
		for i, a := range e.Exchange.Answers {
			if number, known, _ := t.place(a.Hash); known && !a.Pinned && (a.Kind == Logs || a.Kind == Receipts) {
				placed := &e.Exchange.Answers[i]
				placed.Pinned, placed.First, placed.Last = true, number, number
			}
			if a.Kind == Logs && calls == nil {
				calls, _, _ = ParseCalls(e.Request) // a request that does not parse has no filters
			}
			if a.Kind == Logs && a.Call < len(calls) {
				if f, ok := calls[a.Call].logFilter(); ok && f.from == a.First && f.to == a.Last {
					e.filters[a.Call] = f
				}
			}
		}
		return e, 8192 + 4*int(e.header.HeadLen), nil
	})
	t.heads.release(s)
	return s.value, s.err
}

// cachedBody is an answer's body with the logs in it, found when first needed.
type cachedBody struct {
	data []byte
	mu   sync.Mutex
	logs map[int][]storedLog // by call
}

// lease keeps bodies in memory while parts of them are in use.
type lease struct {
	tape  *Tape
	slots []*slot[*cachedBody]
}

func (l *lease) body(e *cachedEntry) (*cachedBody, error) {
	s := l.tape.bodies.acquire(e.Number, func() (body *cachedBody, bytes int, err error) {
		body = &cachedBody{logs: map[int][]storedLog{}}
		body.data, err = e.body(spareBodies.get(int(e.header.BodyLen) + expandSlack))
		return body, 1024 + cap(body.data), err
	})
	l.slots = append(l.slots, s)
	return s.value, s.err
}

// text returns the result or the error that a fact points at.
func (l *lease) text(f *fact) ([]byte, error) {
	body, err := l.body(f.entry)
	if err != nil {
		return nil, err
	}
	return body.data[f.Start:f.End], nil
}

func (l *lease) release() {
	for _, s := range l.slots {
		for _, body := range l.tape.bodies.release(s) {
			spareBodies.put(body.data)
		}
	}
	l.slots = l.slots[:0]
}
