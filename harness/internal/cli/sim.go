package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/spf13/cobra"

	"github.com/mynah-indexer/mynah/harness/internal/live"
	"github.com/mynah-indexer/mynah/harness/sim"
	"github.com/mynah-indexer/mynah/harness/sim/faulty"
	"github.com/mynah-indexer/mynah/indexer/ingest"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/indexer/userfile"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify/replay"
)

// troubleFlags configures a faulty provider.
type troubleFlags struct {
	limits faulty.Limits
	faults []string
	rate   float64
}

func (t *troubleFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringSliceVar(&t.faults, "faults", nil, fmt.Sprintf("faults to show: all, or some of %v", faulty.All()))
	flags.Float64Var(&t.rate, "fault-rate", 0.1, "the share of requests that meet a fault")
	flags.IntVar(&t.limits.MaxBlocks, "max-blocks", 0, "refuse wider ranges of logs")
	flags.IntVar(&t.limits.MaxLogs, "max-logs", 0, "refuse to answer with more logs")
	flags.IntVar(&t.limits.SilentCap, "silent-cap", 0, "cut lists of logs to this length, with no error")
	flags.IntVar(&t.limits.MaxBatch, "max-batch", 0, "refuse larger batches")
	flags.BoolVar(&t.limits.NoTimestamps, "no-timestamps", false, "leave blockTimestamp out of logs")
}

func (t *troubleFlags) wrap(honest http.RoundTripper, seed uint64) (*faulty.Provider, error) {
	p := &faulty.Provider{Next: honest, Limits: t.limits, Seed: seed, Rate: t.rate}
	if t.rate < 0 || t.rate > 1 {
		return nil, usagef("--fault-rate must be from 0 to 1")
	}
	var known []string
	for _, fault := range faulty.All() {
		if known = append(known, string(fault)); slices.Contains(t.faults, "all") || slices.Contains(t.faults, string(fault)) {
			p.Faults = append(p.Faults, fault)
		}
	}
	for _, name := range t.faults {
		if name != "all" && !slices.Contains(known, name) {
			return nil, usagef("unknown fault %q%s", name, userfile.Suggest(name, known))
		}
	}
	return p, nil
}

// simFlags configures a generated chain and its provider.
type simFlags struct {
	sim.Config
	troubleFlags
	dir     string
	slow    time.Duration
	latency latency
	keep    int64
}

func (s *simFlags) add(cmd *cobra.Command) {
	s.Config = sim.Config{Seed: 1, Blocks: 10_000, Events: 100_000, Pairs: 100, Scale: 1}
	numberFlag(cmd, &s.Seed, "seed", "decides every byte of the chain")
	numberFlag(cmd, &s.Blocks, "blocks", "the number of the last final block; a day is 17,280")
	numberFlag(cmd, &s.Events, "events", "how many transfers or swaps the final blocks hold")
	numberFlag(cmd, &s.Pairs, "pairs", "how many children the factory creates")
	cmd.Flags().StringVar((*string)(&s.Workload), "workload", string(sim.ERC20), fmt.Sprintf("what happens on the chain: one of %v", sim.Workloads))
	cmd.Flags().Float64Var(&s.Scale, "scale", s.Scale, "the size of the qos workload's documents, as a share of the real feed's")
	cmd.Flags().BoolVar(&s.Quirks, "quirks", false, "add repeated and huge log indexes, logs with no transaction, and zero blooms")
	cmd.Flags().StringVar(&s.dir, "dir", "", "a `folder` to write the workload's nest into; one that has a nest keeps it, and `sim tape` records that")
	latencyFlag(cmd, &s.latency)
	s.troubleFlags.add(cmd)
}

func (s *simFlags) build(ctx context.Context, nestSettings string) (*sim.Chain, *faulty.Provider, error) {
	if err := s.Check(); err != nil {
		return nil, nil, err
	} else if s.limits.Latency = s.latency.fixed; s.latency.recorded {
		return nil, nil, usagef("only a tape has recorded latencies; give a time such as 50ms")
	}
	chain := sim.New(s.Config)
	provider, err := s.wrap(sim.Node{Chain: chain, Slow: s.slow}, s.Seed)
	if _, missing := nest.Load(nest.Dir(s.dir)); err == nil && s.dir != "" && errors.Is(missing, nest.ErrNotFound) {
		err = chain.Nest(nestSettings).WriteTo(s.dir)
	}
	if chain.Keep = s.keep; err == nil {
		err = chain.Warm(ctx)
	}
	return chain, provider, err
}

func (a *app) simServeCommand() *cobra.Command {
	var s simFlags
	var address string
	var blockTime time.Duration
	var reorgEvery uint64
	cmd := &cobra.Command{
		Use:     "serve",
		Short:   "Serve a synthetic chain as a JSON-RPC node",
		Example: "  mynah sim serve --workload uniswap --dir uniswap --faults all",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			listener, url, err := listen(cmd.Context(), address)
			if err != nil {
				return err
			}
			defer listener.Close()
			s.slow, s.keep = 30*time.Second, 400_000
			chain, provider, err := s.build(cmd.Context(), fmt.Sprintf("rpc_urls = [%q]", url))
			if err != nil {
				return err
			}
			if provider.Stall = 10 * time.Minute; blockTime > 0 {
				node := sim.NewLive(chain, chain.Head(), chain.Head()-chain.Blocks)
				provider.Next = node
				go node.Run(cmd.Context(), blockTime, reorgEvery)
			}
			if err := a.print(map[string]any{"url": url, "synthetic": true, "chain_id": sim.ChainID, "finalized": chain.Blocks},
				"serving a synthetic chain (id %d, final to block %d) at %s\n", sim.ChainID, chain.Blocks, url); err != nil {
				return err
			}
			return serveUntilDone(cmd.Context(), listener, tapes.Handler(provider))
		},
	}
	s.add(cmd)
	listenFlag(cmd, &address, "127.0.0.1:8545")
	cmd.Flags().DurationVar(&blockTime, "block-time", 0, "add a block this often (default: the chain stands still)")
	numberFlag(cmd, &reorgEvery, "reorg-every", "with --block-time: replace the last few blocks once in this many")
	return cmd
}

func (a *app) simTapeCommand() *cobra.Command {
	o := a.options()
	var s simFlags
	cmd := &cobra.Command{
		Use:     "tape TAPE",
		Short:   "Record a backfill of a synthetic chain",
		Long:    "Record a backfill of a synthetic chain to a new tape, and check the workload's own nest's event rows against those that the generator meant.",
		Example: "  mynah sim tape transfers.tape --events 1_000_000",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if _, err := os.Stat(args[0]); !errors.Is(err, fs.ErrNotExist) {
				return usagef("%s already exists; name a new tape", args[0])
			}
			chain, provider, err := s.build(cmd.Context(), "")
			if err != nil {
				return err
			}
			return withScratch(func(dir string) error {
				o.dir, o.data, o.record = s.dir, dir, args[0]
				result, err := o.recordSim(cmd.Context(), chain, provider)
				if err != nil {
					return err
				}
				return a.print(result, "recorded blocks %d to %d of the synthetic chain to %s: %d rows\ndigest %s\n",
					result.FromBlock, result.SealedThrough, args[0], result.Rows, result.Digest)
			})
		},
	}
	s.add(cmd)
	o.fetchFlags(cmd)
	o.proveFlag(cmd)
	return cmd
}

// recordSim records a backfill of the chain, in this process, and checks its rows.
func (o *options) recordSim(ctx context.Context, chain *sim.Chain, provider http.RoundTripper) (result ingest.Result, err error) {
	run := live.Options{Data: o.data, Settings: o.settings, Transport: provider, Clock: &replay.SkippingClock{}}
	run.Settings.Endpoints, run.Settings.Gateways = []string{"http://synthetic"}, []string{"http://synthetic"}
	own, err := nest.Load(chain.Nest(""))
	if run.Nest = own; err == nil && o.dir != "" {
		run.Nest, err = o.loadNest()
	}
	if err != nil {
		return result, err
	}
	if run.Recorder, err = tapes.Append(o.record); err != nil {
		return result, err
	}
	var stop func()
	run.Progress, stop = o.console.progress()
	result, err = live.Backfill(ctx, run)
	stop()
	if err = errors.Join(err, run.Recorder.Close()); err != nil || run.Nest.Identity() != own.Identity() {
		return result, err
	}
	dataset, err := segment.Open(vfs.Default, o.data)
	if err != nil {
		return result, err
	}
	if err := chain.CheckDataset(dataset); err != nil {
		return result, failedCheck{fmt.Errorf("the rows are not the expected ones: %w", err)}
	}
	return result, nil
}
