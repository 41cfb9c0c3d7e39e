package rpc

import (
	"cmp"
	"slices"
	"time"
)

const (
	// maxStrikes ends the tries on one endpoint. With the back-off below, it
	// rides out about half a minute of failures, or a minute of throttling.
	maxStrikes         = 12
	firstBackoff       = 100 * time.Millisecond
	maxBackoff         = 5 * time.Second
	maxThrottleBackoff = 15 * time.Second
	// maxWait bounds a run of failures, however long the provider asks us to wait.
	maxWait = 15 * time.Minute
	// benchTime is how long a failing endpoint is passed over while another works.
	benchTime = time.Minute
)

// weights makes the failures that are unlikely to pass count for more.
var weights = map[Class]int{
	TimedOut: 3, NoHistory: 4, InvalidRequest: 3, RangeTooLarge: 3, TooManyAddresses: 3, BatchTooLarge: 3,
	UnsupportedMethod: 4, Unproven: 4, noTag: 4, Unauthorized: 6, Oversized: maxStrikes, Truncated: maxStrikes, WrongChain: maxStrikes,
}

// attempt follows one request through its tries on the endpoints.
type attempt struct {
	client *Client
	method string
	what   string
	tries  map[*endpoint]*trouble
	// prefer ranks the endpoints that are equally healthy.
	prefer func(*endpoint) bool
	// large lets the answer grow to MaxAnswer.
	large bool

	endpoint *endpoint // of the current try
	started  time.Duration
}

func (c *Client) newAttempt(method, what string) *attempt {
	a := &attempt{client: c, method: method, what: what, tries: map[*endpoint]*trouble{}}
	a.prefer = func(ep *endpoint) bool { return ep == c.leader }
	for _, ep := range c.endpoints {
		a.tries[ep] = &trouble{}
	}
	return a
}

func (a *attempt) gaveUp(ep *endpoint) bool {
	return ep.dropped != nil || a.tries[ep].strikes >= maxStrikes
}

func (a *attempt) exhausted() bool {
	return !slices.ContainsFunc(a.client.endpoints, func(ep *endpoint) bool { return !a.gaveUp(ep) })
}

// acquire waits for an endpoint that may be tried, or fails if none is left.
func (a *attempt) acquire() error {
	c := a.client
	c.admitEndpoints()
	c.loop.Until(func() bool { return a.exhausted() || a.pick() != nil })
	if a.exhausted() {
		err := &ExhaustedError{What: a.what}
		for _, ep := range c.endpoints {
			if ep.dropped != nil && ep.dropped.permanent != nil {
				return ep.dropped.permanent
			}
			err.Endpoints = append(err.Endpoints, ep.name)
			err.Failures = append(err.Failures, cmp.Or(ep.dropped, a.tries[ep].last))
		}
		return err
	}
	a.hold(a.pick())
	return nil
}

func (a *attempt) hold(ep *endpoint) {
	a.endpoint, a.started = ep, a.client.loop.Now()
	ep.inFlight++
	a.client.inFlight++
	a.client.largeBusy = a.client.largeBusy || a.large
}

func (a *attempt) release() {
	a.endpoint.inFlight--
	a.client.inFlight--
	a.client.largeBusy = a.client.largeBusy && !a.large
}

func (a *attempt) answerLimit() int {
	if a.large {
		return MaxAnswer
	}
	return a.client.softLimit()
}

func (a *attempt) pick() (best *endpoint) {
	c := a.client
	if c.inFlight >= c.options.Concurrency || a.large && c.largeBusy {
		return nil
	}
	for _, ep := range c.endpoints {
		if a.usable(ep) && ep.inFlight < int(ep.slots) && (best == nil || a.better(ep, best)) {
			best = ep
		}
	}
	return best
}

func (a *attempt) usable(ep *endpoint) bool {
	now, health := a.client.loop.Now(), ep.health(a.method)
	if !ep.verified || a.gaveUp(ep) || now < max(health.until, ep.throttled, a.tries[ep].until) {
		return false
	}
	if health.strikes < 2 {
		return true
	}
	healthy := func(other *endpoint) bool {
		return other.verified && a.tries[other].strikes == 0 && other.health(a.method).strikes == 0
	}
	return ep.inFlight == 0 && (now >= health.until+benchTime || !slices.ContainsFunc(a.client.endpoints, healthy))
}

func (a *attempt) better(x, y *endpoint) bool {
	if d := a.tries[x].strikes - a.tries[y].strikes; d != 0 {
		return d < 0
	}
	if a.prefer(x) != a.prefer(y) {
		return a.prefer(x)
	}
	return x.inFlight < y.inFlight
}

// succeeded clears the endpoint's record and lets it take a little more.
func (a *attempt) succeeded() {
	ep := a.endpoint
	*ep.health(a.method), *a.tries[ep] = trouble{}, trouble{}
	ep.slots = min(ep.slots+0.25/ep.slots, float64(a.client.options.Concurrency))
	ep.batch = min(ep.batch+1, ep.batchCap)
}

// failed counts a failure against the endpoint, and against this request on it.
// It returns an error only if the transport forbids any further try.
func (a *attempt) failed(f *Failure) error {
	if f.permanent != nil {
		return f.permanent
	}
	c, ep := a.client, a.endpoint
	now, own, health := c.loop.Now(), a.tries[ep], ep.health(a.method)
	if c.Stats.Failures++; c.hurried && f.Class == BehindHead {
		// The block may have been orphaned. That is no fault of the endpoint's, and waiting would not help.
		own.last, own.strikes, own.until = f, own.strikes+maxStrikes/2, now+2*firstBackoff
		c.loop.Alarm(own.until)
		return nil
	}
	// Requests that were under way together fail together: that is one strike.
	fresh := a.started >= health.until
	if fresh {
		health.strike(f, now)
	}
	if own.last = f; f.Class != RateLimited {
		own.strike(f, now)
	} else if ep.throttled = max(ep.throttled, health.until); fresh {
		ep.slots = max(1, ep.slots/2)
	}
	if health.strikes >= maxStrikes || health.until-health.since > maxWait {
		own.strikes = maxStrikes
		// Later requests find out for themselves, without the wait that this one refused.
		health.until, ep.throttled = min(health.until, now+maxBackoff), min(ep.throttled, now+maxBackoff)
	}
	until := max(own.until, health.until)
	c.loop.Alarm(own.until)
	c.loop.Alarm(health.until)
	c.loop.Alarm(ep.throttled)
	if fresh && own.strikes < maxStrikes && (health.strikes > 2 || until-now > time.Second) {
		c.world.Log.Warn("waiting to ask again", "endpoint", ep.name, "for", a.what, "wait", (until - now).Round(time.Millisecond), "because", f.Words)
	}
	return nil
}

func (t *trouble) strike(f *Failure, now time.Duration) {
	if t.strikes == 0 {
		t.since = now
	}
	ceiling := maxBackoff
	if f.Class == RateLimited {
		ceiling = maxThrottleBackoff
	}
	t.until = now + max(min(firstBackoff<<min(t.strikes, maxStrikes), ceiling), f.RetryAfter)
	t.strikes += max(1, weights[f.Class])
	t.last = f
}

// wornDown reports whether asking for less is now likelier to help than asking again.
func (a *attempt) wornDown(f *Failure) bool {
	switch f.Class {
	case Transient, Malformed, Unknown, InvalidRequest, TimedOut:
		return a.tries[a.endpoint].strikes >= 2 && a.endpoint.health(a.method).strikes < maxStrikes
	default:
		return false
	}
}
