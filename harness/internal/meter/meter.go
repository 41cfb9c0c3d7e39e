// Package meter takes the measurements that a gate judges.
//
// Package gate decides what to measure and what passes, but it lies below the
// harness and cannot start benchmarks. It asks for them through gate.Meter,
// which this package implements with the running binary.
package meter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/ci/gate"
	"github.com/mynah-indexer/mynah/harness/internal/bench"
	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
	"github.com/mynah-indexer/mynah/reports"
)

// Meter is a gate.Meter that measures the running binary.
type Meter struct {
	// Scratch is a folder for the runs' datasets.
	Scratch string
}

// replayJob returns the backfill of a gate's tape, with further flags.
func replayJob(g gate.Gate, flags ...string) bench.Job {
	args := []string{"backfill", "--dir=" + g.Dir, "--replay=" + g.Tape}
	return bench.Job{Args: append(args, flags...)}
}

// Count replays with one request at a time, so that the requests are always the same.
func (m Meter) Count(ctx context.Context, g gate.Gate) (requests, allocations uint64, err error) {
	job := replayJob(g, "--path=direct", "--concurrency=1")
	job.Scratch = m.Scratch
	job.Binary, err = os.Executable()
	if err != nil {
		return 0, 0, err
	}

	sample, err := job.Once(ctx)
	return sample.RPC.Requests, sample.Allocations, err
}

// Memory judges the peak memory of a few replays. The peak varies with the
// scheduling of goroutines, so one replay would not be enough.
func (Meter) Memory(ctx context.Context, r *reports.Report, g gate.Gate, digest string, limit uint64) error {
	series := bench.Series{Job: replayJob(g), Name: "backfill", Runs: 3, Digest: digest, MaxRSS: limit, NoWarmUp: true}
	_, err := series.RunSelf(ctx, r)
	return err
}

// exitBadInput is the exit code with which a run refuses a statement.
const exitBadInput = 2

// wrongStatement is a query.ErrStatement that happened in another process.
type wrongStatement struct {
	output string
}

// Error leaves out any notes that the run printed before its error.
func (e *wrongStatement) Error() string {
	_, message, _ := strings.Cut(e.output, "mynah: ")
	return cmp.Or(message, e.output)
}

func (e *wrongStatement) Unwrap() error { return query.ErrStatement }

// Query returns the median time of a process that runs the statement.
func (Meter) Query(ctx context.Context, r *reports.Report, g gate.Gate, data, sql string) (time.Duration, error) {
	series := bench.Series{
		Job:  bench.Job{Args: bench.QueryArgs(g.Dir, data, g.Tape, sql)},
		Name: fmt.Sprintf("query %.40s", sql),
		Runs: 7,
	}
	samples, err := series.RunSelf(ctx, r)

	run, failed := errors.AsType[*bench.RunError](err)
	switch {
	case failed && run.ExitCode == exitBadInput:
		return 0, &wrongStatement{output: run.Output}
	case err != nil:
		return 0, err
	case len(samples) == 0:
		return 0, errors.New("its runs gave different rows, so it was not timed")
	}

	slices.SortFunc(samples, func(a, b bench.Sample) int { return cmp.Compare(a.Wall, b.Wall) })
	return samples[len(samples)/2].Wall, nil
}

// Compare judges the replay's speed against a base.
func (Meter) Compare(ctx context.Context, r *reports.Report, g gate.Gate, c gate.Comparison) error {
	comparison := bench.Comparison{CPU: c.CPU, Wall: c.Wall, Budget: c.Budget}
	return comparison.RunSides(ctx, r, bench.Side{Build: c.Build, Dir: c.Dir}, bench.Side{}, replayJob(g))
}

// PointRead returns the median time to read one block's rows from the dataset.
func (Meter) PointRead(ctx context.Context, r *reports.Report, data string) (time.Duration, error) {
	return bench.PointReads(ctx, r, snapshot.New(vfs.Default, data, nil))
}

// Tip judges how soon a new block of the synthetic chain can be queried.
func (m Meter) Tip(ctx context.Context, r *reports.Report, maxWrites float64) error {
	tip := bench.DefaultTip()
	tip.MaxWrites = maxWrites
	tip.Scratch = m.Scratch

	measured := reports.New("")
	if err := tip.Run(ctx, measured); err != nil {
		return err
	}

	// Only these figures are synthetic. The gate's own tape may be real.
	measured.Synthetic = false
	measured.Prefix("synthetic ")
	r.Include(measured)
	return nil
}
