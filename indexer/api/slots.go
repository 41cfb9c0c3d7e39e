package api

import (
	"context"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"
)

// waitersPerSlot bounds the queue for a slot, so that overload is told at once.
const waitersPerSlot = 16

var errOverloaded = &failure{status: http.StatusServiceUnavailable, Code: "overloaded", Message: "the server is busy; try again"}

// slots bounds how many requests do one kind of work at once, and how many wait for a turn.
type slots struct {
	working *semaphore.Weighted
	waiting *semaphore.Weighted
	maxWait time.Duration
}

func newSlots(count int, maxWait time.Duration) *slots {
	return &slots{
		working: semaphore.NewWeighted(int64(count)),
		waiting: semaphore.NewWeighted(int64(count) * waitersPerSlot),
		maxWait: maxWait,
	}
}

// with runs work in a slot, or returns errOverloaded.
func (s *slots) with(ctx context.Context, work func() error) error {
	if !s.working.TryAcquire(1) && !s.await(ctx) {
		return errOverloaded
	}
	defer s.working.Release(1)

	return work()
}

// await queues for a slot, and reports whether it got one.
func (s *slots) await(ctx context.Context) bool {
	if !s.waiting.TryAcquire(1) {
		return false
	}
	defer s.waiting.Release(1)

	ctx, cancel := context.WithTimeout(ctx, s.maxWait)
	defer cancel()
	return s.working.Acquire(ctx, 1) == nil
}
