package rpc

import (
	"math"
	"time"
)

const (
	// leastRate keeps a run going however often it is throttled. It is in calls a second.
	leastRate = 2
	// throttleCut is what is left of the rate after a throttle.
	throttleCut = 0.8
	// growthPerCall raises the rate by a twentieth each second, to find out whether the budget has grown.
	growthPerCall = 0.05
	// paceWindow is how far back served calls count when the budget is first estimated.
	paceWindow = 2 * time.Second
	// throttleMemory is how soon a second throttle must follow the first to show that there is a budget.
	throttleMemory = 10 * time.Second
)

// pace learns an endpoint's budget of calls a second, and spaces requests to fit it.
// Calls that are throttled still cost money at some providers, and time at all.
type pace struct {
	// rate is zero until the endpoint has shown that it has a budget.
	rate float64
	// next is the earliest time for the next request.
	next time.Duration

	// served counts the calls that were answered, each fading over paceWindow from countedAt.
	served    float64
	countedAt time.Duration
	// forgetAt is when the last throttle stops counting.
	forgetAt time.Duration
}

// TimeFor is the least time that some calls take at the budgets that the endpoints have shown. It is zero if one has shown none.
func (c *Client) TimeFor(calls uint64) time.Duration {
	var rate float64
	for _, ep := range c.endpoints {
		if ep.pace.rate == 0 {
			return 0
		}
		rate += ep.pace.rate
	}
	return time.Duration(float64(calls) / rate * float64(time.Second))
}

// burst is the most calls to send at once.
func (p *pace) burst() int {
	if p.rate == 0 {
		return MaxBatch
	}
	return max(1, int(p.rate/2))
}

// spend notes that calls are being sent.
func (p *pace) spend(calls int, now time.Duration) {
	if p.rate > 0 {
		p.next = max(p.next, now) + time.Duration(float64(calls)/p.rate*float64(time.Second))
	}
}

// serve notes that calls were answered.
func (p *pace) serve(calls int, now time.Duration) {
	faded := math.Exp(-float64(now-p.countedAt) / float64(paceWindow))
	p.served = p.served*faded + float64(calls)
	p.countedAt = now

	if p.rate > 0 {
		p.rate += growthPerCall * float64(calls)
	}
}

// throttle notes that the endpoint has refused calls for their number.
func (p *pace) throttle(now time.Duration) {
	switch {
	case p.rate > 0:
		p.rate = max(leastRate, p.rate*throttleCut)
	case now < p.forgetAt:
		// The estimate errs on the high side, since further throttles soon lower it.
		p.rate = max(10*leastRate, p.served)
	}
	p.forgetAt = now + throttleMemory
}
