package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/mynah-indexer/mynah/harness/internal/simtape"
	"github.com/mynah-indexer/mynah/harness/sim"
	"github.com/mynah-indexer/mynah/harness/sim/faulty"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/tapes"
)

// chainFlags describe a generated chain and its provider.
type chainFlags struct {
	config  sim.Config
	trouble troubleFlags
	latency latency
	nest    nestFlags

	// slow and keep have no flags. They are as in sim.Node and sim.Chain.
	slow time.Duration
	keep int64
}

func (f *chainFlags) add(cmd *cobra.Command) {
	f.config = sim.Config{Seed: 1, Blocks: 10_000, Events: 100_000, Pairs: 100, Scale: 1}
	numberFlag(cmd, &f.config.Seed, "seed", "the same seed gives the same chain")
	numberFlag(cmd, &f.config.Blocks, "blocks", "the number of the last final block; a day is 17,280")
	numberFlag(cmd, &f.config.Events, "events", "how many transfers or swaps the final blocks hold")
	numberFlag(cmd, &f.config.Pairs, "pairs", "how many children the factory creates")
	numberFlag(cmd, &f.config.Quiet, "quiet-blocks", "how many blocks pass before the first transfer or swap")

	flags := cmd.Flags()
	flags.StringVar((*string)(&f.config.Workload), "workload", string(sim.ERC20), fmt.Sprintf("what happens on the chain: one of %v", sim.Workloads))
	flags.Float64Var(&f.config.Scale, "scale", f.config.Scale, "the size of the qos workload's documents, as a share of the real feed's")
	flags.BoolVar(&f.config.Quirks, "quirks", false, "add repeated and huge log indexes, logs with no transaction, and zero blooms")
	flags.BoolVar(&f.config.Sparse, "sparse", false, "make up the hashes, so that a chain of up to a billion blocks starts at once; it cannot be proven")
	flags.BoolVar(&f.config.Bystanders, "bystanders", false, "add logs of other contracts to most blocks")
	flags.BoolVar(&f.config.SystemLogs, "system-logs", false, "add logs that are in no receipt")
	flags.BoolVar(&f.config.NullRounds, "null-rounds", false, "leave some heights without a block, as Filecoin does")
	flags.BoolVar(&f.config.RepeatedTransactions, "repeated-transactions", false, "list some transactions in two blocks, as Moonbeam does")
	flags.StringVar(&f.nest.dir, "dir", "", "write the workload's nest into this `folder`; a nest that is already there is kept, and sim tape records that one")

	f.latency.add(cmd)
	f.trouble.add(cmd)
}

// generate makes the chain and its provider. If --dir names a folder without a
// nest, it writes the workload's nest there, with the given lines of settings.
func (f chainFlags) generate(ctx context.Context, nestSettings string) (*sim.Chain, *faulty.Provider, error) {
	if err := f.config.Check(); err != nil {
		return nil, nil, err
	}
	if f.latency.recorded {
		return nil, nil, usagef("only a tape has recorded latencies; give a time such as 50ms")
	}

	chain := sim.New(f.config)
	f.trouble.limits.Latency = f.latency.fixed
	provider, err := f.trouble.wrap(sim.Node{Chain: chain, Slow: f.slow}, f.config.Seed)
	if err != nil {
		return nil, nil, err
	}

	if f.nest.dir != "" {
		_, err := nest.Load(nest.Dir(f.nest.dir))
		if errors.Is(err, nest.ErrNotFound) {
			if err := chain.Nest(nestSettings).WriteTo(f.nest.dir); err != nil {
				return nil, nil, err
			}
		}
	}

	chain.Keep = f.keep
	return chain, provider, chain.Warm(ctx)
}

type simServeCommand struct {
	app        *app
	chain      chainFlags
	address    string
	blockTime  time.Duration
	reorgEvery uint64
}

func newSimServeCommand(a *app) *cobra.Command {
	c := &simServeCommand{app: a, chain: chainFlags{slow: 30 * time.Second, keep: 400_000}}
	cmd := &cobra.Command{
		Use:     "serve",
		Short:   "Serve a synthetic chain as a JSON-RPC node",
		Example: "  mynah sim serve --workload uniswap --dir uniswap --faults all",
		Args:    cobra.NoArgs,
		RunE:    c.run,
	}

	c.chain.add(cmd)
	listenFlag(cmd, &c.address, "127.0.0.1:8545")
	cmd.Flags().DurationVar(&c.blockTime, "block-time", 0, "add a block this often (default: the chain stands still)")
	numberFlag(cmd, &c.reorgEvery, "reorg-every", "with --block-time: replace the last few blocks once in this many")
	return cmd
}

func (c *simServeCommand) run(cmd *cobra.Command, _ []string) error {
	if c.reorgEvery > 0 && c.blockTime <= 0 {
		return usagef("--reorg-every needs --block-time")
	}

	ctx := cmd.Context()
	listener, url, err := listen(ctx, c.address)
	if err != nil {
		return err
	}
	defer listener.Close()

	chain, provider, err := c.chain.generate(ctx, fmt.Sprintf("rpc_urls = [%q]", url))
	if err != nil {
		return err
	}
	provider.Stall = 10 * time.Minute

	if c.blockTime > 0 {
		node := sim.NewLive(chain, chain.Head(), chain.Head()-chain.Blocks)
		provider.Next = node
		go node.Run(ctx, c.blockTime, c.reorgEvery)
	}

	result := map[string]any{"url": url, "synthetic": true, "chain_id": sim.ChainID, "finalized": chain.Blocks}
	err = c.app.print(result, "serving a synthetic chain (id %d, final to block %d) at %s\n", sim.ChainID, chain.Blocks, url)
	if err != nil {
		return err
	}
	return serveUntilDone(ctx, listener, tapes.Handler(provider))
}

type simTapeCommand struct {
	app   *app
	chain chainFlags
	index indexFlags
}

func newSimTapeCommand(a *app) *cobra.Command {
	c := &simTapeCommand{app: a, index: defaultIndexFlags()}
	cmd := &cobra.Command{
		Use:   "tape TAPE",
		Short: "Record a backfill of a synthetic chain to a new tape",
		Long: `The chain is generated from --seed, so no node is needed. If the nest is the workload's own,
its event rows are checked against those that the generator meant.`,
		Example: "  mynah sim tape transfers.tape --events 1_000_000",
		Args:    cobra.ExactArgs(1),
		RunE:    c.run,
	}

	c.chain.add(cmd)
	c.index.addFetch(cmd)
	c.index.addProve(cmd)
	return cmd
}

func (c *simTapeCommand) run(cmd *cobra.Command, args []string) error {
	path := args[0]
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return usagef("%s already exists; name a new tape", path)
	}

	chain, provider, err := c.chain.generate(cmd.Context(), "")
	if err != nil {
		return err
	}

	scratch, err := newScratch()
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)

	recording := simtape.Options{Chain: chain, Provider: provider, Tape: path, Data: scratch, Settings: c.index.settings}
	if c.chain.nest.dir != "" {
		recording.Nest, err = c.chain.nest.load(c.app)
		if err != nil {
			return err
		}
	}

	update, stop := c.app.console.progress()
	recording.Progress = update
	result, err := simtape.Record(cmd.Context(), recording)
	stop()
	if err != nil {
		return err
	}

	return c.app.print(result, "recorded blocks %d to %d of the synthetic chain to %s: %d rows\ndigest %s\n",
		result.FromBlock, result.SealedThrough, path, result.Rows, result.Digest)
}
