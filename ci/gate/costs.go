package gate

import (
	"context"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/mynah-indexer/mynah/reports"
)

// Meter measures the build in processes of its own. A method that is given a report adds what it finds to it.
type Meter interface {
	// Count replays in a way that makes the same requests every time.
	Count(ctx context.Context, g Gate) (requests, allocations uint64, err error)
	// Memory judges the peak memory of replays, which must give the digest.
	Memory(ctx context.Context, r *reports.Report, g Gate, digest string, limit uint64) error
	// Query times a statement on the dataset in data. For one that is wrong it returns query.ErrStatement.
	Query(ctx context.Context, r *reports.Report, g Gate, data, sql string) (median time.Duration, err error)
	PointRead(ctx context.Context, r *reports.Report, data string) (median time.Duration, err error)
	Tip(ctx context.Context, r *reports.Report, maxWrites float64) error
	Compare(ctx context.Context, r *reports.Report, g Gate, c Comparison) error
}

// Comparison asks whether a gate's replay is slower than a base's.
type Comparison struct {
	// Build is the base's binary or its revision of mynah. If empty, it is the running binary.
	Build string
	// Dir is the folder of the base's nest. If empty, it is the gate's own.
	Dir string

	// CPU and Wall are the slowdowns to catch.
	CPU, Wall float64
	Budget    time.Duration
}

// allocationSlack covers the few allocations that vary with the runtime's scheduling.
const allocationSlack = 1.1

// counting is a replay in the background that counts requests and allocations.
type counting struct {
	cancel  context.CancelFunc
	running sync.WaitGroup

	requests    uint64
	allocations uint64
	err         error
}

func (j *judge) startCounting(ctx context.Context) *counting {
	ctx, cancel := context.WithCancel(ctx)
	c := &counting{cancel: cancel}

	if g := j.gate; g.MaxRequests != nil || g.MaxAllocationsPerEvent != nil {
		c.running.Go(func() { c.requests, c.allocations, c.err = j.options.Meter.Count(ctx, g) })
	}
	return c
}

func (c *counting) stop() {
	c.cancel()
	c.running.Wait()
}

// judgeCosts measures memory and times with nothing else running, so that they are the build's own.
func (j *judge) judgeCosts(ctx context.Context, counted *counting) error {
	counted.running.Wait()
	if counted.err != nil {
		return counted.err
	}

	if j.gate.maxRSS > 0 {
		if err := j.options.Meter.Memory(ctx, j.report, j.gate, j.built.summary.Digest, j.gate.maxRSS); err != nil {
			return err
		}
	}
	if err := j.judgeRequests(counted.requests); err != nil {
		return err
	}
	if err := j.judgeAllocations(counted.allocations); err != nil {
		return err
	}

	if j.options.SkipTiming {
		g := j.gate
		if len(g.Queries) > 0 || g.maxPointRead > 0 || g.MaxTipWrites != nil || g.Throughput != nil || j.base.build != "" {
			j.report.Note("not judged", "latencies and throughput")
		}
		return nil
	}
	if err := j.judgeLatencies(ctx); err != nil {
		return err
	}
	return j.judgeThroughput(ctx)
}

func (j *judge) judgeRequests(requests uint64) error {
	if j.gate.MaxRequests == nil {
		return nil
	}

	limit := *j.gate.MaxRequests
	if j.options.Update {
		limit = requests
		if err := j.edits.set(j.index, "max_requests", fmt.Sprint(limit)); err != nil {
			return err
		}
	}

	j.report.Add(reports.AtMost("requests", float64(requests), float64(limit), reports.Count))
	return nil
}

func (j *judge) judgeAllocations(allocations uint64) error {
	if j.gate.MaxAllocationsPerEvent == nil {
		return nil
	}

	perEvent := float64(allocations) / float64(max(1, j.built.summary.Rows))
	limit := *j.gate.MaxAllocationsPerEvent
	if j.options.Update {
		limit = math.Ceil(1000*allocationSlack*perEvent) / 1000
		if err := j.edits.set(j.index, "max_allocations_per_event", fmt.Sprint(limit)); err != nil {
			return err
		}
	}

	check := reports.AtMost("allocations per event", perEvent, limit, reports.Count)
	check.Summary = "mynah's backfill made " + check.Summary
	j.report.Add(check)
	return nil
}

func (j *judge) judgeLatencies(ctx context.Context) error {
	meter := j.options.Meter
	for _, q := range j.gate.Queries {
		name := fmt.Sprintf("time of %.60s", q.SQL)
		median, err := meter.Query(ctx, j.report, j.gate, j.built.dir, q.SQL)
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err != nil:
			j.report.Add(j.checkFor(name, err))
		default:
			j.report.Add(reports.AtMost(name, median.Seconds(), q.maxTime.Seconds(), reports.Seconds))
		}
	}

	if j.gate.maxPointRead > 0 {
		median, err := meter.PointRead(ctx, j.report, j.built.dir)
		if err != nil {
			return err
		}
		j.report.Add(reports.AtMost("time of a point read", median.Seconds(), j.gate.maxPointRead.Seconds(), reports.Seconds))
	}

	if j.gate.MaxTipWrites != nil {
		return meter.Tip(ctx, j.report, *j.gate.MaxTipWrites)
	}
	return nil
}

func (j *judge) judgeThroughput(ctx context.Context) error {
	// To give another build as the base is to ask for this comparison, even if the gate does not.
	t := j.gate.Throughput
	if t == nil && j.base.build == "" {
		return nil
	}
	if t == nil {
		t = &Throughput{CPU: DefaultCPU, Wall: DefaultWall, budget: DefaultBudget}
	}

	against, err := j.throughputBase(ctx, t)
	if err != nil {
		return err
	}

	comparison := Comparison{Build: against.build, CPU: t.CPU, Wall: t.Wall, Budget: t.budget}
	switch {
	case against == base{}:
		j.unclear("throughput", "there is no base to compare with")
		return nil
	case against == j.base && j.baseHasOtherRows:
		j.report.Note("not judged", "throughput, because the base's nest does other work")
		return nil
	case against.tree != nil:
		comparison.Dir, err = against.tree.Counterpart(j.gate.Dir)
		if err != nil {
			return err
		}
	}
	return j.options.Meter.Compare(ctx, j.report, j.gate, comparison)
}

// throughputBase chooses between the base in the options and the gate's own. The
// first wins, except that a revision of the nest does not displace a binary.
func (j *judge) throughputBase(ctx context.Context, t *Throughput) (base, error) {
	// A binary is relative to the file, as a tape is.
	binary := j.file.resolve(t.Base)

	switch {
	case j.base.build != "":
		return j.base, nil
	case isFile(binary):
		return base{build: binary}, nil
	case j.base.tree != nil:
		return j.base, nil
	default:
		return j.file.findBase(ctx, t.Base, j.scratch)
	}
}
