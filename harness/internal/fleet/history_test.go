package fleet

import (
	"context"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/mynah-indexer/mynah/harness/testkit"
)

// The real workflows run on a real server. Only the first group runs its activities, since all groups are alike.
func TestHistoryStaysBoundedAtAHundredThousandSpans(t *testing.T) {
	const spans = 100_000
	pool := &Pool{Address: testkit.StartTemporal(t), Queue: "history", Patience: time.Minute}
	testkit.Check(t, pool.Dial(t.Context(), slog.Default()))
	defer pool.Close()
	var next atomic.Int64
	w := worker.New(pool.client, pool.Queue, worker.Options{})
	w.RegisterWorkflowWithOptions(runJob, workflow.RegisterOptions{Name: jobWorkflow})
	w.RegisterWorkflowWithOptions(func(ctx workflow.Context, g group) (Work, error) {
		if g.First == 0 {
			return runGroup(ctx, g)
		}
		return Work{Reused: g.Count}, nil
	}, workflow.RegisterOptions{Name: groupWorkflow})
	for name, run := range map[string]any{
		planActivity: func(_ context.Context, p plan) (plan, error) {
			p.SpanBlocks, p.Last = 10, 10*spans-1
			return p, nil
		},
		spanActivity: func(_ context.Context, p plan, i int) (built, error) {
			next.Add(int64(i))
			return built{Record: p.entry(i).Record, Work: Work{Built: 1}}, nil
		},
		commitActivity: func(context.Context, plan) (Result, error) { return Result{}, nil },
	} {
		w.RegisterActivityWithOptions(run, activity.RegisterOptions{Name: name})
	}
	testkit.Check(t, w.Start())
	defer w.Stop()
	if result := testkit.Must(pool.run(t.Context(), Job{Kind: Live}))(t); result.Work != (Work{Built: groupSpans, Reused: spans - groupSpans}) || next.Load() != groupSpans*(groupSpans-1)/2 {
		t.Fatal(result.Work, next.Load())
	}
	var events, bytes int64
	testkit.Eventually(t, "the list of workflows", func() bool {
		all := testkit.Must(pool.client.ListWorkflow(t.Context(), &workflowservice.ListWorkflowExecutionsRequest{Query: "ExecutionStatus != 'Running'", PageSize: 1000}))(t).GetExecutions()
		for _, e := range all {
			events, bytes = max(events, e.GetHistoryLength()), max(bytes, e.GetHistorySizeBytes())
		}
		return len(all) == spans/groupSpans+2
	})
	// Temporal warns at 10,240 events or 10 MB.
	if t.Logf("the longest history has %d events, the largest %d bytes", events, bytes); events < groupSpans || events > 5000 || bytes > 2<<20 {
		t.Fail()
	}
}
