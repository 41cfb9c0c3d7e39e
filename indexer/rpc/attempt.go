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
	// restTime is how long a failing endpoint is passed over while another works.
	restTime = time.Minute
)

// strikeWeights makes the failures that are unlikely to pass count for more than one strike.
var strikeWeights = map[Class]int{
	TimedOut:          3,
	InvalidRequest:    3,
	RangeTooLarge:     3,
	TooManyAddresses:  3,
	BatchTooLarge:     3,
	NoHistory:         4,
	UnsupportedMethod: 4,
	Unproven:          4,
	noFinalizedTag:    4,
	Unauthorized:      6,
	Oversized:         maxStrikes,
	Truncated:         maxStrikes,
	WrongChain:        maxStrikes,
	LowGas:            maxStrikes,
}

// failures is a run of failures with no success between them.
type failures struct {
	strikes int
	// since is when the run began, and until the time before which nothing is asked again.
	since, until time.Duration
	last         *Failure
}

func (f *failures) strike(failure *Failure, now time.Duration) {
	if f.strikes == 0 {
		f.since = now
	}

	ceiling := maxBackoff
	if failure.Class == RateLimited {
		ceiling = maxThrottleBackoff
	}
	backoff := min(firstBackoff<<min(f.strikes, maxStrikes), ceiling)

	f.until = now + max(backoff, failure.RetryAfter)
	f.strikes += max(1, strikeWeights[failure.Class])
	f.last = failure
}

// attempt follows one request through its tries on the endpoints.
type attempt struct {
	client *Client
	method string
	// what describes the request in messages.
	what  string
	tries map[*endpoint]*failures
	// prefer ranks the endpoints that are equally healthy.
	prefer func(*endpoint) bool
	// large lets the answer grow to MaxAnswer.
	large bool

	// endpoint and started are those of the current try.
	endpoint *endpoint
	started  time.Duration
}

func (c *Client) newAttempt(method, what string) *attempt {
	a := &attempt{client: c, method: method, what: what, tries: map[*endpoint]*failures{}}
	a.prefer = func(ep *endpoint) bool { return ep == c.head.leader }
	for _, ep := range c.endpoints {
		a.tries[ep] = &failures{}
	}
	return a
}

// giveUp ends this request's tries on an endpoint.
func (a *attempt) giveUp(ep *endpoint, why *Failure) {
	a.tries[ep].strikes = maxStrikes
	a.tries[ep].last = why
}

func (a *attempt) gaveUp(ep *endpoint) bool {
	return ep.dropped != nil || a.tries[ep].strikes >= maxStrikes
}

func (a *attempt) exhausted() bool {
	return !slices.ContainsFunc(a.client.endpoints, func(ep *endpoint) bool { return !a.gaveUp(ep) })
}

// acquire waits for an endpoint that may be tried, and holds it. It fails if none is left.
func (a *attempt) acquire() error {
	a.client.admitEndpoints()
	a.client.loop.Until(func() bool { return a.exhausted() || a.pick() != nil })
	if a.exhausted() {
		return a.exhaustedError()
	}

	a.hold(a.pick())
	return nil
}

func (a *attempt) exhaustedError() error {
	err := &ExhaustedError{What: a.what}
	for _, ep := range a.client.endpoints {
		if ep.dropped != nil && ep.dropped.permanent != nil {
			return ep.dropped.permanent
		}
		err.Endpoints = append(err.Endpoints, ep.name)
		err.Failures = append(err.Failures, cmp.Or(ep.dropped, a.tries[ep].last))
	}
	return err
}

// hold starts a try on an endpoint. Sending an exchange ends it, as does release.
func (a *attempt) hold(ep *endpoint) {
	a.endpoint = ep
	a.started = a.client.loop.Now()

	ep.inFlight++
	a.client.inFlight++
	if a.large {
		a.client.largeInFlight = true
	}
}

func (a *attempt) release() {
	a.endpoint.inFlight--
	a.client.inFlight--
	if a.large {
		a.client.largeInFlight = false
	}
}

func (a *attempt) answerLimit() int {
	if a.large {
		return MaxAnswer
	}
	return a.client.softLimit()
}

// pick returns the best endpoint that may be tried now, or nil.
func (a *attempt) pick() *endpoint {
	c := a.client
	if c.inFlight >= c.options.Concurrency || a.large && c.largeInFlight {
		return nil
	}

	var best *endpoint
	for _, ep := range c.endpoints {
		hasRoom := ep.inFlight < int(ep.slots)
		if hasRoom && a.usable(ep) && (best == nil || a.better(ep, best)) {
			best = ep
		}
	}
	return best
}

func (a *attempt) usable(ep *endpoint) bool {
	now := a.client.loop.Now()
	health := ep.health(a.method)
	notBefore := max(health.until, a.tries[ep].until, ep.throttledUntil, ep.pace.next)
	if !ep.admitted || a.gaveUp(ep) || now < notBefore {
		return false
	}
	if health.strikes < 2 {
		return true
	}

	// A failing endpoint gets one request at a time, and is rested while another works.
	healthy := func(other *endpoint) bool {
		return other.admitted && other.dropped == nil && a.tries[other].strikes == 0 && other.health(a.method).strikes == 0
	}
	rested := now >= health.until+restTime
	return ep.inFlight == 0 && (rested || !slices.ContainsFunc(a.client.endpoints, healthy))
}

func (a *attempt) better(x, y *endpoint) bool {
	if a.tries[x].strikes != a.tries[y].strikes {
		return a.tries[x].strikes < a.tries[y].strikes
	}
	if a.prefer(x) != a.prefer(y) {
		return a.prefer(x)
	}
	return x.inFlight < y.inFlight
}

// succeeded clears the endpoint's failures, and lets it take a little more.
func (a *attempt) succeeded() {
	ep := a.endpoint
	*ep.health(a.method) = failures{}
	*a.tries[ep] = failures{}

	ep.slots = min(ep.slots+0.25/ep.slots, float64(a.client.options.Concurrency))
	ep.batch = min(ep.batch+1, ep.batchLimit)
}

// failed counts a failure against the endpoint, and against this request on it.
// It returns an error only if the transport forbids any further try.
func (a *attempt) failed(f *Failure) error {
	if f.permanent != nil {
		return f.permanent
	}

	c, ep := a.client, a.endpoint
	now := c.loop.Now()
	own := a.tries[ep]
	health := ep.health(a.method)
	c.Stats.Failures++
	own.last = f

	// An unfinal block may have been orphaned. That is not the endpoint's fault, and waiting would not help.
	if c.head.unfinal && f.Class == BehindHead {
		own.strikes += maxStrikes / 2
		own.until = now + 2*firstBackoff
		c.loop.Alarm(own.until)
		return nil
	}

	// Requests that were under way together fail together, which counts once against the endpoint.
	isNews := a.started >= health.until
	if isNews {
		health.strike(f, now)
	}

	if f.Class == RateLimited {
		ep.throttledUntil = max(ep.throttledUntil, health.until)
		if isNews {
			ep.slots = max(1, ep.slots/2)
			ep.pace.throttle(now)
		}
	} else {
		own.strike(f, now)
	}

	if health.strikes >= maxStrikes || health.until-health.since > maxWait {
		own.strikes = maxStrikes
		// Later requests find out for themselves, without the wait that this one refused.
		health.until = min(health.until, now+maxBackoff)
		ep.throttledUntil = min(ep.throttledUntil, now+maxBackoff)
	}

	c.loop.Alarm(own.until)
	c.loop.Alarm(health.until)
	c.loop.Alarm(ep.throttledUntil)

	wait := max(own.until, health.until) - now
	if isNews && own.strikes < maxStrikes && (health.strikes > 2 || wait > time.Second) {
		c.world.Log.Warn("waiting to ask again", "endpoint", ep.name, "for", a.what, "wait", wait.Round(time.Millisecond), "because", f.Words)
	}
	return nil
}

// shouldAskForLess reports whether a smaller request is now likelier to help than the same one again.
func (a *attempt) shouldAskForLess(f *Failure) bool {
	switch f.Class {
	case Transient, Malformed, Unknown, InvalidRequest, TimedOut:
		return a.tries[a.endpoint].strikes >= 2 && a.endpoint.health(a.method).strikes < maxStrikes
	default:
		return false
	}
}
