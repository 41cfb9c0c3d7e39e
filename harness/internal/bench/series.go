package bench

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/verify"
)

// Series is a benchmark: a warm-up, and then several runs of one job.
type Series struct {
	Job
	Name string
	Runs int
	// Digest is what every run must give; by default, what the warm-up gave.
	Digest string
	// MaxRSS, if set, is the most memory that any run may take.
	MaxRSS uint64
	// Profile, if set, is a folder in which to keep the warm-up's profiles.
	Profile string
}

// Run takes the samples, and adds them and their verdicts to a report. The
// warm-up is the one run that is profiled and watched, so that no timed run pays for that.
func (b Series) Run(ctx context.Context, r *reports.Report) (samples []Sample, err error) {
	warmUp, profiles := b.Job, cmp.Or(b.Profile, filepath.Join(b.Scratch, "profiles"))
	isBackfill := b.Args[0] == "backfill"
	if warmUp.watched = isBackfill; isBackfill {
		warmUp = warmUp.with("--profile", profiles)
	}
	first, err := warmUp.Once(ctx)
	if err != nil {
		return nil, err
	}
	result, want, peak := reports.Benchmark{Name: b.Name, Memory: first.Memory}, cmp.Or(b.Digest, first.Digest), uint64(0)
	for s := first; len(samples) < b.Runs; samples = append(samples, s) {
		if s.Digest == want {
			if s, err = b.Once(ctx); err != nil {
				return nil, err
			}
		}
		if peak = max(peak, s.PeakRSS); s.Digest != want {
			r.Add(reports.Judge(b.Name, "", []string{fmt.Sprintf("a run gave the digest %s, not %s, so nothing was timed", s.Digest, want)}))
			return nil, nil
		}
	}
	if result.Metrics = metrics(samples, isBackfill); isBackfill {
		verify.Describe(r, first.Summary)
		if result.Stages, err = readStages(profiles); err != nil {
			return nil, err
		}
	}
	r.Benchmarks = append(r.Benchmarks, result)
	r.Add(reports.Judge(b.Name, fmt.Sprintf("all %d runs gave the same %d rows", b.Runs, first.Rows), nil))
	if b.MaxRSS > 0 {
		r.Add(reports.AtMost("peak RSS", float64(peak), float64(b.MaxRSS), reports.Bytes))
	}
	return samples, nil
}

func metrics(samples []Sample, isBackfill bool) (all []reports.Metric) {
	add := func(name string, unit reports.Unit, value func(Sample) float64) {
		values := make([]float64, len(samples))
		for i, s := range samples {
			values[i] = value(s)
		}
		all = append(all, reports.NewMetric(name, unit, values))
	}
	if isBackfill {
		add("rate", reports.PerSecond, Sample.EventsPerSecond)
	}
	add("wall", reports.Seconds, func(s Sample) float64 { return s.Wall.Seconds() })
	add("cpu", reports.Seconds, func(s Sample) float64 { return s.CPU.Seconds() })
	add("peak RSS", reports.Bytes, func(s Sample) float64 { return float64(s.PeakRSS) })
	if !isBackfill {
		return all
	}
	add("allocations", reports.Count, func(s Sample) float64 { return float64(s.Allocations) })
	add("output", reports.Bytes, func(s Sample) float64 { return float64(s.OutputBytes) })
	for _, method := range slices.Sorted(maps.Keys(samples[0].RPC.Methods)) {
		add(method+" requests", reports.Count, func(s Sample) float64 { return float64(s.RPC.Methods[method].Requests) })
		add(method+" answers", reports.Bytes, func(s Sample) float64 { return float64(s.RPC.Methods[method].Bytes) })
	}
	return all
}
