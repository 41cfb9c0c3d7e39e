package fleet

import (
	"fmt"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"
)

// A child workflow runs a group of spans, and the parent starts anew after some groups. So no history grows with the range.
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

// state is what one run of the workflow hands to the next.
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

// stage is kept as a memo, so that progress can be read with no worker up.
type stage struct {
	Searching             bool
	Round, Spans, Started int
}

func withRetries(ctx workflow.Context) workflow.Context {
	return workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: 7 * 24 * time.Hour, HeartbeatTimeout: 8 * heartbeatEvery,
		RetryPolicy: &temporal.RetryPolicy{InitialInterval: time.Second, MaximumInterval: 15 * time.Second, MaximumAttempts: maxAttempts},
	})
}

func runJob(ctx workflow.Context, s state) (Result, error) {
	result, err := s.advance(ctx)
	if err != nil && !workflow.IsContinueAsNewError(err) {
		once, _ := workflow.NewDisconnectedContext(ctx)
		once = workflow.WithActivityOptions(once, workflow.ActivityOptions{ScheduleToCloseTimeout: time.Minute, RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: 1}})
		_ = workflow.ExecuteActivity(once, abandonActivity, s.Plan).Get(once, nil) // a lease also ends by itself, and gc clears the rest
	}
	return result, err
}

// advance does one run's share of a stage.
func (s *state) advance(ctx workflow.Context) (result Result, err error) {
	if ctx = withRetries(ctx); s.Plan.Run == "" {
		s.Plan.Run = workflow.GetInfo(ctx).FirstRunID
		if err := workflow.ExecuteActivity(ctx, planActivity, s.Plan).Get(ctx, &s.Plan); err != nil {
			return result, err
		}
	}
	if err := s.runGroups(ctx); err != nil {
		return result, err
	}
	switch {
	case s.Next < s.Plan.spans():
	case s.Plan.Searching:
		s.Next, err = 0, workflow.ExecuteActivity(ctx, gatherActivity, s.Plan).Get(ctx, &s.Plan)
	default:
		err = workflow.ExecuteActivity(ctx, commitActivity, s.Plan).Get(ctx, &result)
		result.Work = s.Work
		return result, err
	}
	if err != nil {
		return result, err
	}
	return result, workflow.NewContinueAsNewError(ctx, jobWorkflow, *s)
}

func (s *state) runGroups(ctx workflow.Context) (err error) {
	p, info, selector, running := s.Plan, workflow.GetInfo(ctx), workflow.NewSelector(ctx), 0
	for end := min(p.spans(), s.Next+groupsPerRun*groupSpans); err == nil && (s.Next < end || running > 0); {
		if s.Next == end || running == groupsAtOnce {
			selector.Select(ctx)
			continue
		}
		g := group{p, s.Next, min(groupSpans, end-s.Next)}
		child := workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{WorkflowID: fmt.Sprintf("%s/%s/%d", info.WorkflowExecution.ID, info.WorkflowExecution.RunID, g.First)})
		selector.AddFuture(workflow.ExecuteChildWorkflow(child, groupWorkflow, g), func(done workflow.Future) {
			var work Work
			err, running = done.Get(ctx, &work), running-1
			s.Work.add(work)
		})
		s.Next, running = s.Next+g.Count, running+1
		err = workflow.UpsertMemo(ctx, map[string]any{stageMemo: stage{p.Searching, p.Round, p.spans(), s.Next}})
	}
	return err
}

// built is all that a worker says of a span.
type built struct {
	Record string
	Work
}

func runGroup(ctx workflow.Context, g group) (work Work, err error) {
	selector := workflow.NewSelector(ctx)
	for i := range g.Count {
		selector.AddFuture(workflow.ExecuteActivity(withRetries(ctx), spanActivity, g.Plan, g.First+i), func(done workflow.Future) {
			var span built
			err = done.Get(ctx, &span)
			work.add(span.Work)
		})
	}
	for i := 0; i < g.Count && err == nil; i++ {
		selector.Select(ctx)
	}
	return work, err
}
