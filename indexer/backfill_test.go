package indexer_test

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/harness/sim"
	"github.com/mynah-indexer/mynah/harness/sim/faulty"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/env"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rpc"
	"github.com/mynah-indexer/mynah/indexer/segment"
)

const everyBlock = "[extract]\nblocks = true\ntransactions = true\n"

// site is a dataset in memory, with a clock that waits for nothing.
type site struct {
	t     *testing.T
	nest  *nest.Nest
	files vfs.FS
	from  *uint64
	job   indexer.Job
}

func newSite(t *testing.T, files nest.Bundle) *site {
	s := &site{t: t, nest: Must(nest.Load(files))(t), files: vfs.NewMem()}
	s.job.Settings = indexer.DefaultSettings()
	s.job.Endpoints = []string{"http://a"}
	s.job.Gateways = s.job.Endpoints
	return s
}

func (s *site) world(transport http.RoundTripper) indexer.World {
	world := indexer.NewWorld(transport, nil)
	world.FS = s.files
	world.Clock = &env.SkippingClock{}
	return world
}

func (s *site) backfill(transport http.RoundTripper) (indexer.Result, error) {
	dataset := Must(indexer.Open(s.t.Context(), s.world(transport), indexer.Options{Dir: "/data", Nest: s.nest, From: s.from}))(s.t)
	result, err := dataset.Backfill(s.t.Context(), s.job)
	return result, errors.Join(err, dataset.Close())
}

func (s *site) mustHold(chain *sim.Chain) {
	s.t.Helper()
	sealed := Must(segment.Open(s.files, "/data"))(s.t)
	Check(s.t, chain.CheckDataset(sealed))
	if sealed.SealedThrough != chain.Blocks || sealed.Rows == 0 {
		s.t.Fatalf("%d rows up to block %d", sealed.Rows, sealed.SealedThrough)
	}
}

func behind(chain *sim.Chain, limits faulty.Limits) *faulty.Provider {
	return &faulty.Provider{Next: sim.Node{Chain: chain}, Limits: limits, Seed: 1}
}

// byHost sends each request to the transport that is named like its host.
func byHost(transports map[string]http.RoundTripper) Transport {
	return func(r *http.Request) (*http.Response, error) { return transports[r.URL.Host].RoundTrip(r) }
}

func TestTheWaysOfRealChainsAndProvidersChangeNoRow(t *testing.T) {
	token := sim.Config{Workload: sim.ERC20, Blocks: 120, Events: 200}
	everything := sim.Config{Workload: sim.Everything, Blocks: 60, Events: 100, Pairs: 3}
	with := func(config sim.Config, change func(*sim.Config)) sim.Config {
		change(&config)
		return config
	}

	for name, c := range map[string]struct {
		chain  sim.Config
		limits faulty.Limits
	}{
		"null rounds":           {chain: with(everything, func(c *sim.Config) { c.NullRounds = true })},
		"null for null rounds":  {with(everything, func(c *sim.Config) { c.NullRounds = true }), faulty.Limits{NullForNullRounds: true}},
		"repeated transactions": {chain: with(everything, func(c *sim.Config) { c.RepeatedTransactions = true })},
		"system logs":           {chain: with(token, func(c *sim.Config) { c.SystemLogs = true })},
		"zero blooms":           {chain: with(token, func(c *sim.Config) { c.Quirks = true })},
		"removed logs":          {token, faulty.Limits{KeepsRemovedLogs: true}},
		"null for no logs":      {with(token, func(c *sim.Config) { c.Quiet = 80 }), faulty.Limits{NullForNoLogs: true, MaxBlocks: 10}},
		"dialects":              {everything, faulty.Limits{ShortZeroTopics: true, XDCAddresses: true, ZeroForNoInput: true}},
		"a gas cap":             {everything, faulty.Limits{GasCap: 15_000_000}},
		"a short index":         {everything, faulty.Limits{IndexedFrom: 40}},
		"no open filters":       {sim.Config{Workload: sim.Uniswap, Blocks: 100, Events: 900, Pairs: 700}, faulty.Limits{NeedsAddress: true}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			chain := sim.New(c.chain)
			s := newSite(t, chain.Nest(""))
			result := Must(s.backfill(behind(chain, c.limits)))(t)

			s.mustHold(chain)
			if len(result.Checks.Findings) > 0 {
				t.Errorf("an honest node was contradicted: %v", result.Checks.Findings)
			}
		})
	}
}

func TestOutOfGasUnderASilentCapIsNoRevert(t *testing.T) {
	chain := sim.New(sim.Config{Workload: sim.Everything, Blocks: 60, Events: 100, Pairs: 3})
	s := newSite(t, chain.Nest(""))

	_, err := s.backfill(behind(chain, faulty.Limits{GasCap: 1_000_000, LowersGas: true, CallGas: 2_000_000}))
	WantError(t, err, "gas")

	Must(s.backfill(sim.Node{Chain: chain}))(t)
	s.mustHold(chain)
}

func TestLogsThatAreLostInSilenceAreFetchedOrMissed(t *testing.T) {
	chain := sim.New(sim.Config{Workload: sim.ERC20, Blocks: 60_000, Events: 6000, Sparse: true, Bystanders: true})

	for name, c := range map[string]struct {
		limits faulty.Limits
		// hasLimit says that the endpoint can serve all, once its limit is learnt.
		hasLimit bool
	}{
		"pruned":           {limits: faulty.Limits{PrunedBelow: 33_000}},
		"pruned whole":     {limits: faulty.Limits{PrunedBelow: 33_000, PrunedBlocks: true, PrunedReceipts: faulty.ReceiptsNull}},
		"cut lists":        {faulty.Limits{SilentCap: 999}, true},
		"cut at the start": {faulty.Limits{SilentCap: 437, KeepsNewest: true}, true},
		"part of a range":  {faulty.Limits{SilentBlocks: 10_000}, true},
		"a third spoilt":   {limits: faulty.Limits{SpoilRate: 0.33, MaxBlocks: 1000}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, chain.Nest(""))
			result, err := s.backfill(behind(chain, c.limits))
			if c.hasLimit {
				Check(t, err)
				s.mustHold(chain)
			} else {
				WantError(t, err, "http://a")
			}
			if len(result.Checks.Findings) == 0 {
				t.Error("the endpoint was not named")
			}

			// Whatever the first run left, a slow but honest second endpoint gives the right rows.
			s.job.Endpoints = []string{"http://a", "http://b"}
			Must(s.backfill(byHost(map[string]http.RoundTripper{"a": behind(chain, c.limits), "b": behind(chain, faulty.Limits{MaxBlocks: 2000})})))(t)
			s.mustHold(chain)
		})
	}
}

func TestPrunedHistoryIsNoticedOnAChainOfMostlyEmptyBlocks(t *testing.T) {
	chain := sim.New(sim.Config{Workload: sim.ERC20, Blocks: 200_000, Events: 5000, Sparse: true})
	for _, first := range []uint64{50_000, 199_000, 200_001} {
		_, err := newSite(t, chain.Nest("")).backfill(behind(chain, faulty.Limits{PrunedBelow: first}))
		WantError(t, err, "no logs for block")
	}
}

func TestExtraChecksOfAQuietStartAreBounded(t *testing.T) {
	chain := sim.New(sim.Config{Workload: sim.ERC20, Blocks: 200_000, Quiet: 150_000, Events: 5000, Sparse: true})
	s := newSite(t, chain.Nest(""))
	if result := Must(s.backfill(sim.Node{Chain: chain}))(t); result.RPC.Calls > 500 {
		t.Errorf("%+v", result.RPC)
	}
	s.mustHold(chain)
}

func TestABrokenParentLinkIsNoticedWhereverTheWindowsFall(t *testing.T) {
	chain := sim.New(sim.Config{Workload: sim.ERC20, Blocks: 20, Events: 20})
	files := chain.Nest("")
	files["nest.toml"] += everyBlock
	rightParent := fmt.Sprintf(`"parentHash":%q`, chain.Hash(5).Hex())
	wrongParent := `"parentHash":"0x` + strings.Repeat("77", 32) + `"`
	node := EditAnswers(sim.Node{Chain: chain}, func(_, answer string) string {
		return strings.ReplaceAll(answer, rightParent, wrongParent)
	})

	for _, window := range []uint64{1, 4, 5, 6, 20} {
		s := newSite(t, files)
		s.job.Window = window
		_, err := s.backfill(node)
		WantError(t, err, "block 6 is not the child of block 5")
	}

	s := newSite(t, files)
	s.job.To = new(uint64(5))
	Must(s.backfill(node))(t)
	s.job.To = nil
	_, err := s.backfill(node)
	WantError(t, err, "block 6 is not the child of block 5")
}

func TestAMalformedFieldIsNamedWithItsBlock(t *testing.T) {
	chain := sim.New(sim.Config{Workload: sim.ERC20, Blocks: 20, Events: 20})
	node := EditAnswers(sim.Node{Chain: chain}, func(_, answer string) string {
		return regexp.MustCompile(`"transactionHash":"0x..`).ReplaceAllString(answer, `"transactionHash":"0xzz`)
	})

	_, err := newSite(t, chain.Nest("")).backfill(node)
	WantError(t, err, "transactionHash", "block ")
}

func TestAWebSocketIsNoEndpoint(t *testing.T) {
	s := newSite(t, tokenChain(1).Nest(""))
	s.job.Endpoints = []string{"wss://a"}
	if _, err := s.backfill(nil); !errors.Is(err, rpc.ErrWebSocket) {
		t.Fatal(err)
	}
}

func TestAnEstimateIsNearTheBillAndCostsLittle(t *testing.T) {
	chain := sim.New(sim.Config{Workload: sim.ERC20, Blocks: 4_000_000, Events: 20_000, Sparse: true})

	for name, limits := range map[string]faulty.Limits{
		"narrow ranges": {MaxBlocks: 2000},
		"no timestamps": {NoTimestamps: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, chain.Nest(""))
			estimate := Must(indexer.EstimateBackfill(t.Context(), s.world(behind(chain, limits)), s.nest, s.job.Settings, 1))(t)
			result := Must(s.backfill(behind(chain, limits)))(t)

			isNear := func(estimated, real uint64) bool { return estimated > real/2 && estimated < real*2 }
			if !isNear(estimate.TotalCalls(), result.RPC.Calls) || !isNear(estimate.Rows, result.Rows) || estimate.Spent.Calls > result.RPC.Calls/20 {
				t.Errorf("%+v, but it took %d calls for %d rows", estimate, result.RPC.Calls, result.Rows)
			}
			t.Logf("estimated %d calls with %d, and it took %d", estimate.TotalCalls(), estimate.Spent.Calls, result.RPC.Calls)
		})
	}
}

func TestAHintBringsAPollForwardAndChangesNoRow(t *testing.T) {
	chain := tokenChain(1)
	node := sim.NewLive(chain, 10, 5)
	s := newSite(t, chain.Nest(""))

	hints := make(chan struct{})
	world := indexer.NewWorld(node, nil)
	world.FS = s.files
	world.Heads = hints

	var next atomic.Uint64
	watch := indexer.Watch{Settings: s.job.Settings, Status: func(status indexer.Status) { next.Store(status.Next) }}
	watch.HeadHints = true
	watch.Poll = 10 * time.Minute

	dataset := Must(indexer.Open(t.Context(), world, indexer.Options{Dir: "/data", Nest: s.nest}))(t)
	ended := make(chan error)
	go func() { ended <- dataset.Follow(t.Context(), watch) }()
	t.Cleanup(func() {
		WantError(t, <-ended, "canceled")
		Check(t, dataset.Close())
	})

	Eventually(t, "the head", func() bool { return next.Load() == 11 })
	node.Grow(1)
	Eventually(t, "the hinted block", func() bool {
		select {
		case hints <- struct{}{}:
		default:
		}
		return next.Load() == 12
	})
}
