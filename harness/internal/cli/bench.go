package cli

import (
	"context"
	"os"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/spf13/cobra"

	"github.com/mynah-indexer/mynah/harness/internal/bench"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/verify"
	"github.com/mynah-indexer/mynah/verify/replay"
)

// timedReplayFlags describe a replay that is to be timed in processes of its own.
type timedReplayFlags struct {
	nest  nestFlags
	index indexFlags
	tape  tapeFlags
}

func (f *timedReplayFlags) add(cmd *cobra.Command) {
	f.index = defaultIndexFlags()

	f.nest.add(cmd)
	f.index.addRange(cmd)
	f.index.addPath(cmd)
	f.index.addFetch(cmd)
	f.tape.add(cmd)
	f.tape.latency.add(cmd)
}

// open opens the tape that --replay or the argument names. The caller closes it.
func (f *timedReplayFlags) open(a *app, args []string) (replay.Options, error) {
	if err := f.tape.takeArgument(args); err != nil {
		return replay.Options{}, err
	}
	return f.tape.open(a, f.nest, f.index)
}

// commandLine returns the arguments of one such process.
func (f *timedReplayFlags) commandLine(cmd *cobra.Command) []string {
	given := passOn(cmd, "dir", "from", "to", "path", "window", "concurrency", "latency")
	return append([]string{"backfill", "--replay=" + f.tape.path}, given...)
}

// seriesFlags say how often to run a benchmark, and what each run must keep to.
type seriesFlags struct {
	series bench.Series
}

func (f *seriesFlags) add(cmd *cobra.Command) {
	cmd.Flags().IntVar(&f.series.Runs, "runs", 7, "how many runs to measure, after one to warm up")
	cmd.Flags().Var((*size)(&f.series.MaxRSS), "max-rss", "fail if a run's peak memory is above this, such as 256MB")
}

// measure runs mynah with the arguments, and adds the benchmark to the report.
func (f seriesFlags) measure(ctx context.Context, r *reports.Report, name string, args []string) error {
	if f.series.Runs < 1 {
		return usagef("--runs must be at least 1")
	}

	f.series.Name = name
	f.series.Job.Args = args
	_, err := f.series.RunSelf(ctx, r)
	return err
}

type benchBackfillCommand struct {
	app    *app
	replay timedReplayFlags
	runs   seriesFlags
	out    reportFlag
	digest string
}

func newBenchBackfillCommand(a *app) *cobra.Command {
	c := &benchBackfillCommand{app: a}
	cmd := &cobra.Command{
		Use:   "backfill [--replay] TAPE",
		Short: "Time the replay of a tape",
		Long: `Each run is a fresh process, and must give the same rows. The report has the rate, the CPU time,
the peak memory, the requests by method, and the share of the time that each stage takes.`,
		Example: "  mynah bench backfill --replay run.tape --max-rss 256MB --out reports",
		Args:    cobra.MaximumNArgs(1),
		RunE:    c.run,
	}

	c.replay.add(cmd)
	c.runs.add(cmd)
	c.out.add(cmd)

	flags := cmd.Flags()
	flags.StringVar(&c.digest, "digest", "", "the `hash` of the rows that every run must give (default: the recorded one, if the nest is the same)")
	flags.StringVar(&c.runs.series.Profile, "profile", "", "keep the warm-up's CPU, heap and execution profiles in this `folder`")
	return cmd
}

func (c *benchBackfillCommand) run(cmd *cobra.Command, args []string) error {
	opened, err := c.replay.open(c.app, args)
	if err != nil {
		return err
	}
	defer opened.Tape.Close()

	r := bench.NewReport("bench backfill", opened.Tape)
	name := "backfill/" + string(opened.Settings.Path)
	c.runs.series.Digest = strings.TrimPrefix(strings.ToLower(c.digest), "0x")
	if err := c.runs.measure(cmd.Context(), r, name, c.replay.commandLine(cmd)); err != nil {
		return err
	}
	return c.app.report(r, c.out)
}

type benchQueryCommand struct {
	app     *app
	subject subjectFlags
	runs    seriesFlags
	out     reportFlag
}

func newBenchQueryCommand(a *app) *cobra.Command {
	c := &benchQueryCommand{app: a, subject: defaultSubjectFlags()}
	cmd := &cobra.Command{
		Use:   "query QUERY",
		Short: "Time a SQL query",
		Long: `Each run is a fresh process, and must give the same rows. With --replay and no --data,
the tape is first replayed into a temporary dataset.`,
		Example: "  mynah bench query 'SELECT sum(value_big) FROM token__transfer' --replay run.tape",
		Args:    cobra.ExactArgs(1),
		RunE:    c.run,
	}

	c.subject.add(cmd)
	c.runs.add(cmd)
	c.out.add(cmd)
	return cmd
}

func (c *benchQueryCommand) run(cmd *cobra.Command, args []string) error {
	statement := args[0]
	return c.subject.with(cmd.Context(), c.app, func(subject verify.Subject) error {
		dataset, err := segment.Open(vfs.Default, subject.Data)
		if err != nil {
			return err
		}

		r := bench.NewReport("bench query", subject.Tape)
		verify.Describe(r, dataset.Summary())
		r.Note("query", "%s", statement)

		commandLine := bench.QueryArgs(c.subject.nest.dir, subject.Data, c.subject.tape.path, statement)
		commandLine = append(commandLine, passOn(cmd, "max-time", "max-memory", "max-rows")...)
		if err := c.runs.measure(cmd.Context(), r, "query", commandLine); err != nil {
			return err
		}
		return c.app.report(r, c.out)
	})
}

type benchTipCommand struct {
	app *app
	out reportFlag
	tip bench.Tip
}

func newBenchTipCommand(a *app) *cobra.Command {
	c := &benchTipCommand{app: a, tip: bench.DefaultTip()}
	cmd := &cobra.Command{
		Use:   "tip",
		Short: "Time how soon a new block can be queried, and how fast one block is read",
		Long: `It follows a synthetic chain, first with no history and then with some. A block's time runs from the answer
that announces it until its rows can be queried, not counting the node's own time. Disks differ, so that time
is also given as a multiple of one synced write of the same rows.`,
		Example: "  mynah bench tip --max-writes 3",
		Args:    cobra.NoArgs,
		RunE:    c.run,
	}

	c.out.add(cmd)
	numberFlag(cmd, &c.tip.Blocks, "timed-blocks", "how many blocks to time before the history, and again after it")
	numberFlag(cmd, &c.tip.Events, "events-per-block", "how many transfers a block holds, on average")
	numberFlag(cmd, &c.tip.History, "history", "how many blocks of history to index between the two")
	cmd.Flags().Float64Var(&c.tip.MaxWrites, "max-writes", 0, "fail if the median block takes longer than this many synced writes")
	return cmd
}

func (c *benchTipCommand) run(cmd *cobra.Command, _ []string) error {
	if c.tip.Blocks < 10 || c.tip.Blocks > 100_000 {
		return usagef("--timed-blocks must be from 10 to 100,000")
	}
	if c.tip.Events < 1 || c.tip.Events > 10_000 {
		return usagef("--events-per-block must be from 1 to 10,000")
	}
	if cmd.Flags().Changed("max-writes") && !(c.tip.MaxWrites > 0) {
		return usagef("--max-writes must be above zero")
	}

	scratch, err := newScratch()
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	c.tip.Scratch = scratch

	r := bench.NewReport("bench tip", nil)
	if err := c.tip.Run(cmd.Context(), r); err != nil {
		return err
	}
	return c.app.report(r, c.out)
}
