package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/mynah-indexer/mynah/indexer/env"
	"github.com/mynah-indexer/mynah/indexer/ingest"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify"
	"github.com/mynah-indexer/mynah/verify/replay"
)

// Meter measures the build in processes of its own. Each method adds what it finds to the report.
type Meter interface {
	// Count replays in a way that makes the same requests every time.
	Count(ctx context.Context, g Gate) (requests, allocations uint64, err error)
	Memory(ctx context.Context, r *reports.Report, g Gate, digest string, limit uint64) error
	Query(ctx context.Context, r *reports.Report, g Gate, data, sql string) (median time.Duration, err error)
	PointRead(ctx context.Context, r *reports.Report, data string) (median time.Duration, err error)
	Tip(ctx context.Context, r *reports.Report, maxWrites float64) error
	Compare(ctx context.Context, r *reports.Report, g Gate, t Throughput, budget time.Duration) error
}

// Options says how to judge.
type Options struct {
	Meter   Meter
	Scratch string
	// Base replaces every gate's own.
	Base       string
	SkipTiming bool
	// Update rewrites the digests and counters that the file has, instead of judging by them.
	Update bool
}

// allocationSlack covers the few allocations that vary with the runtime's scheduling.
const allocationSlack = 1.1

// Judge evaluates every gate.
func (f *File) Judge(ctx context.Context, o Options) (*reports.Report, error) {
	all := reports.New("gate")
	for i, g := range f.Gates {
		j := judge{Options: o, Gate: g, file: f, index: i, report: reports.New("")}
		if err := j.run(ctx); err != nil {
			return nil, fmt.Errorf("gate %s: %w", g.Name, err)
		}
		if len(j.report.Checks) == 0 {
			j.report.Add(reports.Check{Name: "gate", Status: reports.Unclear, Summary: "nothing was judged"})
		}
		if len(f.Gates) > 1 {
			j.report.Prefix(g.Name + ": ")
		}
		all.Include(j.report)
	}
	return all, nil
}

type judge struct {
	Options
	Gate
	file   *File
	index  int
	report *reports.Report
	built  ingest.Result
}

func (j *judge) run(ctx context.Context) (err error) {
	r := replay.Options{Settings: ingest.DefaultSettings()}
	if r.Tape, err = tapes.Open(j.Tape); err != nil {
		return err
	}
	defer r.Tape.Close()
	if r.Nest, err = nest.LoadFor(nest.Dir(j.Dir), replay.Stamp(r.Tape)); errors.Is(err, nest.ErrNotFound) {
		j.report.Note("nest", "the tape's own, as %s has none", j.Dir)
		r.Nest, err = replay.Nest(r.Tape)
	}
	if err != nil {
		return err
	}
	if r.Data, err = os.MkdirTemp(j.Scratch, "data-"); err != nil {
		return err
	}
	defer os.RemoveAll(r.Data)
	j.report.Note("tape", "%s (%s)", j.Tape, r.Tape.Hash())
	if j.built, err = replay.Backfill(ctx, r); errors.Is(err, replay.ErrDigest) {
		j.report.Add(reports.Judge("recorded digest", "", []string{err.Error()}))
		return nil
	} else if env.IsMiss(err) || errors.Is(err, replay.ErrNotCovered) {
		j.report.Add(reports.Check{Name: "replay", Status: reports.Unclear, Summary: err.Error()})
		return nil
	} else if err != nil {
		return err
	}
	verify.Describe(j.report, j.built.Summary)
	for _, step := range []func(context.Context, replay.Options) error{j.correctness, j.counters, j.timing} {
		// A wrong result has no cost worth measuring.
		if err := step(ctx, r); err != nil || j.report.Status == reports.Fail && j.Digest != j.built.Digest && j.Digest != "" {
			return err
		}
	}
	return nil
}

func (j *judge) include(r *reports.Report, err error) error {
	if err == nil {
		j.report.Include(r)
	}
	return err
}

func (j *judge) correctness(ctx context.Context, r replay.Options) (err error) {
	if j.file.toml.Line(fmt.Sprint("gates.", j.index, ".digest")) > 0 {
		if j.Update {
			j.Digest, err = j.built.Digest, j.file.set(j.index, "digest", strconv.Quote(j.built.Digest))
		}
		var problems []string
		if j.Digest != j.built.Digest {
			problems = []string{fmt.Sprintf("it is %s, not %s; if the rows were meant to change, run `mynah gate --update`", j.built.Digest, j.Digest)}
		}
		j.report.Add(reports.Judge("digest", "as expected", problems))
	}
	subject := verify.Subject{Data: r.Data, Nest: r.Nest, Tape: r.Tape, Limits: query.DefaultLimits()}
	if r.Data = filepath.Join(r.Data, "paths"); j.Paths && err == nil {
		err = j.include(verify.Paths(ctx, verify.PathsOptions{Options: r}))
	}
	if len(r.Nest.Entities) > 0 && !j.Paths && err == nil {
		err = j.include(verify.Entities(ctx, subject))
	}
	if j.Parity && err == nil {
		err = j.include(verify.Parity(ctx, subject))
	}
	if j.Checks && err == nil {
		err = j.include(verify.Checks(ctx, subject, false))
	}
	return err
}

func (j *judge) counters(ctx context.Context, _ replay.Options) error {
	if j.maxRSS > 0 {
		if err := j.Meter.Memory(ctx, j.report, j.Gate, j.built.Digest, j.maxRSS); err != nil {
			return err
		}
	}
	if j.MaxRequests == nil && j.MaxAllocationsPerEvent == nil {
		return nil
	}
	requests, allocations, err := j.Meter.Count(ctx, j.Gate)
	if limit := j.MaxRequests; limit != nil && err == nil {
		if j.Update {
			*limit, err = requests, j.file.set(j.index, "max_requests", fmt.Sprint(requests))
		}
		j.report.Add(reports.AtMost("requests", float64(requests), float64(*limit), reports.Count))
	}
	if limit := j.MaxAllocationsPerEvent; limit != nil && err == nil {
		perEvent := float64(allocations) / float64(max(1, j.built.Rows))
		if j.Update {
			*limit = math.Ceil(1000*allocationSlack*perEvent) / 1000
			err = j.file.set(j.index, "max_allocations_per_event", fmt.Sprint(*limit))
		}
		j.report.Add(reports.AtMost("allocations per event", perEvent, *limit, reports.Count))
	}
	return err
}

func (j *judge) timing(ctx context.Context, r replay.Options) error {
	if !j.SkipTiming {
		if err := j.latencies(ctx, r); err != nil {
			return err
		}
		return j.throughput(ctx)
	} else if len(j.Queries) > 0 || j.Throughput != nil || j.maxPointRead > 0 || j.MaxTipWrites != nil {
		j.report.Note("not judged", "latencies and throughput")
	}
	return nil
}

func (j *judge) latencies(ctx context.Context, r replay.Options) error {
	for _, q := range j.Queries {
		median, err := j.Meter.Query(ctx, j.report, j.Gate, r.Data, q.SQL)
		if err != nil {
			return err
		}
		j.report.Add(reports.AtMost(fmt.Sprintf("time of %.60s", q.SQL), median.Seconds(), q.maxTime.Seconds(), reports.Seconds))
	}
	if j.maxPointRead > 0 {
		median, err := j.Meter.PointRead(ctx, j.report, r.Data)
		if err != nil {
			return err
		}
		j.report.Add(reports.AtMost("time of a point read", median.Seconds(), j.maxPointRead.Seconds(), reports.Seconds))
	}
	if j.MaxTipWrites == nil {
		return nil
	}
	return j.Meter.Tip(ctx, j.report, *j.MaxTipWrites)
}

func (j *judge) throughput(ctx context.Context) error {
	if j.Throughput == nil && j.Base == "" {
		return nil
	}
	t := *cmp.Or(j.Throughput, &Throughput{CPU: DefaultCPU, Wall: DefaultWall, budget: DefaultBudget})
	if t.Base != "" { // a binary is relative to the file, as a tape is
		if path := nest.Dir(filepath.Dir(j.file.path)).Path(t.Base); isFile(path) {
			t.Base = path
		}
	}
	if t.Base = cmp.Or(j.Base, t.Base); t.Base == "" {
		j.report.Add(reports.Check{Name: "throughput", Status: reports.Unclear, Summary: "there is no base to compare with; give --base"})
		return nil
	}
	return j.Meter.Compare(ctx, j.report, j.Gate, t, t.budget)
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
