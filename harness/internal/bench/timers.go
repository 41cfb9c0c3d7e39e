package bench

import (
	"context"
	"errors"
	"time"

	"github.com/mynah-indexer/mynah/reports"
)

// A Timer does some work once, and returns how long that took.
type Timer func(context.Context) (time.Duration, error)

// CompareTimes runs two timers in turn until it is clear whether the candidate has the slowdown, or
// until the budget is spent. It adds the verdict to a report.
func CompareTimes(ctx context.Context, r *reports.Report, base, candidate Timer, slowdown float64, budget time.Duration) error {
	// The base's first run may have to build it, so it is outside the budget and is not counted.
	if _, err := base(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, budget, errBudget)
	defer cancel()

	wall := &ratioTest{name: "wall time", slowdown: slowdown}
	for wall.verdict() == reports.Unclear {
		ratio, err := timePair(ctx, base, candidate, len(wall.ratios)%2 == 1)
		if err != nil && errors.Is(context.Cause(ctx), errBudget) {
			break
		}
		if err != nil {
			return err
		}
		wall.ratios = append(wall.ratios, ratio)
	}
	wall.report(r)
	return nil
}

// timePair returns the candidate's time divided by the base's.
func timePair(ctx context.Context, base, candidate Timer, candidateFirst bool) (float64, error) {
	if candidateFirst {
		inverse, err := timePair(ctx, candidate, base, false)
		return 1 / inverse, err
	}

	baseTime, err := base(ctx)
	if err != nil {
		return 0, err
	}
	candidateTime, err := candidate(ctx)
	return candidateTime.Seconds() / baseTime.Seconds(), err
}
