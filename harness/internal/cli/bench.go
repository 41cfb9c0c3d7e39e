package cli

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/mynah-indexer/mynah/harness/internal/bench"
	"github.com/mynah-indexer/mynah/harness/internal/build"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify"
)

// measured starts a report that says what was measured, and on what.
func measured(title string, tape *tapes.Tape) *reports.Report {
	r := reports.New(title)
	if tape != nil {
		r.Note("tape", "%s (%s)", tape.Name(), tape.Hash())
	}
	r.Note("build", "%s", build.Version())
	r.Note("machine", "%s", bench.Machine())
	return r
}

// passOn spells out those of the named flags that were given, for another process.
func passOn(cmd *cobra.Command, names ...string) (args []string) {
	cmd.Flags().Visit(func(f *pflag.Flag) {
		if slices.Contains(names, f.Name) {
			args = append(args, "--"+f.Name+"="+f.Value.String())
		}
	})
	return args
}

// replayFlags adds the flags that describe a replay to be measured.
func (o *options) replayFlags(cmd *cobra.Command) {
	o.dirFlag(cmd)
	o.rangeFlags(cmd)
	o.pathFlag(cmd)
	o.fetchFlags(cmd)
	o.replayFlag(cmd)
	latencyFlag(cmd, &o.latency)
	o.outFlag(cmd)
}

func (o *options) replayArgs(cmd *cobra.Command) []string {
	return append([]string{"backfill", "--replay=" + o.replay}, passOn(cmd, "dir", "from", "to", "path", "window", "concurrency", "latency")...)
}

func seriesFlags(cmd *cobra.Command, b *bench.Series) {
	cmd.Flags().IntVar(&b.Runs, "runs", 7, "how many runs to measure, after one to warm up")
	cmd.Flags().Var((*size)(&b.MaxRSS), "max-rss", "fail if a run's peak memory is above this, such as 256MB")
}

func runSeries(ctx context.Context, b bench.Series, r *reports.Report) (samples []bench.Sample, err error) {
	if b.Runs < 1 {
		return nil, usagef("--runs must be at least 1")
	}
	if b.Binary, err = os.Executable(); err != nil {
		return nil, err
	}
	err = withScratch(func(dir string) (err error) {
		b.Scratch = dir
		samples, err = b.Run(ctx, r)
		return err
	})
	return samples, err
}

func (a *app) benchBackfillCommand() *cobra.Command {
	o := a.options()
	var b bench.Series
	cmd := &cobra.Command{
		Use:     "backfill [--replay] TAPE",
		Short:   "Time the replay of a tape, each run in a fresh process",
		Example: "  mynah bench backfill --replay run.tape --max-rss 256MB --out reports",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			opened, err := o.openReplay(args)
			if err != nil {
				return err
			}
			defer opened.Tape.Close()
			r := measured("bench backfill", opened.Tape)
			b.Name, b.Args, b.Digest = "backfill/"+string(o.settings.Path), o.replayArgs(cmd), strings.TrimPrefix(strings.ToLower(b.Digest), "0x")
			_, err = runSeries(cmd.Context(), b, r)
			return a.report(r, err)
		},
	}
	o.replayFlags(cmd)
	seriesFlags(cmd, &b)
	cmd.Flags().StringVar(&b.Digest, "digest", "", "the digest that every run must give (default: the tape's, where it applies)")
	cmd.Flags().StringVar(&b.Profile, "profile", "", "keep the warm-up's CPU, heap and execution profiles in this `folder`")
	return cmd
}

func (a *app) benchQueryCommand() *cobra.Command {
	o := a.options()
	b := bench.Series{Name: "query"}
	cmd := &cobra.Command{
		Use:     "query QUERY",
		Short:   "Time a query, each run in a fresh process",
		Example: "  mynah bench query 'SELECT sum(value_big) FROM token__transfer' --replay run.tape",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return o.withSubject(cmd.Context(), func(s verify.Subject) error {
				d, err := segment.Open(vfs.Default, s.Data)
				if err != nil {
					return err
				}
				r := measured("bench query", s.Tape)
				verify.Describe(r, d.Summary())
				r.Note("query", "%s", args[0])
				b.Args = append(queryArgs(o.dir, s.Data, o.replay, args[0]), passOn(cmd, "max-time", "max-memory", "max-rows")...)
				_, err = runSeries(cmd.Context(), b, r)
				return a.report(r, err)
			})
		},
	}
	o.dataFlags(cmd)
	o.replayFlag(cmd)
	o.limitFlags(cmd)
	o.outFlag(cmd)
	seriesFlags(cmd, &b)
	return cmd
}

func queryArgs(dir, data, tape, statement string) []string {
	return []string{"sql", "--format=csv", "--dir=" + dir, "--data=" + data, "--replay=" + tape, " " + statement} // the space keeps a comment from being a flag
}

func (a *app) benchTipCommand() *cobra.Command {
	o, tip := a.options(), bench.DefaultTip()
	cmd := &cobra.Command{
		Use:   "tip",
		Short: "Time how soon a new block can be queried, and point reads",
		Long: `Follow a synthetic chain, first with no history and then with some. Each block is timed from the answer that announces it
until its rows can be queried, less the node's own time, beside one synced Pebble write of the same rows.`,
		Example: "  mynah bench tip --max-writes 3",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if tip.Blocks < 10 || tip.Blocks > 100_000 || tip.Events < 1 || tip.Events > 10_000 {
				return usagef("--blocks must be from 10 to 100,000, and --events from 1 to 10,000")
			}
			return withScratch(func(dir string) error {
				r := measured("bench tip", nil)
				tip.Scratch = dir
				return a.report(r, tip.Run(cmd.Context(), r))
			})
		},
	}
	o.outFlag(cmd)
	numberFlag(cmd, &tip.Blocks, "timed-blocks", "how many blocks to time, each time")
	numberFlag(cmd, &tip.Events, "events-per-block", "how many transfers a block holds, on average")
	numberFlag(cmd, &tip.History, "history", "how many blocks to index in between")
	cmd.Flags().Float64Var(&tip.MaxWrites, "max-writes", 0, "fail if the median block takes longer than this many synced writes")
	return cmd
}
