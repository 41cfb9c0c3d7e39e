package api

import (
	"context"
	"net/http"
	"time"
)

// pool lends a fixed set of things, to a bounded queue of those who wait.
type pool[T any] struct {
	free    chan T
	waiting chan struct{}
}

func newPool[T any](things []T) pool[T] {
	p := pool[T]{make(chan T, len(things)), make(chan struct{}, waitersPerSlot*len(things))}
	for _, thing := range things {
		p.free <- thing
	}
	return p
}

var errOverloaded = &failure{http.StatusServiceUnavailable, "overloaded", "the server is busy; try again"}

func (p pool[T]) with(ctx context.Context, wait time.Duration, work func(T) error) error {
	var thing T
	select {
	case thing = <-p.free:
	default:
		select {
		case p.waiting <- struct{}{}:
		default:
			return errOverloaded
		}
		ctx, cancel := context.WithTimeout(ctx, wait)
		defer cancel()
		select {
		case thing = <-p.free:
			<-p.waiting
		case <-ctx.Done():
			<-p.waiting
			return errOverloaded
		}
	}
	defer func() { p.free <- thing }()
	return work(thing)
}
