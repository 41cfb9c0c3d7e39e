package bench

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/verify"
)

// Series is a benchmark: a warm-up, and then several runs of one job.
type Series struct {
	Job  Job
	Name string
	Runs int
	// Digest is what every run must give. By default it is what the first run gave.
	Digest string
	// MaxRSS, if set, is the most memory that any measured run may take.
	MaxRSS uint64
	// Profile, if set, is a folder in which to keep the warm-up's profiles.
	Profile string
	// NoWarmUp suits a series that judges only memory, or whose files have just been read.
	// The report then has no time by stage.
	NoWarmUp bool
}

// Run takes the samples, and adds them and their verdicts to a report. If a run
// gives another digest, it adds a failed check instead and returns no samples.
func (s Series) Run(ctx context.Context, r *reports.Report) ([]Sample, error) {
	profiles := cmp.Or(s.Profile, filepath.Join(s.Job.Scratch, "profiles"))

	var samples []Sample
	for _, job := range s.jobs(profiles) {
		sample, err := job.Once(ctx)
		if err != nil {
			return nil, err
		}

		s.Digest = cmp.Or(s.Digest, sample.Digest)
		if sample.Digest != s.Digest {
			problem := fmt.Sprintf("a run gave the digest %s, not %s, so nothing was timed", sample.Digest, s.Digest)
			r.Add(reports.Judge(s.Name, "", []string{problem}))
			return nil, nil
		}
		samples = append(samples, sample)
	}

	first := samples[0]
	measured := samples[len(samples)-s.Runs:]
	benchmark := reports.Benchmark{Name: s.Name, Metrics: metrics(measured, s.Job.isBackfill()), Memory: first.Memory}
	if s.Job.isBackfill() {
		verify.Describe(r, first.Summary)
	}
	if s.Job.isBackfill() && !s.NoWarmUp {
		var err error
		benchmark.Stages, err = readStages(profiles)
		if err != nil {
			return nil, err
		}
	}

	r.Benchmarks = append(r.Benchmarks, benchmark)
	r.Add(reports.Judge(s.Name, fmt.Sprintf("all %d runs gave the same %d rows", s.Runs, first.Rows), nil))
	if s.MaxRSS > 0 {
		r.Add(s.judgeMemory(measured))
	}
	return measured, nil
}

// RunSelf is Run with the running binary, in a temporary folder.
func (s Series) RunSelf(ctx context.Context, r *reports.Report) ([]Sample, error) {
	var err error
	s.Job.Binary, err = os.Executable()
	if err != nil {
		return nil, err
	}

	s.Job.Scratch, err = os.MkdirTemp("", "mynah-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(s.Job.Scratch)

	return s.Run(ctx, r)
}

// jobs lists the runs in order. Of a backfill, only the first is watched and only
// the warm-up is profiled, so that the others do not pay for that.
func (s Series) jobs(profiles string) []Job {
	jobs := slices.Repeat([]Job{s.Job}, s.Runs)
	if !s.NoWarmUp {
		warmUp := s.Job
		if warmUp.isBackfill() {
			warmUp = warmUp.with("--profile", profiles)
		}
		jobs = slices.Insert(jobs, 0, warmUp)
	}

	jobs[0].watched = s.Job.isBackfill()
	return jobs
}

// judgeMemory holds the largest peak against the limit, and says whose memory that is.
func (s Series) judgeMemory(samples []Sample) reports.Check {
	var peak uint64
	for _, sample := range samples {
		peak = max(peak, sample.PeakRSS)
	}
	check := reports.AtMost("peak RSS", float64(peak), float64(s.MaxRSS), reports.Bytes)

	switch {
	case s.Job.isBackfill():
		check.Summary = "mynah's backfill took " + check.Summary
	case runtime.GOOS == "linux":
		check.Summary = "mynah's query and its DuckDB process took " + check.Summary
	default:
		check.Summary = "mynah's query took " + check.Summary + "; its DuckDB process can be measured only on Linux"
		if check.Status == reports.Pass {
			check.Status = reports.Unclear
		}
	}
	return check
}

func metrics(samples []Sample, isBackfill bool) []reports.Metric {
	var all []reports.Metric
	add := func(name string, unit reports.Unit, value func(Sample) float64) {
		values := make([]float64, len(samples))
		for i, s := range samples {
			values[i] = value(s)
		}
		all = append(all, reports.NewMetric(name, unit, values))
	}

	// The first metric is the one whose history the page draws.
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

// QueryArgs returns the command line that runs a statement on the dataset in
// data. The nest is the one in dir, or else the tape's.
func QueryArgs(dir, data, tape, statement string) []string {
	args := []string{"sql", "--format=csv", "--dir=" + dir, "--data=" + data}
	if tape != "" {
		args = append(args, "--replay="+tape)
	}

	// The leading space keeps a statement that starts with a comment from being read as a flag.
	return append(args, " "+statement)
}
