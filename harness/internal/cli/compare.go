package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mynah-indexer/mynah/ci/gate"
	"github.com/mynah-indexer/mynah/harness/internal/bench"
	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify/replay"
)

// side is one half of a comparison, as the command line gives it.
type side struct{ name, build, flags, command string }

func (s *side) add(cmd *cobra.Command, name string) {
	s.name = name
	cmd.Flags().StringVar(&s.build, name, "", "the "+name+": a mynah `binary` or a git revision (default: this binary)")
	cmd.Flags().StringVar(&s.flags, name+"-flags", "", "backfill `flags` for the "+name+" alone")
	cmd.Flags().StringVar(&s.command, name+"-command", "", "a shell `command` to time as the "+name+"; $MYNAH_RPC serves the tape or the chain")
}

func (s side) job(ctx context.Context, r *reports.Report, shared bench.Job) (job bench.Job, err error) {
	r.Note(s.name, "%s", cmp.Or(s.command, strings.TrimSpace(cmp.Or(s.build, "this binary")+" "+s.flags)))
	job = shared
	job.Command, job.Args = s.command, slices.Concat(shared.Args, strings.Fields(s.flags))
	job.Binary, err = bench.Resolve(ctx, s.build, shared.Scratch)
	return job, err
}

func compareSides(ctx context.Context, r *reports.Report, c bench.Comparison, base, candidate side, shared bench.Job) error {
	return withScratch(func(dir string) (err error) {
		shared.Scratch = dir
		if c.Base, err = base.job(ctx, r, shared); err != nil {
			return err
		}
		if c.Candidate, err = candidate.job(ctx, r, shared); err != nil {
			return err
		}
		return c.Run(ctx, r)
	})
}

func (a *app) benchCompareCommand() *cobra.Command {
	o := a.options()
	var c bench.Comparison
	var base, candidate side
	var chain []string
	cmd := &cobra.Command{
		Use:   "compare [--replay] TAPE",
		Short: "Tell whether one build, or one setting, is slower than another",
		Long:  "Run a base and a candidate in pairs until the answer is clear. Slower is exit 1, and unclear is exit 3.",
		Example: `  mynah bench compare --replay run.tape --base main
  mynah bench compare --replay run.tape --latency 50ms --base-flags '--path direct'
  mynah bench compare --replay run.tape --base-command './other-indexer --rpc "$MYNAH_RPC"'`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if !(c.CPU > 0 && c.Wall > 0 && c.Budget > 0) {
				return usagef("--cpu-slowdown, --wall-slowdown and --budget must be above zero")
			}
			ctx, cancel := context.WithCancel(cmd.Context())
			defer cancel()
			r, url := measured("bench compare", nil), strings.Join(chain, ",")
			shared := bench.Job{Args: append([]string{"backfill"}, passOn(cmd, "dir", "from", "to", "path", "window", "concurrency")...)}
			if len(chain) == 0 {
				opened, err := o.openReplay(args)
				if err != nil {
					return err
				}
				defer opened.Tape.Close()
				// Beside another program, mynah goes through the same server.
				r, shared.Args = measured("bench compare", opened.Tape), o.replayArgs(cmd)
				if base.command+candidate.command != "" {
					if url, shared.Args, err = o.serveForComparison(ctx, cmd, opened); err != nil {
						return err
					}
				}
			}
			shared.Env = []string{"MYNAH_RPC=" + url, "MYNAH_IPFS=" + url}
			return a.report(r, compareSides(ctx, r, c, base, candidate, shared))
		},
	}
	o.replayFlags(cmd)
	base.add(cmd, "base")
	candidate.add(cmd, "candidate")
	cmd.Flags().StringArrayVar(&chain, "rpc", nil, "an endpoint's `URL`, to index from instead of a tape; repeatable")
	cmd.Flags().Float64Var(&c.CPU, "cpu-slowdown", gate.DefaultCPU, "the rise in CPU time to catch")
	cmd.Flags().Float64Var(&c.Wall, "wall-slowdown", gate.DefaultWall, "the rise in wall time to catch")
	cmd.Flags().DurationVar(&c.Budget, "budget", gate.DefaultBudget, "the most time to spend on runs")
	return cmd
}

// serveForComparison serves a tape until ctx ends, and returns how mynah is to index from it.
func (o *options) serveForComparison(ctx context.Context, cmd *cobra.Command, r replay.Options) (url string, args []string, err error) {
	listener, url, err := listen(ctx, "127.0.0.1:0")
	if err != nil {
		return "", nil, err
	}
	go func() { _ = serveUntilDone(ctx, listener, tapes.Handler(r.Replayer())) }() // the runs fail if it does
	args = append([]string{"backfill", "--nest-from=" + o.replay}, passOn(cmd, "dir", "path", "window", "concurrency")...)
	from, to := replay.Range(r.Tape, r.Nest, r.From, r.Settings.To)
	if args = append(args, fmt.Sprint("--from=", from)); to != nil {
		args = append(args, fmt.Sprint("--to=", *to))
	}
	return url, args, nil
}
