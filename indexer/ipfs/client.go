package ipfs

import (
	"context"
	"errors"
	"net/http"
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

	loop     *loop.Loop
	world    env.World
	options  Options
	gateways []*gatewayState
	// sought holds the names that are being asked for now.
	sought map[string]bool
}

// gatewayState is what the client knows of one gateway. Each has its own slots,
// so that one that stalls cannot starve another.
type gatewayState struct {
	gateway Gateway
	name    string
	// slowAt holds, in order, when each of its requests under way will count as slow.
	slowAt []time.Duration
	// setbacks counts its recent failures and lost races.
	setbacks int
	// pausedUntil is the end of the wait that it has asked for with Retry-After.
	pausedUntil time.Duration
}

// New returns a client for the tasks of l.
func New(l *loop.Loop, world env.World, options Options) *Client {
	c := &Client{loop: l, world: world, options: options, sought: map[string]bool{}}
	for i, url := range options.Gateways {
		gateway := Gateway{URL: url, Transport: world.Transport, Journal: world.Journal}
		c.gateways = append(c.gateways, &gatewayState{gateway: gateway, name: options.Names[i]})
	}
	return c
}

// hasRoom does not count slow requests, up to a point: a gateway hangs on what
// nobody provides, and a few such documents must not keep out the rest.
func (c *Client) hasRoom(g *gatewayState) bool {
	now := c.loop.Now()
	slow, _ := slices.BinarySearch(g.slowAt, now+1)
	return now >= g.pausedUntil && len(g.slowAt)-slow < c.options.Concurrency && len(g.slowAt) < 8*c.options.Concurrency
}

// Get returns a proven document, or an unresolved one when the deadline has passed.
// If unwanted holds when its turn comes, it asks for nothing.
func (c *Client) Get(name Name, maxBytes uint64, unwanted func() bool) (Document, error) {
	s := &search{client: c, name: name, maxBytes: maxBytes}
	for _, g := range c.gateways {
		s.candidates = append(s.candidates, &candidate{state: g})
	}

	// Two requests for one name at once could not be told apart on a tape.
	key := name.urlPath()
	c.loop.Until(func() bool { return !c.sought[key] && s.pick() != nil })
	if unwanted() {
		return Document{Status: Unresolved}, nil
	}
	c.sought[key] = true
	defer delete(c.sought, key)

	s.run()
	if s.document == nil {
		s.document = &Document{Status: Unresolved, Reason: "no gateway gave a proof in time"}
	}
	c.world.Monitor.Document(string(s.document.Status))
	return *s.document, s.err
}

// search is the tries for one document.
type search struct {
	client     *Client
	name       Name
	maxBytes   uint64
	candidates []*candidate

	running int
	// hedgeAt is when another gateway may be asked although one is still at work.
	hedgeAt  time.Duration
	deadline time.Duration

	document *Document
	err      error
}

// candidate is one gateway's part in a search.
type candidate struct {
	state *gatewayState
	// cancel is set while it is being asked.
	cancel   context.CancelFunc
	failures int
	retryAt  time.Duration
}

func (s *search) run() {
	l := s.client.loop
	s.deadline = l.Now() + s.client.options.Deadline
	l.Alarm(s.deadline)

	for !s.over() {
		s.start(s.pick())
		l.Until(func() bool { return s.over() || s.pick() != nil })
	}

	for _, loser := range s.candidates {
		if loser.cancel != nil {
			loser.state.setbacks++
			loser.cancel()
		}
	}
	l.Until(func() bool { return s.running == 0 })
}

func (s *search) over() bool {
	return s.document != nil || s.err != nil || s.client.loop.Now() >= s.deadline
}

// pick returns the gateway to ask now, or nil.
func (s *search) pick() *candidate {
	now := s.client.loop.Now()
	if s.running > 0 && now < s.hedgeAt {
		return nil
	}

	var best *candidate
	for _, c := range s.candidates {
		isFree := c.cancel == nil && now >= c.retryAt && s.client.hasRoom(c.state)
		if isFree && (best == nil || c.isBetterThan(best)) {
			best = c
		}
	}
	return best
}

func (c *candidate) isBetterThan(other *candidate) bool {
	if c.failures != other.failures {
		return c.failures < other.failures
	}
	return c.state.setbacks < other.state.setbacks
}

// start asks a gateway, in a task of its own.
func (s *search) start(c *candidate) {
	client, g := s.client, c.state
	stopped, stop := context.WithCancel(context.Background())
	c.cancel = stop
	s.running++

	slowAt := client.loop.Now() + min(hedgeAfter, client.options.Deadline/4)
	s.hedgeAt = slowAt
	g.slowAt = append(g.slowAt, slowAt)
	client.loop.Alarm(slowAt)

	client.loop.Go(func() {
		defer stop()
		var document Document
		var err error
		client.loop.Offload(func(ctx context.Context) {
			ctx, cancel := context.WithTimeout(ctx, client.options.Timeout)
			defer cancel()
			defer context.AfterFunc(stopped, cancel)()
			document, err = g.gateway.Fetch(ctx, s.name, s.maxBytes)
		})

		c.cancel = nil
		s.running--
		i := slices.Index(g.slowAt, slowAt)
		g.slowAt = slices.Delete(g.slowAt, i, i+1)
		s.finish(c, document, err)
	})
}

func (s *search) finish(c *candidate, document Document, err error) {
	client := s.client
	client.Tries++
	client.Bytes += uint64(len(document.Content))

	if err == nil {
		client.world.Monitor.Request(c.state.name, "ipfs", "ok")
		s.document = &document
		c.state.setbacks /= 2
		return
	}

	client.world.Monitor.Request(c.state.name, "ipfs", "failed")
	client.obeyRetryAfter(c.state, err)
	switch {
	case env.IsMiss(err):
		s.deadline = 0
		client.world.Log.Warn("a document is unresolved", "cid", s.name.String(), "because", err)
	case env.IsPermanent(err):
		s.err = err
	case !s.over():
		s.backOff(c, err)
	}
}

// obeyRetryAfter pauses a gateway for all documents. The pause is at most one
// deadline long, since documents wait for it before their own deadlines begin.
func (c *Client) obeyRetryAfter(g *gatewayState, err error) {
	// With other statuses, a gateway means only that this one document may turn up later.
	r, ok := errors.AsType[*refusal](err)
	if !ok || r.retryAfter == 0 || r.status != http.StatusTooManyRequests && r.status != http.StatusServiceUnavailable {
		return
	}
	g.pausedUntil = max(g.pausedUntil, c.loop.Now()+min(r.retryAfter, c.options.Deadline))
	c.loop.Alarm(g.pausedUntil)
}

func (s *search) backOff(c *candidate, err error) {
	client := s.client
	wait := min(firstBackoff<<min(c.failures, 10), maxBackoff)
	if r, ok := errors.AsType[*refusal](err); ok {
		wait = max(wait, min(r.retryAfter, client.options.Deadline))
	}

	c.failures++
	c.state.setbacks++
	c.retryAt = client.loop.Now() + wait
	client.loop.Alarm(c.retryAt)
	client.world.Log.Warn("asking again for a document", "cid", s.name.String(), "gateway", c.state.name, "wait", wait, "because", err)
}
