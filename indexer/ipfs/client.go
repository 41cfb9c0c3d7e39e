package ipfs

import (
	"context"
	"slices"
	"time"

	"github.com/mynah-indexer/mynah/indexer/env"
	"github.com/mynah-indexer/mynah/indexer/loop"
)

const (
	// hedgeAfter is how long a gateway has to itself before another is asked too.
	hedgeAfter   = 2 * time.Second
	firstBackoff = 250 * time.Millisecond
	maxBackoff   = 15 * time.Second
)

// Options configures a Client.
type Options struct {
	// Gateways are URLs, and Names what to call each in logs.
	Gateways, Names []string
	Concurrency     int
	// Timeout bounds one try, and Deadline all tries for one document.
	Timeout, Deadline time.Duration
}

// Client gets documents from a pool of gateways, for the tasks of one loop.
type Client struct {
	// Tries counts the times that a gateway was asked for a document, and Bytes the content proven.
	Tries, Bytes uint64

	loop    *loop.Loop
	world   env.World
	options Options
	// Each gateway has its own slots, so that one that stalls cannot starve another.
	// tries holds when each of its requests under way will count as slow.
	tries [][]time.Duration
	// setbacks counts each gateway's recent failures and lost races.
	setbacks []int
	busy     map[string]bool
}

// New returns a client for the tasks of l.
func New(l *loop.Loop, world env.World, options Options) *Client {
	n := len(options.Gateways)
	return &Client{loop: l, world: world, options: options, tries: make([][]time.Duration, n), setbacks: make([]int, n), busy: map[string]bool{}}
}

// hasRoom does not count slow requests, up to a point: a gateway hangs on what
// nobody provides, and a few such documents must not keep out the rest.
func (c *Client) hasRoom(gateway int) bool {
	tries := c.tries[gateway]
	slow, _ := slices.BinarySearch(tries, c.loop.Now()+1)
	return len(tries)-slow < c.options.Concurrency && len(tries) < 8*c.options.Concurrency
}

// search is the tries for one document.
type search struct {
	*Client
	name     Name
	maxBytes uint64

	cancel   []context.CancelFunc // by gateway, while it is being asked
	failures []int
	retryAt  []time.Duration
	running  int
	hedgeAt  time.Duration
	deadline time.Duration

	document *Document
	err      error
}

// Get returns a proven document, or an unresolved one when the deadline has passed.
// If unwanted holds when its turn comes, it asks for nothing.
func (c *Client) Get(name Name, maxBytes uint64, unwanted func() bool) (Document, error) {
	// Two requests for one name at once could not be told apart on a tape.
	key, n := name.urlPath(), len(c.options.Gateways)
	s := &search{Client: c, name: name, maxBytes: maxBytes, cancel: make([]context.CancelFunc, n), failures: make([]int, n), retryAt: make([]time.Duration, n)}
	c.loop.Until(func() bool { return !c.busy[key] && s.pick() >= 0 })
	if unwanted() {
		return Document{Status: Unresolved}, nil
	}
	c.busy[key], s.deadline = true, c.loop.Now()+c.options.Deadline
	defer delete(c.busy, key)
	c.loop.Alarm(s.deadline)
	for !s.over() {
		s.start(s.pick())
		c.loop.Until(func() bool { return s.over() || s.pick() >= 0 })
	}
	for gateway, cancel := range s.cancel {
		if cancel != nil {
			c.setbacks[gateway]++
			cancel()
		}
	}
	c.loop.Until(func() bool { return s.running == 0 })
	if s.document == nil {
		s.document = &Document{Status: Unresolved, Reason: "no gateway gave a proof in time"}
	}
	c.world.Monitor.Document(string(s.document.Status))
	return *s.document, s.err
}

func (s *search) over() bool { return s.document != nil || s.err != nil || s.loop.Now() >= s.deadline }

// pick returns the gateway to ask now, or -1.
func (s *search) pick() int {
	best, now := -1, s.loop.Now()
	if s.running > 0 && now < s.hedgeAt {
		return best
	}
	rank := func(g int) []int { return []int{s.failures[g], s.setbacks[g]} }
	for g := range s.cancel {
		if s.cancel[g] == nil && now >= s.retryAt[g] && s.hasRoom(g) && (best < 0 || slices.Compare(rank(g), rank(best)) < 0) {
			best = g
		}
	}
	return best
}

func (s *search) start(g int) {
	stopped, cancel := context.WithCancel(context.Background())
	s.cancel[g], s.running, s.hedgeAt = cancel, s.running+1, s.loop.Now()+min(hedgeAfter, s.options.Deadline/4)
	slowAt := s.hedgeAt
	s.tries[g] = append(s.tries[g], slowAt)
	s.loop.Alarm(slowAt)
	s.loop.Go(func() {
		defer cancel()
		var document Document
		var err error
		s.loop.Offload(func(ctx context.Context) {
			ctx, cancel := context.WithTimeout(ctx, s.options.Timeout)
			defer cancel()
			defer context.AfterFunc(stopped, cancel)()
			document, err = Gateway{s.options.Gateways[g], s.world.Transport, s.world.Journal}.Fetch(ctx, s.name, s.maxBytes)
		})
		s.cancel[g], s.running = nil, s.running-1
		i := slices.Index(s.tries[g], slowAt)
		s.tries[g] = slices.Delete(s.tries[g], i, i+1)
		s.Tries, s.Bytes = s.Tries+1, s.Bytes+uint64(len(document.Content))
		s.finish(g, document, err)
	})
}

func (s *search) finish(g int, document Document, err error) {
	outcome := "failed"
	if err == nil {
		outcome = "ok"
	}
	s.world.Monitor.Request(s.options.Names[g], "ipfs", outcome)
	switch {
	case err == nil:
		s.document, s.setbacks[g] = &document, s.setbacks[g]/2
	case env.IsMiss(err):
		s.deadline = 0
		s.world.Log.Warn("a document is unresolved", "cid", s.name.String(), "because", err)
	case env.IsPermanent(err):
		s.err = err
	case !s.over():
		wait := min(firstBackoff<<min(s.failures[g], 10), maxBackoff)
		s.failures[g]++
		s.setbacks[g]++
		s.retryAt[g] = s.loop.Now() + wait
		s.loop.Alarm(s.retryAt[g])
		s.world.Log.Warn("asking again for a document", "cid", s.name.String(), "gateway", s.options.Names[g], "wait", wait, "because", err)
	}
}
