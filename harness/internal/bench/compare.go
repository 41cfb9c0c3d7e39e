package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"time"

	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/verify"
)

const (
	confidence = 0.95
	// minPairs is the fewest whose median has an interval of that confidence.
	minPairs = 6
)

// Comparison measures a candidate against a base, in pairs of runs.
//
// A shared machine's speed varies twofold, but two processes that run at once on
// one core meet the same machine, so the ratio of their CPU times is steady. That
// cannot see waiting or lost parallelism, for which the two also run in turn.
type Comparison struct {
	Base, Candidate Job
	// CPU and Wall are the slowdowns that must be caught, such as 0.05.
	CPU, Wall float64
	Budget    time.Duration
}

// trial is one ratio that is being sampled.
type trial struct {
	name     string
	slowdown float64
	ratios   []float64
}

// verdict tells a candidate that is as slow as the slowdown from one that is no
// slower: the interval must rule one of them out, and the median be nearer the other.
func (t *trial) verdict() reports.Status {
	switch e := reports.NewEstimate(t.ratios, confidence); {
	case len(t.ratios) < minPairs:
	case e.Low > 1+0.2*t.slowdown && e.Median > 1+t.slowdown/2:
		return reports.Fail
	case e.High < 1+0.8*t.slowdown && e.Median < 1+t.slowdown/2:
		return reports.Pass
	}
	return reports.Unclear
}

func (t *trial) report(r *reports.Report) {
	check := reports.Check{Name: t.name, Status: t.verdict(), Summary: "no pair of runs fitted in the time; raise --budget, or use a shorter tape"}
	if len(t.ratios) > 0 {
		e := reports.NewEstimate(t.ratios, confidence)
		r.Comparisons = append(r.Comparisons, reports.Comparison{Name: t.name, Ratios: t.ratios, Estimate: e})
		check.Summary = fmt.Sprintf("the candidate takes %.3f times the base's (%.3f to %.3f, %d pairs); the slowdown to catch is %.3g%%", e.Median, e.Low, e.High, len(t.ratios), 100*t.slowdown)
	}
	if check.Status == reports.Unclear && len(t.ratios) > 0 {
		check.Summary += "; raise --budget to tell"
	}
	r.Add(check)
}

var (
	errBudget  = errors.New("the time is spent")
	errDigests = errors.New("the two sides give different rows, so their times cannot be compared")
)

// Run samples until both answers are clear or the budget is spent, and adds them to a report.
func (c Comparison) Run(ctx context.Context, r *reports.Report) error {
	ctx, cancel := context.WithTimeoutCause(ctx, c.Budget, errBudget)
	defer cancel()
	cpu, wall := &trial{name: "CPU time", slowdown: c.CPU}, &trial{name: "wall time", slowdown: c.Wall}
	// Another program's work may be done by a server that it only talks to.
	paired := c.Base.Command == "" && c.Candidate.Command == ""
	first, err := c.pair(ctx, paired, false)
	for paired && err == nil && cpu.verdict() == reports.Unclear && ctx.Err() == nil {
		var s [2]Sample
		if s, err = c.pair(ctx, true, len(cpu.ratios)%2 == 1); err == nil {
			cpu.ratios = append(cpu.ratios, s[1].CPU.Seconds()/s[0].CPU.Seconds())
		}
	}
	for err == nil && wall.verdict() == reports.Unclear {
		var s [2]Sample
		if s, err = c.pair(ctx, false, len(wall.ratios)%2 == 1); err != nil {
			break
		}
		ratio := wallRatio(s[0], s[1])
		if paired { // how far this pair's CPU times stray from their known ratio is the machine's doing
			ratio *= reports.NewEstimate(cpu.ratios, confidence).Median / (s[1].CPU.Seconds() / s[0].CPU.Seconds())
		}
		wall.ratios = append(wall.ratios, ratio)
	}
	if errors.Is(err, errDigests) {
		r.Add(reports.Judge("digest", "", []string{err.Error()}))
		return nil
	} else if err != nil && !errors.Is(err, errBudget) {
		return err
	}
	for _, s := range first {
		if s.Digest != "" {
			verify.Describe(r, s.Summary)
		}
	}
	if paired {
		cpu.report(r)
	}
	wall.report(r)
	return nil
}

// wallRatio takes out the time spent waiting for a core. On a loaded machine that
// would leave a parallel build hardly faster than one that has lost its parallelism.
func wallRatio(base, candidate Sample) float64 {
	if base.CoreShare == 0 || candidate.CoreShare == 0 {
		return candidate.Wall.Seconds() / base.Wall.Seconds()
	}
	alone := func(s Sample) float64 {
		return max(s.Wall.Seconds()*s.CoreShare, s.CPU.Seconds()/float64(runtime.NumCPU()))
	}
	return alone(candidate) / alone(base)
}

// pair runs both sides, together on one core or in turn. Swapping the order evens out its effect.
func (c Comparison) pair(ctx context.Context, together, swapped bool) (samples [2]Sample, err error) {
	jobs, order, failures := [2]Job{c.Base, c.Candidate}, []int{0, 1}, [2]error{}
	if swapped {
		order = []int{1, 0}
	}
	var group sync.WaitGroup
	for _, side := range order {
		jobs[side].pinned = together
		if group.Go(func() { samples[side], failures[side] = jobs[side].Once(ctx) }); !together {
			group.Wait()
		}
	}
	group.Wait()
	if err = cmp.Or(failures[0], failures[1]); err == nil && samples[0].Digest != "" && samples[1].Digest != "" && samples[0].Digest != samples[1].Digest {
		err = fmt.Errorf("%w: %s and %s", errDigests, samples[0].Digest, samples[1].Digest)
	}
	return samples, err
}
