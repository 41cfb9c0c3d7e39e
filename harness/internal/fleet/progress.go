package fleet

import (
	"context"
	"fmt"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/converter"
)

// unstartedHistory is how many events a workflow has before it has done anything.
const unstartedHistory = 4

// Progress is how far a job's stage is.
type Progress struct {
	Stage                string
	Done, Spans, Running int
	// Waiting says what holds the job up, if anything does.
	Waiting string
}

// look finds a job's progress, and whether any worker is there. It asks only the server, so it works with none.
func (p *Pool) look(ctx context.Context, id string) (progress Progress, attended bool) {
	job, err := p.describe(ctx, id)
	if err != nil {
		return Progress{Stage: "planning", Waiting: "Temporal does not answer: " + err.Error()}, false
	}
	progress = progressFromMemo(job)

	// The memo counts the spans that were handed to groups. Those that a group has yet to finish are not done.
	pending := job.GetPendingActivities()
	for _, child := range job.GetPendingChildren() {
		group, _ := p.describe(ctx, child.GetWorkflowId()) // One that cannot be described counts as not started.
		pending = append(pending, group.GetPendingActivities()...)
		progress.Done -= len(group.GetPendingActivities())
		if group.GetWorkflowExecutionInfo().GetHistoryLength() <= unstartedHistory {
			progress.Done -= groupSpans
		}
	}
	progress.Done = max(progress.Done, 0)

	for _, activity := range pending {
		if activity.GetState() == enums.PENDING_ACTIVITY_STATE_STARTED {
			progress.Running++
		}
		if failure := activity.GetLastFailure(); failure != nil {
			progress.Waiting = "retrying after " + failure.GetMessage()
		}
	}

	if progress.Running == 0 && !p.hasPollers(ctx) {
		progress.Waiting = fmt.Sprintf("no worker has taken from the queue %q; start one with `mynah worker`", p.Queue)
		return progress, false
	}
	return progress, true
}

func progressFromMemo(job *workflowservice.DescribeWorkflowExecutionResponse) Progress {
	var s stage
	memo := job.GetWorkflowExecutionInfo().GetMemo().GetFields()[stageMemo]
	if memo == nil || converter.GetDefaultDataConverter().FromPayload(memo, &s) != nil {
		return Progress{Stage: "planning"}
	}

	progress := Progress{Stage: "rows", Spans: s.Spans, Done: s.Started}
	if s.Searching {
		progress.Stage = fmt.Sprint("children, round ", s.Round+1)
	}
	return progress
}

func (p *Pool) describe(ctx context.Context, id string) (*workflowservice.DescribeWorkflowExecutionResponse, error) {
	described, err := p.client.DescribeWorkflow(ctx, id, "")
	if err != nil {
		return nil, err
	}
	return described.RawResponse, nil
}

func (p *Pool) hasPollers(ctx context.Context) bool {
	queue, err := p.client.DescribeTaskQueue(ctx, p.Queue, enums.TASK_QUEUE_TYPE_WORKFLOW)
	return err == nil && len(queue.GetPollers()) > 0
}
