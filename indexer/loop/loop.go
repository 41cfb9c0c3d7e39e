// Package loop runs the fetcher's tasks deterministically.
//
// A task is plain sequential code. Tasks run one at a time, in the order of
// their creation, so they share state without locks. Anything slow or
// unpredictable, such as a request or a write to disk, is offloaded to a
// goroutine while its task waits.
//
// The end of a piece of offloaded work is an input, and so is the passing of
// time. Everything that the tasks decide follows from the order of the inputs.
// The world's journal is told that order, and its script can dictate it. That
// is what lets a recorded run be repeated exactly.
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
	world env.World
	ctx   context.Context

	start  time.Time
	now    time.Duration
	alarms []time.Duration // ascending

	tasks   []*task
	current *task

	lastID uint64
	// pending holds the work whose end has not yet been taken as an input.
	pending map[uint64]*work
	// running counts the goroutines that have yet to send on finished.
	running  int
	finished chan *work
	// queued is the work that waits to be picked, if the world has an Order.
	queued []*work
}

// work is one offloaded function.
type work struct {
	id  uint64
	run func(context.Context)
	// arrived says that it has ended, and taken that the tasks have been told so.
	arrived, taken bool
}

// Run runs main and the tasks that it starts. When main returns, or ctx ends,
// Run cancels the offloaded work and waits for it.
func Run(ctx context.Context, world env.World, main func(*Loop) error) error {
	ctx, cancel := context.WithCancel(ctx)
	l := &Loop{
		world:    world,
		ctx:      ctx,
		start:    world.Clock.Now(),
		pending:  map[uint64]*work{},
		finished: make(chan *work),
	}
	defer l.shutDown(cancel)

	var mainErr error
	done := false
	l.Go(func() {
		mainErr = main(l)
		done = true
	})

	for {
		l.runReadyTasks()
		if done {
			return mainErr
		}

		id, at, err := l.nextInput()
		// After a cancellation, work fails for that reason alone, so its end is no input.
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err != nil {
			return err
		}
		l.take(id, at)
	}
}

func (l *Loop) shutDown(cancel func()) {
	cancel()
	for _, w := range l.queued {
		w.run(l.ctx)
	}
	for ; l.running > 0; l.running-- {
		<-l.finished
	}
	for _, t := range l.tasks {
		t.stop()
	}
}

// runReadyTasks runs tasks until each has ended or is waiting.
func (l *Loop) runReadyTasks() {
	for progressed := true; progressed; {
		progressed = false

		// A task may start others, so the list can grow during the pass.
		for i := 0; i < len(l.tasks); i++ {
			t := l.tasks[i]
			if t.ready != nil && !t.ready() {
				continue
			}

			l.current = t
			progressed = true
			if _, alive := t.resume(); !alive {
				l.tasks = slices.Delete(l.tasks, i, i+1)
				i--
			}
		}
	}
}

func (l *Loop) nextInput() (id uint64, at time.Duration, err error) {
	switch {
	case l.world.Script != nil:
		return l.nextScripted()
	case len(l.queued) > 0:
		id = l.runQueued()
	default:
		id, err = l.awaitWorkOrAlarm()
	}
	return id, l.elapsed(), err
}

func (l *Loop) runQueued() (id uint64) {
	i := l.world.Order(len(l.queued))
	w := l.queued[i]
	l.queued = slices.Delete(l.queued, i, i+1)

	w.run(l.ctx)
	return w.id
}

func (l *Loop) awaitWorkOrAlarm() (id uint64, err error) {
	idle := l.running == 0
	if idle && len(l.alarms) == 0 {
		return 0, errors.New("internal error: every task waits and nothing is under way")
	}

	var alarm <-chan time.Time
	if len(l.alarms) > 0 {
		alarm = l.world.Clock.After(l.alarms[0]-l.elapsed(), idle)
	}

	select {
	case w := <-l.finished:
		l.running--
		return w.id, nil
	case <-alarm:
	case <-l.ctx.Done():
	}
	return tick, nil
}

func (l *Loop) elapsed() time.Duration {
	return l.world.Clock.Now().Sub(l.start)
}

// nextScripted waits for the input that the script names next.
func (l *Loop) nextScripted() (id uint64, at time.Duration, err error) {
	id, at, err = l.world.Script.Next()
	if errors.Is(err, io.EOF) {
		return 0, 0, ErrScriptEnded
	}
	if err != nil || id == tick {
		return id, at, err
	}

	wanted := l.pending[id]
	if wanted == nil {
		return 0, 0, fmt.Errorf("%w: input %d is not under way", ErrDiverged, id)
	}
	for !wanted.arrived {
		w := <-l.finished
		w.arrived = true
		l.running--
	}
	return id, at, nil
}

// take makes an input visible to the tasks.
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
