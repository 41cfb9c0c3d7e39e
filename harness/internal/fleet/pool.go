package fleet

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
)

// Pool is the workers on one of Temporal's task queues.
type Pool struct {
	// Namespace may be empty, for that of the environment or else Temporal's default.
	Address, Namespace, Queue string
	// Patience is how long a submitter waits while no worker is there.
	Patience time.Duration
	// Progress, if set, is told every second how a submitted job is doing.
	Progress func(Progress)

	client client.Client
}

// Failure is how a job ended on a worker.
type Failure struct {
	// ExitCode is zero if the failure did not come from a worker's own code.
	ExitCode int
	Message  string
}

func (f *Failure) Error() string { return f.Message }

// run starts a job, or finds it running, and waits for its end. If ctx ends first, the job goes on.
func (p *Pool) run(ctx context.Context, job Job) (Result, error) {
	job.Queue = p.Queue
	id := job.id()
	options := client.StartWorkflowOptions{
		ID:                       id,
		TaskQueue:                p.Queue,
		WorkflowIDConflictPolicy: enums.WORKFLOW_ID_CONFLICT_POLICY_USE_EXISTING,
	}
	execution, err := p.client.ExecuteWorkflow(ctx, options, jobWorkflow, state{Plan: plan{Job: job}})
	if err != nil {
		return Result{}, fmt.Errorf("starting workflow %s: %w", id, err)
	}

	ctx, giveUp := context.WithCancelCause(ctx)
	stopWatching := p.watch(ctx, id, giveUp)
	var result Result
	err = execution.Get(ctx, &result)
	interruption := context.Cause(ctx)
	giveUp(nil)
	stopWatching()

	if failed, ok := errors.AsType[*temporal.ApplicationError](err); ok {
		code, _ := strconv.Atoi(failed.Type()) // A worker puts the exit code there.
		return result, &Failure{ExitCode: code, Message: failed.Message()}
	}
	if err != nil && interruption != nil {
		return result, fmt.Errorf("%w\nWorkflow %s goes on; the same command attaches to it again", interruption, id)
	}
	return result, err
}

// watch reports a job's progress, and gives up once the pool has had no worker for too long.
func (p *Pool) watch(ctx context.Context, id string, giveUp context.CancelCauseFunc) (stop func()) {
	lastAttended := time.Now()
	return every(ctx, time.Second, func(ctx context.Context) {
		progress, attended := p.look(ctx, id)
		if attended {
			lastAttended = time.Now()
		}
		if !attended && time.Since(lastAttended) > p.Patience {
			giveUp(fmt.Errorf("for %s, %s", p.Patience, progress.Waiting))
		}

		if p.Progress != nil && ctx.Err() == nil {
			p.Progress(progress)
		}
	})
}
