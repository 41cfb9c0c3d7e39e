package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mynah-indexer/mynah/ci/gate"
	"github.com/mynah-indexer/mynah/harness/internal/bench"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify/recording"
	"github.com/mynah-indexer/mynah/verify/replay"
)

type benchCompareCommand struct {
	app        *app
	replay     timedReplayFlags
	out        reportFlag
	base       bench.Side
	candidate  bench.Side
	endpoints  []string
	comparison bench.Comparison
}

func newBenchCompareCommand(a *app) *cobra.Command {
	c := &benchCompareCommand{app: a}
	cmd := &cobra.Command{
		Use:   "compare [--replay] TAPE",
		Short: "Tell whether one build, or one setting, is slower than another",
		Long: `It runs a base and a candidate in pairs until the answer is clear. Both are this binary unless you name another.
The exit code is 1 if the candidate is slower, and 3 if the budget runs out before the answer is clear.`,
		Example: `  mynah bench compare --replay run.tape --base main
  mynah bench compare --replay run.tape --latency 50ms --base-flags '--path direct'
  mynah bench compare --replay run.tape --base-command './other-indexer --rpc "$MYNAH_RPC"'`,
		Args: cobra.MaximumNArgs(1),
		RunE: c.run,
	}

	c.replay.add(cmd)
	c.out.add(cmd)
	addSideFlags(cmd, &c.base, "base")
	addSideFlags(cmd, &c.candidate, "candidate")

	flags := cmd.Flags()
	flags.StringArrayVar(&c.endpoints, "rpc", nil, "an endpoint's `URL`, to index from instead of a tape; repeatable")
	flags.Float64Var(&c.comparison.CPU, "cpu-slowdown", gate.DefaultCPU, "the rise in CPU time that must be caught, as a share")
	flags.Float64Var(&c.comparison.Wall, "wall-slowdown", gate.DefaultWall, "the rise in wall time that must be caught, as a share")
	flags.DurationVar(&c.comparison.Budget, "budget", gate.DefaultBudget, "the most time to spend on runs")
	return cmd
}

func addSideFlags(cmd *cobra.Command, side *bench.Side, name string) {
	flags := cmd.Flags()
	flags.StringVar(&side.Build, name, "", "the "+name+": a mynah `binary` or a git revision of mynah (default: this binary)")
	flags.StringVar(&side.Flags, name+"-flags", "", "backfill `flags` for the "+name+" alone")
	flags.StringVar(&side.Command, name+"-command", "", "a shell `command` to time as the "+name+"; it finds the node's URL in $MYNAH_RPC")
}

func (c *benchCompareCommand) run(cmd *cobra.Command, args []string) error {
	valid := c.comparison.CPU > 0 && c.comparison.Wall > 0 && c.comparison.Budget > 0
	if !valid {
		return usagef("--cpu-slowdown, --wall-slowdown and --budget must be above zero")
	}

	for _, side := range []string{"base", "candidate"} {
		if cmd.Flags().Changed(side+"-command") && firstGiven(cmd, side, side+"-flags") != "" {
			return usagef("--%[1]s-command takes the place of mynah, so it cannot go with --%[1]s or --%[1]s-flags", side)
		}
	}

	if len(c.endpoints) > 0 {
		if len(args) > 0 || firstGiven(cmd, "replay", "latency") != "" {
			return usagef("--rpc takes the place of a tape, so it cannot go with one or with --latency")
		}

		given := passOn(cmd, "dir", "from", "to", "path", "window", "concurrency")
		return c.compare(cmd.Context(), nil, append([]string{"backfill"}, given...), strings.Join(c.endpoints, ","))
	}

	opened, err := c.replay.open(c.app, args)
	if err != nil {
		return err
	}
	defer opened.Tape.Close()

	if c.base.Command != "" || c.candidate.Command != "" {
		return c.compareOverHTTP(cmd, opened)
	}
	return c.compare(cmd.Context(), opened.Tape, c.replay.commandLine(cmd), "")
}

// compareOverHTTP serves the tape for another program. To be fair to that
// program, mynah goes through the same server.
func (c *benchCompareCommand) compareOverHTTP(cmd *cobra.Command, opened replay.Options) error {
	ctx, cancel := context.WithCancel(cmd.Context())
	defer cancel()

	listener, url, err := listen(ctx, "127.0.0.1:0")
	if err != nil {
		return err
	}
	go func() {
		// If the server fails, so do the runs.
		_ = serveUntilDone(ctx, listener, tapes.Handler(opened.Replayer()))
	}()

	commandLine := []string{"backfill", "--nest-from=" + c.replay.tape.path}
	commandLine = append(commandLine, passOn(cmd, "dir", "path", "window", "concurrency")...)

	from, to := recording.Range(opened.Tape, opened.Nest, opened.From, opened.Settings.To)
	commandLine = append(commandLine, fmt.Sprint("--from=", from))
	if to != nil {
		commandLine = append(commandLine, fmt.Sprint("--to=", *to))
	}
	return c.compare(ctx, opened.Tape, commandLine, url)
}

// compare runs both sides with mynah's command line and the URL of the chain, and prints the verdict.
func (c *benchCompareCommand) compare(ctx context.Context, tape *tapes.Tape, commandLine []string, url string) error {
	shared := bench.Job{
		Args: commandLine,
		Env:  []string{"MYNAH_RPC=" + url, "MYNAH_IPFS=" + url},
	}

	r := bench.NewReport("bench compare", tape)
	if err := c.comparison.RunSides(ctx, r, c.base, c.candidate, shared); err != nil {
		return err
	}
	return c.app.report(r, c.out)
}
