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
	"github.com/mynah-indexer/mynah/indexer/ingest"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify/replay"
)

func (a *app) backfillCommand() *cobra.Command {
	o := a.options()
	var exact bool
	var profiles string
	cmd := &cobra.Command{
		Use:   "backfill",
		Short: "Index a range of final blocks into Parquet",
		Long: `Index a range of final blocks into <data>/segments. Run it again to resume, or to go further.
The segments are the same bytes whatever the path, window, concurrency or endpoints.`,
		Example: `  mynah backfill --rpc "$RPC_URL" --to 19_010_000 --record run.tape
  mynah backfill --replay run.tape --data replayed
  mynah backfill --temporal 127.0.0.1:7233 --store s3://bucket/usdc --data data`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := checkReplayFlags(cmd, o.replay != "", exact); err != nil {
				return err
			}
			if o.pool.Address != "" || len(o.stores) > 0 {
				return o.backfillOnPool(cmd)
			}
			stopProfiles := func() error { return nil }
			if profiles != "" {
				var err error
				if stopProfiles, err = bench.StartProfiles(profiles); err != nil {
					return err
				}
			}
			update, stop := a.console.progress()
			result, err := o.backfill(cmd.Context(), exact, update)
			stop()
			if err = errors.Join(err, stopProfiles()); err == nil && o.stats != "" {
				err = bench.Stats{Result: result}.Save(o.stats)
			}
			if err != nil {
				return err
			}
			return a.print(result, "%s", describeBackfill(result))
		},
	}
	o.dataFlags(cmd)
	o.rangeFlags(cmd)
	o.pathFlag(cmd)
	o.fetchFlags(cmd)
	o.rpcFlags(cmd)
	o.replayFlag(cmd)
	o.proveFlag(cmd)
	o.submitFlags(cmd)
	cmd.Flags().StringVar(&o.record, "record", "", "append every exchange to this `tape`")
	cmd.Flags().BoolVar(&exact, "exact", false, "with --replay: repeat the recorded run, with its settings and failures")
	cmd.Flags().StringVar(&profiles, "profile", "", "write CPU, heap and execution profiles into this `folder`")
	latencyFlag(cmd, &o.latency)
	hiddenFlag(cmd, &o.stats, "stats")
	hiddenFlag(cmd, &o.nestFrom, "nest-from")
	return cmd
}

func firstGiven(cmd *cobra.Command, names ...string) string {
	if i := slices.IndexFunc(names, cmd.Flags().Changed); i >= 0 {
		return names[i]
	}
	return ""
}

func checkReplayFlags(cmd *cobra.Command, replaying, exact bool) error {
	switch {
	case replaying && firstGiven(cmd, "record") != "":
		return usagef("--replay cannot go with --record; to add to a tape, use `mynah tape extend`")
	case !replaying && firstGiven(cmd, "exact", "latency") != "":
		return usagef("--%s needs --replay TAPE", firstGiven(cmd, "exact", "latency"))
	}
	if name := firstGiven(cmd, "from", "to", "path", "window", "concurrency", "timeout", "latency", "prove", "poll"); exact && name != "" {
		return usagef("--exact repeats the recorded settings, so it cannot go with --%s", name)
	}
	return nil
}

func (o *options) backfill(ctx context.Context, exact bool, progress func(ingest.Progress)) (result ingest.Result, err error) {
	if o.replay != "" {
		r, err := o.openReplay(nil)
		if err != nil {
			return result, err
		}
		defer r.Tape.Close()
		if r.Progress = progress; exact {
			return replay.Exact(ctx, r)
		}
		return replay.Backfill(ctx, r)
	}
	run := live.Options{Data: o.dataDir(), From: o.from, Log: o.log, Progress: progress}
	if o.nestFrom == "" {
		run.Nest, err = o.loadNest()
	} else if r, openErr := o.openReplay([]string{o.nestFrom}); openErr == nil {
		run.Nest, err = r.Nest, r.Tape.Close()
	} else {
		err = openErr
	}
	if err != nil {
		return result, err
	}
	run.Settings = o.liveSettings(run.Nest)
	if err := run.Settings.Check(); err != nil {
		return result, err
	}
	if o.record != "" {
		if run.Recorder, err = tapes.Append(o.record); err != nil {
			return result, err
		}
		defer func() { err = errors.Join(err, run.Recorder.Close()) }()
	}
	return live.Backfill(ctx, run)
}

func describeBackfill(r ingest.Result) string {
	var text strings.Builder
	fmt.Fprintf(&text, "sealed blocks %d to %d%s: %d rows, %d of them new\n", r.FromBlock, r.SealedThrough, syntheticLabel(r.Synthetic), r.Rows, r.NewRows)
	out := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, table := range slices.Sorted(maps.Keys(r.Tables)) {
		fmt.Fprintf(out, "  %s\t%d\n", table, r.Tables[table])
	}
	_ = out.Flush() // a strings.Builder cannot fail
	if r.Oddities != (ingest.Oddities{}) {
		fmt.Fprintf(&text, "%d kept raw, %d with dirty addresses masked, %d duplicate logs dropped\n", r.Raw, r.DirtyAddresses, r.Duplicates)
	}
	if p := r.Proof; p != nil && p.Last != nil {
		fmt.Fprintf(&text, "proven up to block %d, %s; %d answers of logs were overruled\n", p.Last.Number, p.Last.Hash, p.Overruled)
	}
	return text.String() + "digest " + r.Digest + "\n"
}

func syntheticLabel(synthetic bool) string {
	if synthetic {
		return " of the synthetic chain"
	}
	return ""
}
