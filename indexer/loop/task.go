package loop

import (
	"context"
	"iter"
	"runtime"
	"slices"
	"time"
)

// task is a coroutine.
type task struct {
	// ready says whether the task may go on. It is nil until the task first waits.
	ready  func() bool
	resume func() (struct{}, bool)
	yield  func(struct{}) bool
	stop   func()
}

// unwind is the panic that ends a task which is still waiting when Run returns.
type unwind struct{}

// Go starts a task.
func (l *Loop) Go(run func()) {
	t := &task{}
	t.resume, t.stop = iter.Pull(func(yield func(struct{}) bool) {
		defer func() {
			if r := recover(); r != nil && r != (unwind{}) {
				panic(r)
			}
		}()

		growStack()
		t.yield = yield
		run()
	})
	l.tasks = append(l.tasks, t)
}

// Until suspends the task until ready returns true. ready must change nothing.
func (l *Loop) Until(ready func() bool) {
	if ready() {
		return
	}

	t := l.current
	t.ready = ready
	if !t.yield(struct{}{}) {
		panic(unwind{})
	}
}

// Offload runs fn on a goroutine of its own, and suspends the task until fn has
// returned. fn must leave alone whatever other tasks may be touching.
func (l *Loop) Offload(fn func(context.Context)) {
	l.lastID++
	w := &work{id: l.lastID, run: fn}
	l.pending[w.id] = w

	if l.world.Order != nil {
		l.queued = append(l.queued, w)
	} else {
		l.running++
		go func() {
			growStack()
			fn(l.ctx)
			l.finished <- w
		}()
	}

	l.Until(func() bool { return w.taken })
}

// Do is Offload for work that can only succeed or fail.
func (l *Loop) Do(fn func() error) error {
	var err error
	l.Offload(func(context.Context) { err = fn() })
	return err
}

// Now is the time from the start of the run to the latest input.
func (l *Loop) Now() time.Duration { return l.now }

// Alarm makes sure that waiting tasks are looked at again once Now reaches at.
func (l *Loop) Alarm(at time.Duration) {
	i, found := slices.BinarySearch(l.alarms, at)
	if !found && at > l.now {
		l.alarms = slices.Insert(l.alarms, i, at)
	}
}

// Sleep suspends the task for d.
func (l *Loop) Sleep(d time.Duration) {
	at := l.now + d
	l.Alarm(at)
	l.Until(func() bool { return l.now >= at })
}

// Each calls fn(0) to fn(n-1) from at most limit tasks. After an error it starts
// no more calls, waits for those under way, and returns the first error.
func (l *Loop) Each(n, limit int, fn func(i int) error) error {
	var firstErr error
	next := 0
	workers := min(n, limit)

	for range workers {
		l.Go(func() {
			for next < n && firstErr == nil {
				i := next
				next++

				err := fn(i)
				if firstErr == nil {
					firstErr = err
				}
			}
			workers--
		})
	}

	l.Until(func() bool { return workers == 0 })
	return firstErr
}

// growStack makes a new goroutine's stack as large as a request needs. Growing copies
// the stack and adjusts each frame on it, which costs least while there are none.
//
//go:noinline
func growStack() {
	var room [10 << 10]byte
	runtime.KeepAlive(&room)
}
