package tapes

import (
	"container/list"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
)

// cache keeps what is costly to read: all that is in use, and up to a size the
// most recently used of the rest.
type cache[T any] struct {
	mu    sync.Mutex
	slots map[int]*slot[T]
	// idle lists the slots that nobody uses, the most recent first.
	idle      list.List
	idleBytes int

	// dropped is the records that were evicted last. Each that is needed again adds its size to extraBytes.
	dropped    []droppedRecord
	extraBytes int
}

type droppedRecord struct{ record, bytes int }

const (
	// cacheBytes is enough for the records that neighbouring requests usually share.
	// They share more if each window takes many requests, as a long list of addresses does.
	cacheBytes    = 8 << 20
	maxExtraBytes = 40 << 20
	maxDropped    = 64
)

type slot[T any] struct {
	record int
	users  int
	idle   *list.Element

	once  sync.Once
	value T
	bytes int
	err   error
}

// acquire loads a record's value once, however many ask for it at the same time.
func (c *cache[T]) acquire(record int, load func() (value T, bytes int, err error)) *slot[T] {
	s := c.use(record)
	s.once.Do(func() { s.value, s.bytes, s.err = load() })
	return s
}

func (c *cache[T]) use(record int) *slot[T] {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.slots == nil {
		c.slots = map[int]*slot[T]{}
	}

	s := c.slots[record]
	switch {
	case s == nil:
		s = &slot[T]{record: record}
		c.slots[record] = s
		c.growIfDropped(record)
	case s.users == 0:
		c.idle.Remove(s.idle)
		c.idleBytes -= s.bytes
	}
	s.users++
	return s
}

// growIfDropped makes room for a record that was evicted too early.
func (c *cache[T]) growIfDropped(record int) {
	i := slices.IndexFunc(c.dropped, func(d droppedRecord) bool { return d.record == record })
	if i >= 0 {
		c.extraBytes = min(c.extraBytes+c.dropped[i].bytes, maxExtraBytes)
		c.dropped = slices.Delete(c.dropped, i, i+1)
	}
}

// release ends a use, and returns the values that nobody can reach any more.
// isSpent says that the value is unlikely to be needed again.
func (c *cache[T]) release(s *slot[T], isSpent bool) (evicted []T) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s.users--
	if s.users > 0 {
		return nil
	}
	if isSpent {
		delete(c.slots, s.record)
		return []T{s.value}
	}
	s.idle = c.idle.PushFront(s)
	c.idleBytes += s.bytes

	// The newest always stays, since many small requests may share one huge record.
	for c.idleBytes > cacheBytes+c.extraBytes && c.idle.Len() > 1 {
		oldest := c.idle.Remove(c.idle.Back()).(*slot[T])
		delete(c.slots, oldest.record)
		c.idleBytes -= oldest.bytes
		evicted = append(evicted, oldest.value)

		if len(c.dropped) == maxDropped {
			c.dropped = slices.Delete(c.dropped, 0, 1)
		}
		c.dropped = append(c.dropped, droppedRecord{record: oldest.record, bytes: oldest.bytes})
	}
	return evicted
}

// cachedEntry is an exchange with the filters of its answers of logs.
type cachedEntry struct {
	*Entry
	// filters is keyed by the call's position in the request.
	filters map[int]logFilter
}

func (t *Tape) cachedEntry(record int) (*cachedEntry, error) {
	s := t.heads.acquire(record, func() (*cachedEntry, int, error) {
		entry, err := t.Entry(record)
		if err != nil {
			return nil, 0, err
		}

		// The filters are checked against the answers as they were stored, before any is placed.
		e := &cachedEntry{Entry: entry, filters: logFilters(entry)}
		t.placeAnswers(entry)
		return e, 8192 + 4*int(e.header.HeadLen), nil
	})
	t.heads.release(s, false)
	return s.value, s.err
}

func logFilters(e *Entry) map[int]logFilter {
	filters := map[int]logFilter{}
	var calls []Call
	for _, a := range e.Exchange.Answers {
		if a.Kind != Logs {
			continue
		}
		if calls == nil {
			calls, _, _ = ParseCalls(e.Request) // A request that does not parse has no filters.
		}
		if a.Call >= len(calls) {
			continue
		}

		f, ok := calls[a.Call].logFilter()
		if ok && f.from == a.First && f.to == a.Last {
			filters[a.Call] = f
		}
	}
	return filters
}

// placeAnswers gives a block's number to the logs and receipts that were asked for by its hash.
func (t *Tape) placeAnswers(e *Entry) {
	for i := range e.Exchange.Answers {
		a := &e.Exchange.Answers[i]
		if a.Pinned || !a.holdsLogs() {
			continue
		}
		if number, known, _ := t.place(a.Hash); known {
			a.Pinned = true
			a.First, a.Last = number, number
		}
	}
}

// cachedBody is an answer's body with the logs in it, found when first needed.
type cachedBody struct {
	data []byte
	// served counts the bytes that have been passed on.
	served atomic.Int64

	mu sync.Mutex
	// logs is keyed by the call's position in the request.
	logs map[int][]storedLog
}

// isSpent reports whether all of a large body has been served. A replay asks for each log or result once.
func (b *cachedBody) isSpent() bool {
	const envelope = 1 << 10
	return len(b.data) > largeBody && int(b.served.Load()) > len(b.data)-envelope
}

// lease keeps bodies in memory while parts of them are in use.
type lease struct {
	tape  *Tape
	slots []*slot[*cachedBody]
}

// expanding has a place for each body that is being expanded. More than there are processors
// would only queue for the decoder, each with a buffer that no other could reuse meanwhile.
var expanding = make(chan struct{}, runtime.GOMAXPROCS(0))

func (l *lease) body(e *cachedEntry) (*cachedBody, error) {
	s := l.tape.bodies.acquire(e.Number, func() (*cachedBody, int, error) {
		expanding <- struct{}{}
		defer func() { <-expanding }()

		size := int(e.header.BodyLen) + expandSlack
		data, err := e.body(spareBodies.Get(size))
		return &cachedBody{data: data, logs: map[int][]storedLog{}}, 1024 + cap(data), err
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

// serveText returns a fact's text and counts it as served, so that a body which has all been served is freed.
func (l *lease) serveText(f *fact) ([]byte, error) {
	body, err := l.body(f.entry)
	if err != nil {
		return nil, err
	}
	body.served.Add(int64(f.End - f.Start))
	return body.data[f.Start:f.End], nil
}

// release ends the use of all that the lease has returned. It may be used again.
func (l *lease) release() {
	for _, s := range l.slots {
		for _, body := range l.tape.bodies.release(s, s.value.isSpent()) {
			spareBodies.Put(body.data)
		}
	}
	l.slots = l.slots[:0]
}
