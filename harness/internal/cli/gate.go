package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/spf13/cobra"

	"github.com/mynah-indexer/mynah/ci/gate"
	"github.com/mynah-indexer/mynah/harness/internal/bench"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
	"github.com/mynah-indexer/mynah/reports"
)

func (a *app) gateCommand() *cobra.Command {
	o := a.options()
	var judging gate.Options
	var firstTape string
	cmd := &cobra.Command{
		Use:     "gate",
		Short:   "Judge this build by the gates.toml in --dir",
		Example: "  mynah gate --init run.tape\n  mynah gate --out reports",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if firstTape != "" {
				if err := o.initGates(firstTape); err != nil {
					return err
				}
				judging.Update = true
			}
			file, err := gate.Load(o.dir)
			if err != nil {
				return err
			}
			return withScratch(func(dir string) error {
				judging.Meter, judging.Scratch = meter{dir}, dir
				r, err := file.Judge(cmd.Context(), judging)
				if err == nil {
					r.Include(measured("", nil))
				} else if firstTape != "" {
					_ = os.Remove(filepath.Join(o.dir, gate.FileName)) // it has no baselines yet
				}
				return a.report(r, err)
			})
		},
	}
	o.dirFlag(cmd)
	o.outFlag(cmd)
	cmd.Flags().StringVar(&firstTape, "init", "", "write a first gates.toml for this `tape`")
	cmd.Flags().BoolVar(&judging.Update, "update", false, "make this build's digests and counters the baselines")
	cmd.Flags().BoolVar(&judging.SkipTiming, "skip-timing", false, "leave out latencies and throughput")
	cmd.Flags().StringVar(&judging.Base, "base", "", "judge throughput against this mynah `binary` or git revision")
	return cmd
}

func (o *options) initGates(path string) error {
	r, err := o.openReplay([]string{path})
	if err != nil {
		return err
	}
	defer r.Tape.Close()
	checks, err := r.Nest.Files().List("checks", ".sql")
	if err != nil {
		return err
	}
	return gate.Init(o.dir, path, len(checks) > 0)
}

// meter is the gates' way to the benchmarks.
type meter struct{ scratch string }

func gateJob(g gate.Gate, flags ...string) bench.Job {
	return bench.Job{Args: append([]string{"backfill", "--dir=" + g.Dir, "--replay=" + g.Tape}, flags...)}
}

func (m meter) Count(ctx context.Context, g gate.Gate) (requests, allocations uint64, err error) {
	job := gateJob(g, "--path=direct", "--concurrency=1")
	if job.Binary, err = os.Executable(); err != nil {
		return 0, 0, err
	}
	job.Scratch = m.scratch
	s, err := job.Once(ctx)
	return s.RPC.Requests, s.Allocations, err
}

func (meter) Memory(ctx context.Context, r *reports.Report, g gate.Gate, digest string, limit uint64) error {
	_, err := runSeries(ctx, bench.Series{Job: gateJob(g), Name: "backfill", Runs: 3, Digest: digest, MaxRSS: limit}, r)
	return err
}

func (meter) Query(ctx context.Context, r *reports.Report, g gate.Gate, data, sql string) (time.Duration, error) {
	samples, err := runSeries(ctx, bench.Series{Job: bench.Job{Args: queryArgs(g.Dir, data, g.Tape, sql)}, Name: fmt.Sprintf("query %.40s", sql), Runs: 7}, r)
	if len(samples) == 0 {
		return 0, err
	}
	slices.SortFunc(samples, func(a, b bench.Sample) int { return int(a.Wall - b.Wall) })
	return samples[len(samples)/2].Wall, err
}

func (meter) Compare(ctx context.Context, r *reports.Report, g gate.Gate, t gate.Throughput, budget time.Duration) error {
	return compareSides(ctx, r, bench.Comparison{CPU: t.CPU, Wall: t.Wall, Budget: budget}, side{name: "base", build: t.Base}, side{name: "candidate"}, gateJob(g))
}

func (meter) PointRead(ctx context.Context, r *reports.Report, data string) (time.Duration, error) {
	return bench.PointReads(ctx, r, snapshot.New(vfs.Default, data, nil))
}

func (m meter) Tip(ctx context.Context, r *reports.Report, maxWrites float64) error {
	tip, measured := bench.DefaultTip(), reports.New("")
	tip.MaxWrites, tip.Scratch = maxWrites, m.scratch
	err := tip.Run(ctx, measured)
	measured.Synthetic = false // the gate's own data need not be
	measured.Prefix("synthetic ")
	r.Include(measured)
	return err
}
