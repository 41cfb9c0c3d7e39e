package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/mynah-indexer/mynah/harness/internal/bench"
	"github.com/mynah-indexer/mynah/harness/internal/live"
	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rpc"
	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify/replay"
)

type backfillCommand struct {
	app       *app
	nest      nestFlags
	index     indexFlags
	endpoints endpointFlags
	tape      tapeFlags
	pool      poolFlags
	stores    storeFlag
	stats     statsFlag
	drop      dropFlag

	record   string
	exact    bool
	estimate bool
	profiles string
	// nestFrom is a tape whose nest a benchmark wants indexed from an endpoint.
	nestFrom string
}

func newBackfillCommand(a *app) *cobra.Command {
	c := &backfillCommand{app: a, index: defaultIndexFlags(), endpoints: defaultEndpointFlags()}
	cmd := &cobra.Command{
		Use:   "backfill",
		Short: "Index a range of final blocks into Parquet",
		Long: `A block is final once no reorg can replace it. The files go into <data>/segments, and are the same bytes
whatever the path, window, concurrency or endpoints. Run the command again to resume it, or to go further.`,
		Example: `  mynah backfill --rpc "$RPC_URL" --to 19_010_000 --record run.tape
  mynah backfill --replay run.tape --data replayed
  mynah backfill --temporal 127.0.0.1:7233 --store s3://bucket/usdc --data data`,
		Args: cobra.NoArgs,
		RunE: c.run,
	}

	c.nest.add(cmd)
	c.nest.addData(cmd)
	c.index.addRange(cmd)
	c.index.addPath(cmd)
	c.index.addFetch(cmd)
	c.index.addProve(cmd)
	c.endpoints.add(cmd)
	c.tape.add(cmd)
	c.tape.latency.add(cmd)
	c.pool.add(cmd)
	c.stores.add(cmd)
	c.stats.add(cmd)
	c.drop.add(cmd)

	flags := cmd.Flags()
	flags.StringVar(&c.record, "record", "", "append every request and its answer to this `tape`")
	flags.BoolVar(&c.exact, "exact", false, "with --replay: repeat the recorded run, with its settings and failures")
	flags.BoolVar(&c.estimate, "estimate", false, "only sample the range, and say how many calls and how much time it would take")
	flags.StringVar(&c.profiles, "profile", "", "write CPU, heap and execution profiles into this `folder`")
	hiddenFlag(cmd, &c.nestFrom, "nest-from")
	return cmd
}

func (c *backfillCommand) run(cmd *cobra.Command, _ []string) error {
	replaying := c.tape.path != ""
	if err := checkReplayFlags(cmd, replaying, c.exact); err != nil {
		return err
	}
	if unused := firstGiven(cmd, "rpc", "state-rpc", "trace-rpc", "ipfs"); replaying && unused != "" {
		c.app.note("a replay uses no network, so --%s has no effect", unused)
	}
	if c.estimate {
		if other := firstGiven(cmd, "replay", "record", "temporal", "store"); other != "" {
			return usagef("--estimate only samples the endpoints, so it cannot go with --%s", other)
		}
		return c.printEstimate(cmd.Context())
	}
	if c.pool.given() || c.stores.given() {
		return c.runOnPool(cmd)
	}

	stopProfiles := func() error { return nil }
	if c.profiles != "" {
		var err error
		stopProfiles, err = bench.StartProfiles(c.profiles)
		if err != nil {
			return err
		}
	}

	backfill := c.fromEndpoints
	if replaying {
		backfill = c.fromTape
	}
	update, stop := c.app.console.progress()
	result, err := backfill(cmd.Context(), update)
	stop()
	if err := errors.Join(err, stopProfiles()); err != nil {
		return err
	}

	if err := c.stats.save(bench.Stats{Result: result}); err != nil {
		return err
	}
	return c.app.print(result, "%s", describeBackfill(result))
}

// checkReplayFlags refuses flags that would have no effect with, or without, a replay.
func checkReplayFlags(cmd *cobra.Command, replaying, exact bool) error {
	if replaying && cmd.Flags().Changed("record") {
		return usagef("--replay cannot go with --record; to add to a tape, use `mynah tape extend`")
	}

	needsTape := firstGiven(cmd, "exact", "latency")
	if !replaying && needsTape != "" {
		return usagef("--%s needs --replay TAPE", needsTape)
	}

	setting := firstGiven(cmd, "from", "to", "path", "window", "concurrency", "timeout", "latency", "prove", "poll")
	if exact && setting != "" {
		return usagef("--exact repeats the recorded settings, so it cannot go with --%s", setting)
	}
	return nil
}

func (c *backfillCommand) fromTape(ctx context.Context, progress func(indexer.FetchProgress)) (indexer.Result, error) {
	run, err := c.tape.open(c.app, c.nest, c.index)
	if err != nil {
		return indexer.Result{}, err
	}
	defer run.Tape.Close()

	run.Progress = progress
	run.Drop = bool(c.drop)
	run.Growing = c.app.announceGrowth
	run.Settings.IPFSDeadline = c.endpoints.ipfsDeadline
	run.Settings.Timeout = c.endpoints.timeout
	if c.exact {
		return replay.Exact(ctx, run)
	}
	return replay.Backfill(ctx, run)
}

func (c *backfillCommand) fromEndpoints(ctx context.Context, progress func(indexer.FetchProgress)) (indexer.Result, error) {
	n, err := c.loadNest()
	if err != nil {
		return indexer.Result{}, err
	}

	settings, err := c.endpoints.apply(c.app, c.index.settings, n)
	if err != nil {
		return indexer.Result{}, err
	}

	run := live.Options{
		Nest:      n,
		Data:      c.nest.dataDir(),
		From:      c.index.from,
		Settings:  settings,
		Transport: c.app.network.Transport(),
		Log:       c.app.log,
		Progress:  progress,
		Drop:      bool(c.drop),
		Growing:   c.app.announceGrowth,
	}
	if err := run.Settings.Check(); err != nil {
		return indexer.Result{}, err
	}
	if c.record == "" {
		return live.Backfill(ctx, run)
	}

	run.Recorder, err = tapes.Append(c.record)
	if err != nil {
		return indexer.Result{}, err
	}
	result, err := live.Backfill(ctx, run)
	return result, errors.Join(err, run.Recorder.Close())
}

func (c *backfillCommand) loadNest() (*nest.Nest, error) {
	if c.nestFrom == "" {
		return c.nest.load(c.app)
	}

	opened, err := tapeFlags{path: c.nestFrom}.open(c.app, c.nest, c.index)
	if err != nil {
		return nil, err
	}
	return opened.Nest, opened.Tape.Close()
}

func describeBackfill(r indexer.Result) string {
	var text strings.Builder
	fmt.Fprintf(&text, "sealed blocks %d to %d%s: %d rows, %d of them new\n", r.FromBlock, r.SealedThrough, syntheticLabel(r.Synthetic), r.Rows, r.NewRows)

	out := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, table := range slices.Sorted(maps.Keys(r.Tables)) {
		fmt.Fprintf(out, "  %s\t%d\n", table, r.Tables[table])
	}
	_ = out.Flush() // A strings.Builder cannot fail.

	if r.Raw+r.DirtyAddresses+r.Duplicates > 0 {
		fmt.Fprintf(&text, "%d kept raw, %d with dirty addresses masked, %d duplicate logs dropped\n", r.Raw, r.DirtyAddresses, r.Duplicates)
	}
	if r.WithoutCID > 0 {
		fmt.Fprintf(&text, "%d values name no CID, and have no document\n", r.WithoutCID)
	}
	fmt.Fprintln(&text, describeCalls(r.RPC))
	if r.Checks != nil && r.Checks.Answers > 0 {
		text.WriteString(describeChecks(r.Checks))
	}
	if p := r.Proof; p != nil && p.Last != nil {
		fmt.Fprintf(&text, "proven up to block %d, %s; %d answers of logs were overruled\n", p.Last.Number, p.Last.Hash, p.Overruled)
	}
	return text.String() + "digest " + r.Digest + "\n"
}

// describeCalls says what a provider would charge for.
func describeCalls(stats rpc.Stats) string {
	var byMethod []string
	for _, method := range slices.Sorted(maps.Keys(stats.Methods)) {
		byMethod = append(byMethod, fmt.Sprintf("%d %s", stats.Methods[method].Calls, method))
	}

	calls := fmt.Sprintf("%d calls in %d requests", stats.Calls, stats.Requests)
	if len(byMethod) == 0 {
		return calls
	}
	return calls + ": " + strings.Join(byMethod, ", ")
}

// describeChecks says how the answers of logs were checked, in whole lines.
func describeChecks(checks *rpc.Checks) string {
	text := fmt.Sprintf("checked %d of %d answers of logs by asking again", min(checks.Checked, checks.Answers), checks.Answers)
	if checks.Elsewhere > 0 {
		text += fmt.Sprintf(", %d times at another endpoint", checks.Elsewhere)
	}
	text += fmt.Sprintf("; all checks took %d calls\n", checks.Calls)

	if checks.Unwitnessed > 0 {
		text += fmt.Sprintf("no log of any contract was seen in the first %d blocks, so nothing shows that the endpoint has their history\n", checks.Unwitnessed)
	}
	for _, finding := range checks.Findings {
		text += "contradicted: " + reports.Printable(finding) + "\n"
	}
	return text
}
