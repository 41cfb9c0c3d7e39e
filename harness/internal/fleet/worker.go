package fleet

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/worker"

	"github.com/mynah-indexer/mynah/harness/internal/store"
	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/tapes"
)

// Worker runs spans. It keeps nothing that another could not make again.
type Worker struct {
	// Server is any store on the server that jobs' stores are on. If Confined, they must lie within it.
	Server   *store.Store
	Confined bool
	// Settings may list the endpoints of several chains. Each run leaves out those of others.
	Settings  indexer.Settings
	Transport http.RoundTripper
	MaxJobs   int
	// Drain is how long spans that are under way may go on after the worker is told to stop.
	Drain   time.Duration
	Scratch string
	Status  *Status
	Log     *slog.Logger
	Secrets *tapes.Secrets
	// An error reaches the submitter as a number and a text, which ExitCode and Explain give.
	// The number also tells what no retry would mend: a failed check or bad input.
	ExitCode func(error) int
	Explain  func(error) string

	// renewedLeases has the runs whose leases this worker has renewed lately.
	renewedLeases sync.Map

	nests     cache[*nest.Nest]
	children  cache[indexer.Lineage]
	tapeLists cache[[]store.Entry]
	tapes     cache[*tapes.Tape]
}

// Serve takes work from a pool until ctx ends.
func (w *Worker) Serve(ctx context.Context, pool *Pool) error {
	fatal := make(chan error, 1)
	running := worker.New(pool.client, pool.Queue, worker.Options{
		MaxConcurrentActivityExecutionSize: w.MaxJobs,
		WorkerStopTimeout:                  w.Drain,
		MaxHeartbeatThrottleInterval:       heartbeatEvery,
		// Otherwise the worker that runs a group's workflow would be first in line for its spans.
		DisableEagerActivities: true,
		OnFatalError:           func(err error) { fatal <- err },
	})
	registerWorkflows(running)
	w.registerActivities(running)

	if err := running.Start(); err != nil {
		return err
	}
	w.Status.setTaking(true)

	select {
	case err := <-fatal:
		return err
	case <-ctx.Done():
	}

	w.Status.setTaking(false)
	running.Stop()
	return nil
}

func (w *Worker) registerActivities(registry worker.ActivityRegistry) {
	register := func(name string, run any) {
		registry.RegisterActivityWithOptions(run, activity.RegisterOptions{Name: name})
	}

	register(planActivity, asActivity(w, "plan", (*task).settle))
	register(gatherActivity, asActivity(w, "gather", (*task).gather))
	register(commitActivity, asActivity(w, "commit", (*task).commit))
	register(abandonActivity, asActivity(w, "abandon", (*task).abandon))
	register(spanActivity, func(ctx context.Context, p plan, i int) (built, error) {
		entry := p.entry(i)
		what := fmt.Sprintf("blocks %d to %d", entry.From, entry.To)
		build := func(t *task, ctx context.Context) (built, error) { return t.span(ctx, entry) }
		return asActivity(w, what, build)(ctx, p)
	})
}

// asActivity returns an activity that does some work in a task of its own. Meanwhile
// it tells Temporal that the worker is alive, and the store that the job is.
func asActivity[T any](w *Worker, what string, work func(*task, context.Context) (T, error)) func(context.Context, plan) (T, error) {
	return func(ctx context.Context, p plan) (T, error) {
		running := &Running{Job: p.id(), Work: what, Attempt: int(activity.GetInfo(ctx).Attempt), Since: time.Now()}
		w.Status.begin(running)
		stopHeartbeat := every(ctx, heartbeatEvery, func(ctx context.Context) { activity.RecordHeartbeat(ctx) })
		defer stopHeartbeat()

		t := &task{worker: w, plan: p, log: w.Log.With("work", what)}
		defer t.close()

		var result T
		err := t.open(ctx)
		if err == nil {
			result, err = work(t, ctx)
		}
		w.Status.end(running, err)

		if err != nil {
			t.log.Warn("the work failed", "attempt", running.Attempt, "because", err)
			return result, w.failure(p, running, err)
		}
		return result, nil
	}
}

// every does some work again and again. stop returns after the last time has ended.
func every(ctx context.Context, interval time.Duration, work func(context.Context)) (stop func()) {
	stopped := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		ticks := time.Tick(interval)
		for {
			select {
			case <-ticks:
				work(ctx)
			case <-stopped:
				return
			}
		}
	})

	return sync.OnceFunc(func() {
		close(stopped)
		running.Wait()
	})
}
