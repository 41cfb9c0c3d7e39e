// Package loop runs the fetcher's tasks deterministically.
//
// Tasks are written as plain sequential code but run one at a time, in the
// order of their creation. Anything slow or unpredictable is offloaded to a
// goroutine, and its completion is an input. So is the passing of time. All
// that the tasks decide follows from the order of those inputs, which the
// journal hears and a script can dictate: that is what makes exact replay work.
package loop

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/mynah-indexer/mynah/indexer/env"
)

var (
	// ErrScriptEnded means that the script stopped before the tasks did.
	ErrScriptEnded = errors.New("the recorded run stops here")
	// ErrDiverged means that the tasks did not do what the script expects.
	ErrDiverged = errors.New("the run diverged from the recorded one")
)

// tick is the id of the input that carries only the time.
const tick = 0

// Loop schedules tasks. Its methods may be called only from those tasks.
type Loop struct {
	world   env.World
	ctx     context.Context
	start   time.Time
	now     time.Duration
	alarms  []time.Duration // ascending
	tasks   []*task
	current *task

	lastID   uint64
	pending  map[uint64]*work
	finished chan *work
	running  int
	// queued is the work that waits to be picked, if the world has an Order.
	queued []*work
}

type task struct {
	ready  func() bool
	resume func() (struct{}, bool)
	stop   func()
	yield  func(struct{}) bool
}

type work struct {
	id             uint64
	run            func(context.Context)
	arrived, taken bool
}

// unwind is the panic that ends a task which is still waiting when Run returns.
type unwind struct{}

// Run runs main and the tasks that it starts. When main returns, or ctx ends,
// it cancels and awaits the offloaded work.
func Run(ctx context.Context, world env.World, main func(*Loop) error) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	l := &Loop{world: world, ctx: ctx, start: world.Clock.Now(), pending: map[uint64]*work{}, finished: make(chan *work)}
	defer func() {
		cancel()
		for _, w := range l.queued {
			w.run(ctx)
		}
		for ; l.running > 0; l.running-- {
			<-l.finished
		}
		for _, t := range l.tasks {
			t.stop()
		}
	}()
	done := false
	l.Go(func() { err, done = main(l), true })
	for l.runReady(); !done; l.runReady() {
		next := l.nextLive
		if world.Script != nil {
			next = l.nextScripted
		}
		id, at, inputErr := next()
		// Once cancelled, work fails for that reason alone: it is no input.
		if ctx.Err() != nil {
			return context.Cause(ctx)
		} else if inputErr != nil {
			return inputErr
		}
		l.take(id, at)
	}
	return err
}

func (l *Loop) runReady() {
	for progress := true; progress; {
		progress = false
		for i := 0; i < len(l.tasks); i++ {
			if t := l.tasks[i]; t.ready == nil || t.ready() {
				l.current, progress = t, true
				if _, alive := t.resume(); !alive {
					l.tasks = slices.Delete(l.tasks, i, i+1)
					i--
				}
			}
		}
	}
}

func (l *Loop) nextLive() (id uint64, at time.Duration, err error) {
	if len(l.queued) > 0 {
		i := l.world.Order(len(l.queued))
		w := l.queued[i]
		l.queued = slices.Delete(l.queued, i, i+1)
		w.run(l.ctx)
		return w.id, l.elapsed(), nil
	}
	var alarm <-chan time.Time
	if len(l.alarms) > 0 {
		alarm = l.world.Clock.After(l.alarms[0]-l.elapsed(), l.running == 0)
	} else if l.running == 0 {
		return 0, 0, errors.New("internal error: every task waits and nothing is under way")
	}
	select {
	case w := <-l.finished:
		l.running--
		id = w.id
	case <-alarm:
	case <-l.ctx.Done():
	}
	return id, l.elapsed(), nil
}

func (l *Loop) elapsed() time.Duration { return l.world.Clock.Now().Sub(l.start) }

func (l *Loop) nextScripted() (id uint64, at time.Duration, err error) {
	id, at, err = l.world.Script.Next()
	if errors.Is(err, io.EOF) {
		return 0, 0, ErrScriptEnded
	} else if err != nil || id == tick {
		return id, at, err
	}
	want := l.pending[id]
	if want == nil {
		return 0, 0, fmt.Errorf("%w: input %d is not under way", ErrDiverged, id)
	}
	for ; !want.arrived; l.running-- {
		(<-l.finished).arrived = true
	}
	return id, at, nil
}

func (l *Loop) take(id uint64, at time.Duration) {
	l.world.Journal.Input(id, at)
	l.now = max(l.now, at)
	for len(l.alarms) > 0 && l.alarms[0] <= l.now {
		l.alarms = l.alarms[1:]
	}
	if id != tick {
		l.pending[id].taken = true
		delete(l.pending, id)
	}
}
