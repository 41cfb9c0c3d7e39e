package fleet

import (
	"fmt"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
)

// A child workflow runs a group of spans, and the job's workflow starts anew
// after some groups. So no history grows with the range.
const (
	groupSpans   = 250
	groupsAtOnce = 8
	groupsPerRun = 200
)

// The names by which Temporal knows the workflows and the activities.
const (
	jobWorkflow     = "mynah.job.v1"
	groupWorkflow   = "mynah.group.v1"
	planActivity    = "mynah.plan.v1"
	spanActivity    = "mynah.span.v1"
	gatherActivity  = "mynah.gather.v1"
	commitActivity  = "mynah.commit.v1"
	abandonActivity = "mynah.abandon.v1"
)

const (
	heartbeatEvery = 2 * time.Second
	// maxAttempts outlasts about a quarter of an hour of trouble.
	maxAttempts = 60
	stageMemo   = "stage"
)

// state is what one run of the job's workflow hands to the next.
type state struct {
	Plan plan
	// Next is the stage's first span that has not been handed out.
	Next int
	Work Work
}

// group is the spans First to First+Count-1 of a stage.
type group struct {
	Plan         plan
	First, Count int
}

// stage is kept as a memo of the workflow, so that progress can be read with no worker up.
type stage struct {
	Searching             bool
	Round, Spans, Started int
}

// built is all that a worker says of a span.
type built struct {
	Record string
	Work
}

func registerWorkflows(registry worker.WorkflowRegistry) {
	registry.RegisterWorkflowWithOptions(runJob, workflow.RegisterOptions{Name: jobWorkflow})
	registry.RegisterWorkflowWithOptions(runGroup, workflow.RegisterOptions{Name: groupWorkflow})
}

// withRetries lets an activity run for as long as its worker's heartbeat goes on.
func withRetries(ctx workflow.Context) workflow.Context {
	return workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: 7 * 24 * time.Hour,
		HeartbeatTimeout:    8 * heartbeatEvery,
		RetryPolicy: &temporal.RetryPolicy{
			InitialInterval: time.Second,
			MaximumInterval: 15 * time.Second,
			MaximumAttempts: maxAttempts,
		},
	})
}

func runJob(ctx workflow.Context, s state) (Result, error) {
	result, err := s.advance(withRetries(ctx))
	if err != nil && !workflow.IsContinueAsNewError(err) {
		abandon(ctx, s.Plan)
	}
	return result, err
}

// abandon clears up after a job that has failed or was cancelled. It tries only
// once, since a lease also ends by itself, and a collection removes the rest.
func abandon(ctx workflow.Context, p plan) {
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		ScheduleToCloseTimeout: time.Minute,
		RetryPolicy:            &temporal.RetryPolicy{MaximumAttempts: 1},
	})
	_ = workflow.ExecuteActivity(ctx, abandonActivity, p).Get(ctx, nil)
}

// advance does one run's share of a stage. Unless that ends the job, it hands over to a new run.
func (s *state) advance(ctx workflow.Context) (Result, error) {
	if s.Plan.Run == "" {
		s.Plan.Run = workflow.GetInfo(ctx).FirstRunID
		if err := workflow.ExecuteActivity(ctx, planActivity, s.Plan).Get(ctx, &s.Plan); err != nil {
			return Result{}, err
		}
	}
	if err := s.runGroups(ctx); err != nil {
		return Result{}, err
	}

	stageEnded := s.Next >= s.Plan.spans()
	if stageEnded && !s.Plan.Searching {
		var result Result
		err := workflow.ExecuteActivity(ctx, commitActivity, s.Plan).Get(ctx, &result)
		result.Work = s.Work
		return result, err
	}

	if stageEnded {
		s.Next = 0
		if err := workflow.ExecuteActivity(ctx, gatherActivity, s.Plan).Get(ctx, &s.Plan); err != nil {
			return Result{}, err
		}
	}
	return Result{}, workflow.NewContinueAsNewError(ctx, jobWorkflow, *s)
}

// runGroups runs the stage's next groups, a few at a time, and stops at the first that fails.
func (s *state) runGroups(ctx workflow.Context) error {
	end := min(s.Plan.spans(), s.Next+groupsPerRun*groupSpans)
	selector := workflow.NewSelector(ctx)
	running := 0

	var err error
	groupEnded := func(done workflow.Future) {
		var work Work
		err = done.Get(ctx, &work)
		s.Work.add(work)
		running--
	}

	for err == nil && (s.Next < end || running > 0) {
		if s.Next == end || running == groupsAtOnce {
			selector.Select(ctx)
			continue
		}

		next := group{Plan: s.Plan, First: s.Next, Count: min(groupSpans, end-s.Next)}
		selector.AddFuture(startGroup(ctx, next), groupEnded)
		running++
		s.Next += next.Count

		memo := stage{Searching: s.Plan.Searching, Round: s.Plan.Round, Spans: s.Plan.spans(), Started: s.Next}
		err = workflow.UpsertMemo(ctx, map[string]any{stageMemo: memo})
	}
	return err
}

func startGroup(ctx workflow.Context, g group) workflow.Future {
	parent := workflow.GetInfo(ctx).WorkflowExecution
	id := fmt.Sprintf("%s/%s/%d", parent.ID, parent.RunID, g.First)
	return workflow.ExecuteChildWorkflow(workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{WorkflowID: id}), groupWorkflow, g)
}

// runGroup hands out all of a group's spans at once, and stops at the first that fails.
func runGroup(ctx workflow.Context, g group) (Work, error) {
	var work Work
	var err error
	spanEnded := func(done workflow.Future) {
		var span built
		err = done.Get(ctx, &span)
		work.add(span.Work)
	}

	selector := workflow.NewSelector(ctx)
	for i := range g.Count {
		selector.AddFuture(workflow.ExecuteActivity(withRetries(ctx), spanActivity, g.Plan, g.First+i), spanEnded)
	}
	for i := 0; i < g.Count && err == nil; i++ {
		selector.Select(ctx)
	}
	return work, err
}
