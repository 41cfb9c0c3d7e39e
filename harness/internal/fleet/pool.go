package fleet

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"
)

// Pool is the workers on one of Temporal's task queues.
type Pool struct {
	Address, Namespace, Queue string
	// Patience is how long a submitter waits while no worker is there.
	Patience time.Duration
	// Progress is told how a submitted job is doing, every second.
	Progress func(Progress)

	client client.Client
}

// Progress is how far a job's stage is.
type Progress struct {
	Stage                string
	Done, Spans, Running int
	// Waiting says what holds it up, if anything does.
	Waiting string
}

// Failure is how a job ended on a worker.
type Failure struct {
	ExitCode int
	Message  string
}

func (f *Failure) Error() string { return f.Message }

// Dial connects to Temporal. Only its client's errors are logged, since a worker tells of its own.
func (p *Pool) Dial(ctx context.Context, logger *slog.Logger) (err error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	p.client, err = client.DialContext(ctx, client.Options{HostPort: p.Address, Namespace: p.Namespace, Logger: log.NewStructuredLogger(slog.New(warnings{logger.Handler()}))})
	if err != nil {
		return fmt.Errorf("there is no Temporal server at %s: %w; check --temporal", p.Address, err)
	}
	return nil
}

type warnings struct{ slog.Handler }

func (warnings) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }

func (w warnings) WithAttrs(attrs []slog.Attr) slog.Handler {
	return warnings{w.Handler.WithAttrs(attrs)}
}

func (w warnings) Handle(ctx context.Context, r slog.Record) error {
	if r.Message == "Activity error." {
		return nil
	}
	return w.Handler.Handle(ctx, r)
}

// Close ends the connection.
func (p *Pool) Close() { p.client.Close() }

// run starts a job, or finds it running, and waits for its end. If ctx ends first, the job goes on.
func (p *Pool) run(ctx context.Context, job Job) (result Result, err error) {
	job.Queue = p.Queue
	run, err := p.client.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
		ID: job.id(), TaskQueue: p.Queue, WorkflowIDConflictPolicy: enums.WORKFLOW_ID_CONFLICT_POLICY_USE_EXISTING,
	}, jobWorkflow, state{Plan: plan{Job: job}})
	if err != nil {
		return result, fmt.Errorf("starting workflow %s: %w", job.id(), err)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	attended := time.Now()
	stop := every(ctx, time.Second, func(ctx context.Context) {
		progress, manned := p.look(ctx, job.id())
		if manned {
			attended = time.Now()
		} else if time.Since(attended) > p.Patience {
			cancel(fmt.Errorf("for %s, %s", p.Patience, progress.Waiting))
		}
		if p.Progress != nil && ctx.Err() == nil {
			p.Progress(progress)
		}
	})
	err = run.Get(ctx, &result)
	cause := context.Cause(ctx)
	cancel(nil)
	stop()
	if failed, ok := errors.AsType[*temporal.ApplicationError](err); ok {
		code, _ := strconv.Atoi(failed.Type()) // one that is not ours has none
		return result, &Failure{code, failed.Message()}
	} else if err != nil && cause != nil {
		return result, fmt.Errorf("%w\nWorkflow %s goes on; the same command attaches to it again", cause, job.id())
	}
	return result, err
}

func (p *Pool) describe(ctx context.Context, id string) (*workflowservice.DescribeWorkflowExecutionResponse, error) {
	described, err := p.client.DescribeWorkflow(ctx, id, "")
	if err != nil {
		return nil, err
	}
	return described.RawResponse, nil
}

// look asks the server alone, so that it can tell when no worker is there.
func (p *Pool) look(ctx context.Context, id string) (progress Progress, manned bool) {
	progress.Stage = "planning"
	job, err := p.describe(ctx, id)
	if err != nil {
		return Progress{Stage: progress.Stage, Waiting: "Temporal does not answer: " + err.Error()}, false
	}
	var s stage
	if memo := job.GetWorkflowExecutionInfo().GetMemo().GetFields()[stageMemo]; memo != nil && converter.GetDefaultDataConverter().FromPayload(memo, &s) == nil {
		if progress.Stage, progress.Spans, progress.Done = "rows", s.Spans, s.Started; s.Searching {
			progress.Stage = fmt.Sprint("children, round ", s.Round+1)
		}
	}
	pending := job.GetPendingActivities()
	for _, child := range job.GetPendingChildren() {
		const unscheduled = 4 // the events of a workflow that has done nothing yet
		g, _ := p.describe(ctx, child.GetWorkflowId())
		pending, progress.Done = append(pending, g.GetPendingActivities()...), progress.Done-len(g.GetPendingActivities())
		if g.GetWorkflowExecutionInfo().GetHistoryLength() <= unscheduled {
			progress.Done -= groupSpans
		}
	}
	progress.Done = max(progress.Done, 0)
	for _, a := range pending {
		if a.GetState() == enums.PENDING_ACTIVITY_STATE_STARTED {
			progress.Running++
		}
		if a.GetLastFailure() != nil {
			progress.Waiting = "retrying after " + a.GetLastFailure().GetMessage()
		}
	}
	if queue, _ := p.client.DescribeTaskQueue(ctx, p.Queue, enums.TASK_QUEUE_TYPE_WORKFLOW); progress.Running == 0 && len(queue.GetPollers()) == 0 {
		progress.Waiting = fmt.Sprintf("no worker has taken from the queue %q; start one with `mynah worker`", p.Queue)
		return progress, false
	}
	return progress, true
}
