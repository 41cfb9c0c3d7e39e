package env

import (
	"sync/atomic"
	"time"
)

// Clock tells the time and waits.
type Clock interface {
	Now() time.Time
	// After waits for d. If idle is true nothing else is under way, so a virtual clock may jump ahead.
	After(d time.Duration, idle bool) <-chan time.Time
}

type systemClock struct{}

func (systemClock) Now() time.Time                                 { return time.Now() }
func (systemClock) After(d time.Duration, _ bool) <-chan time.Time { return time.After(d) }

// SkippingClock is the real clock, except that it jumps ahead instead of waiting with nothing to do.
type SkippingClock struct {
	skipped atomic.Int64
}

// Now returns the real time plus all that has been skipped.
func (c *SkippingClock) Now() time.Time {
	return time.Now().Add(time.Duration(c.skipped.Load()))
}

// After waits for d, or returns at once if nothing else is under way.
func (c *SkippingClock) After(d time.Duration, idle bool) <-chan time.Time {
	if !idle {
		return time.After(d)
	}

	c.skipped.Add(int64(max(d, 0)))
	fired := make(chan time.Time, 1)
	fired <- c.Now()
	return fired
}
