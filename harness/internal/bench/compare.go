package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/verify"
)

// Comparison measures a candidate against a base, in pairs of runs.
//
// A shared machine's speed varies twofold, but two processes that run at once on
// one core meet the same machine, so the ratio of their CPU times is steady. That
// ratio cannot show waiting or lost parallelism, so the two also run in turn.
type Comparison struct {
	Base, Candidate Job
	// CPU and Wall are the slowdowns that must be caught, such as 0.05.
	CPU, Wall float64
	Budget    time.Duration
}

// A pair is one run of each side.
type pair struct {
	base, candidate Sample
}

func (p pair) cpuRatio() float64 { return p.candidate.CPU.Seconds() / p.base.CPU.Seconds() }

// wallRatio takes out the time spent waiting for a core. On a loaded machine that
// time would make a parallel build seem hardly faster than one that has lost its parallelism.
func (p pair) wallRatio() float64 {
	if p.base.CoreShare == 0 || p.candidate.CoreShare == 0 {
		return p.candidate.Wall.Seconds() / p.base.Wall.Seconds()
	}

	alone := func(s Sample) float64 {
		fastestPossible := s.CPU.Seconds() / float64(runtime.NumCPU())
		return max(s.Wall.Seconds()*s.CoreShare, fastestPossible)
	}
	return alone(p.candidate) / alone(p.base)
}

var (
	errBudget  = errors.New("the time is spent")
	errDigests = errors.New("the two sides give different rows, so their times cannot be compared")
)

// Run samples until both answers are clear or the budget is spent, and adds them to a report.
func (c Comparison) Run(ctx context.Context, r *reports.Report) error {
	ctx, cancel := context.WithTimeoutCause(ctx, c.Budget, errBudget)
	defer cancel()

	cpu := &ratioTest{name: "CPU time", slowdown: c.CPU}
	wall := &ratioTest{name: "wall time", slowdown: c.Wall}
	err := c.sample(ctx, r, cpu, wall)
	if errors.Is(err, errDigests) {
		r.Add(reports.Judge("digest", "", []string{err.Error()}))
		return nil
	}
	if err != nil && !errors.Is(err, errBudget) {
		return err
	}

	if c.bothMynah() {
		cpu.report(r)
	} else {
		r.Note("not compared", "the command's rows, CPU time and memory")
	}
	wall.report(r)
	return nil
}

// bothMynah reports whether CPU times can be compared. Another program's work may
// be done by a server that it only talks to.
func (c Comparison) bothMynah() bool { return c.Base.Command == "" && c.Candidate.Command == "" }

func (c Comparison) sample(ctx context.Context, r *reports.Report, cpu, wall *ratioTest) error {
	warmUp, err := c.runPair(ctx, c.bothMynah(), false)
	if err != nil {
		return err
	}
	for _, s := range []Sample{warmUp.base, warmUp.candidate} {
		if s.Digest != "" {
			verify.Describe(r, s.Summary)
		}
	}

	for c.bothMynah() && cpu.verdict() == reports.Unclear {
		p, err := c.runPair(ctx, true, len(cpu.ratios)%2 == 1)
		if err != nil {
			return err
		}
		cpu.ratios = append(cpu.ratios, p.cpuRatio())
	}

	for wall.verdict() == reports.Unclear {
		p, err := c.runPair(ctx, false, len(wall.ratios)%2 == 1)
		if err != nil {
			return err
		}

		// How far this pair's CPU times stray from their known ratio is the machine's doing.
		ratio := p.wallRatio()
		if c.bothMynah() {
			ratio *= cpu.estimate().Median / p.cpuRatio()
		}
		wall.ratios = append(wall.ratios, ratio)
	}
	return nil
}

// runPair runs both sides, together on one core or in turn. Callers swap the
// order in every other pair, which evens out its effect.
func (c Comparison) runPair(ctx context.Context, together, candidateFirst bool) (pair, error) {
	c.Base.pinned = together
	c.Candidate.pinned = together

	var p pair
	var baseErr, candidateErr error
	runs := []func(){
		func() { p.base, baseErr = c.Base.Once(ctx) },
		func() { p.candidate, candidateErr = c.Candidate.Once(ctx) },
	}
	if candidateFirst {
		slices.Reverse(runs)
	}

	var running sync.WaitGroup
	for _, run := range runs {
		running.Go(run)
		if !together {
			running.Wait()
		}
	}
	running.Wait()

	if err := cmp.Or(baseErr, candidateErr); err != nil {
		return p, err
	}
	if c.bothMynah() && p.base.Digest != p.candidate.Digest {
		return p, fmt.Errorf("%w: %s and %s", errDigests, p.base.Digest, p.candidate.Digest)
	}
	return p, nil
}
