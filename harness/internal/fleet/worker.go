package fleet

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/mynah-indexer/mynah/harness/internal/store"
	"github.com/mynah-indexer/mynah/indexer/ingest"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/proof"
	"github.com/mynah-indexer/mynah/indexer/rpc"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify/replay"
)

// Worker runs spans. It keeps nothing that another could not make again.
type Worker struct {
	// Server is any store on the server that jobs' stores are on. If Confined, they must lie within it.
	Server   *store.Store
	Confined bool
	// Settings may list the endpoints of several chains.
	Settings  ingest.Settings
	Transport http.RoundTripper
	MaxJobs   int
	// Drain is how long spans that are under way may go on after it is told to stop.
	Drain   time.Duration
	Scratch string
	Status  *Status
	Log     *slog.Logger
	Secrets *tapes.Secrets
	// ExitCode tells what no retry would mend: a failed check or bad input.
	ExitCode func(error) int

	leases   leases
	nests    shared[*nest.Nest]
	lineages shared[ingest.Lineage]
	lists    shared[[]store.Entry]
	tapes    shared[*tapes.Tape]
}

// errUnfit is a job that another worker may be able to do.
var errUnfit = errors.New("this worker cannot take the job")

// Serve takes work from a pool until ctx ends.
func (w *Worker) Serve(ctx context.Context, pool *Pool) error {
	fatal := make(chan error, 1)
	running := worker.New(pool.client, pool.Queue, worker.Options{
		MaxConcurrentActivityExecutionSize: w.MaxJobs, WorkerStopTimeout: w.Drain, MaxHeartbeatThrottleInterval: heartbeatEvery,
		DisableEagerActivities: true, OnFatalError: func(err error) { fatal <- err },
	})
	registerWorkflows(running)
	for name, run := range map[string]any{
		planActivity: func(ctx context.Context, p plan) (plan, error) { return attend(ctx, w, p, "plan", (*task).settle) },
		gatherActivity: func(ctx context.Context, p plan) (plan, error) {
			return attend(ctx, w, p, "gather", (*task).gather)
		},
		commitActivity:  func(ctx context.Context, p plan) (Result, error) { return attend(ctx, w, p, "commit", (*task).commit) },
		abandonActivity: func(ctx context.Context, p plan) (bool, error) { return attend(ctx, w, p, "abandon", (*task).abandon) },
		spanActivity: func(ctx context.Context, p plan, i int) (built, error) {
			e := p.entry(i)
			return attend(ctx, w, p, fmt.Sprintf("blocks %d to %d", e.From, e.To), func(t *task, ctx context.Context) (built, error) { return t.span(ctx, e) })
		},
	} {
		running.RegisterActivityWithOptions(run, activity.RegisterOptions{Name: name})
	}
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

func registerWorkflows(w worker.WorkflowRegistry) {
	w.RegisterWorkflowWithOptions(runJob, workflow.RegisterOptions{Name: jobWorkflow})
	w.RegisterWorkflowWithOptions(runGroup, workflow.RegisterOptions{Name: groupWorkflow})
}

// attend does one activity, while telling Temporal and the store that it is alive.
func attend[T any](ctx context.Context, w *Worker, p plan, what string, work func(*task, context.Context) (T, error)) (result T, err error) {
	info := activity.GetInfo(ctx)
	end := w.Status.begin(Running{Job: p.id(), Work: what, Attempt: int(info.Attempt), Since: time.Now()})
	defer every(ctx, heartbeatEvery, func(ctx context.Context) { activity.RecordHeartbeat(ctx) })()
	t := &task{Worker: w, plan: p, log: w.Log.With("work", what)}
	defer t.close()
	if err = t.open(ctx); err == nil {
		result, err = work(t, ctx)
	}
	if end(err); err == nil {
		return result, nil
	}
	t.log.Warn("the work failed", "attempt", info.Attempt, "because", err)
	code := w.ExitCode(err)
	_, missed := errors.AsType[*tapes.Miss](err)
	lacking := missed || errors.Is(err, replay.ErrNotCovered)
	if p.Kind == Audit && (lacking && p.Whole || errors.Is(err, tapes.ErrDamaged)) {
		code = exitFailed
	}
	final := code != exitUnfinished || lacking || errors.Is(err, proof.ErrUnknownRules)
	// What is wrong with this worker's own configuration may be right on another.
	if errors.Is(err, errUnfit) || errors.Is(err, store.ErrConfig) || p.Kind == Live && errors.Is(err, rpc.ErrWrongChain) {
		code, final = exitBadInput, p.Area == "" && info.Attempt >= maxUnfitAttempts
	}
	return result, temporal.NewApplicationErrorWithOptions(what+": "+w.withoutServers(err.Error()), strconv.Itoa(code), temporal.ApplicationErrorOptions{NonRetryable: final})
}

const exitFailed, exitBadInput, exitUnfinished = 1, 2, 3

// maxUnfitAttempts lets a job find another worker while a pool is being changed. Once one has planned it, a fit one is known to exist.
const maxUnfitAttempts = 5

var serverPattern = regexp.MustCompile(`https?://[^\s"]+|\b\d{1,3}(\.\d{1,3}){3}(:\d+)?|\[[0-9a-f:]+\](:\d+)?`)

// withoutServers makes an error fit for a workflow's history. The worker's own log has it whole.
func (w *Worker) withoutServers(message string) string {
	const hidden = "(a worker's endpoint)"
	message = serverPattern.ReplaceAllString(string(w.Secrets.Mask([]byte(message))), hidden)
	for _, endpoint := range slices.Concat(w.Settings.Endpoints, w.Settings.StateEndpoints, w.Settings.Gateways, []string{"//" + w.Server.Server()}) {
		if u, err := url.Parse(strings.TrimSpace(endpoint)); err == nil && u.Hostname() != "" {
			message = regexp.MustCompile(`\b`+regexp.QuoteMeta(u.Hostname())+`\b(:\d+)?`).ReplaceAllLiteralString(message, hidden)
		}
	}
	return message
}
