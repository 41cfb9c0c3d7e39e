package bills

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/pelletier/go-toml/v2"

	"github.com/mynah-indexer/mynah/harness/internal/live"
	"github.com/mynah-indexer/mynah/harness/sim"
	"github.com/mynah-indexer/mynah/harness/sim/faulty"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/segment"
)

const roundTrip = 50 * time.Millisecond

// cost is what a workload took, or the most that it may take. A ceiling of zero is none.
type cost struct {
	Calls      int
	Requests   int
	RoundTrips int `toml:"round_trips"`
	byMethod   map[string]int
}

// excess lists the ways in which a cost is above a ceiling.
func (c cost) excess(ceiling cost) (all []string) {
	compare := func(unit string, used, most int) {
		if most > 0 && used > most {
			all = append(all, fmt.Sprintf("%d %s, of at most %d", used, unit, most))
		}
	}
	compare("calls", c.Calls, ceiling.Calls)
	compare("requests", c.Requests, ceiling.Requests)
	compare("round trips", c.RoundTrips, ceiling.RoundTrips)
	return all
}

// meter starts measuring, and returns a function that gives the cost since then.
func meter(provider *faulty.Provider) func() cost {
	started := time.Now()
	before := provider.Bill()
	return func() cost {
		now := provider.Bill()
		for method, calls := range before.ByMethod {
			now.ByMethod[method] -= calls
		}
		return cost{
			Calls:      now.Calls - before.Calls,
			Requests:   now.Requests - before.Requests,
			RoundTrips: int(time.Since(started).Round(roundTrip) / roundTrip),
			byMethod:   now.ByMethod,
		}
	}
}

func sparse(config sim.Config) *sim.Chain {
	config.Seed = 1
	config.Sparse = true
	config.Bystanders = true
	return sim.New(config)
}

var firstID = regexp.MustCompile(`"id":(\d+)`)

// inOrderOfIDs delays each request by a few nanoseconds, so that those of one instant are always
// served in the same order. The order moves the windows, and with them the bill by up to a tenth.
func inOrderOfIDs(next http.RoundTripper) Transport {
	return func(request *http.Request) (*http.Response, error) {
		id, err := strconv.Atoi(firstID.FindStringSubmatch(RequestBody(request))[1])
		if err != nil {
			return nil, err
		}
		time.Sleep(time.Duration(id))
		return next.RoundTrip(request)
	}
}

// newRun returns a run with the default settings, behind the usual provider with further limits.
func newRun(t *testing.T, files nest.Bundle, provider *faulty.Provider) live.Options {
	provider.Latency = roundTrip
	provider.MaxLogs = 10_000

	run := live.Options{
		Nest:      Must(nest.Load(files))(t),
		Data:      "/data",
		FS:        vfs.NewMem(),
		Settings:  indexer.DefaultSettings(),
		Transport: inOrderOfIDs(provider),
	}
	run.Settings.Endpoints = []string{"http://node"}
	return run
}

// backfill indexes a whole chain, which must give so many rows.
func backfill(t *testing.T, chain *sim.Chain, files nest.Bundle, limits faulty.Limits, rows uint64) cost {
	provider := &faulty.Provider{Next: sim.Node{Chain: chain}, Limits: limits}
	run := newRun(t, files, provider)

	read := meter(provider)
	Must(live.Backfill(t.Context(), run))(t)
	used := read()

	dataset := Must(segment.Open(run.FS, run.Data))(t)
	if dataset.Rows != rows || dataset.SealedThrough != chain.Blocks {
		t.Errorf("%d rows up to block %d, not %d up to block %d", dataset.Rows, dataset.SealedThrough, rows, chain.Blocks)
	}
	return used
}

// token is one token with 294,278 transfers in the last tenth of 22.2 million blocks.
func token(limits faulty.Limits) func(*testing.T) cost {
	return func(t *testing.T) cost {
		if !FullSize() {
			t.Skip("MYNAH_FULL_SIZE is not set")
		}
		chain := sparse(sim.Config{Workload: sim.ERC20, Blocks: 22_200_000, Quiet: 19_980_000, Events: 294_278})
		return backfill(t, chain, chain.Nest(""), limits, chain.Events)
	}
}

// factory is 232 pairs with 35,039 swaps in 10,001 blocks.
func factory(t *testing.T) cost {
	chain := sparse(sim.Config{Workload: sim.Uniswap, Blocks: 10_001, Events: 35_039, Pairs: 232})
	files := chain.Nest("")
	files["nest.toml"] = strings.Replace(files["nest.toml"], "[[templates]]\n", "[[templates]]\nevents = [\"Swap\"]\n", 1)
	return backfill(t, chain, files, faulty.Limits{}, chain.Events+chain.Pairs)
}

// rareLogs is 2,000 logs in 400 million blocks.
func rareLogs(t *testing.T) cost {
	chain := sparse(sim.Config{Workload: sim.ERC20, Blocks: 400_000_000, Events: 2000})
	return backfill(t, chain, chain.Nest(""), faulty.Limits{}, chain.Events)
}

// cutLists is 20,000 logs in 200,000 blocks, from a provider that cuts lists to 1,000 logs without saying so.
func cutLists(keepsNewest bool) func(*testing.T) cost {
	return func(t *testing.T) cost {
		chain := sparse(sim.Config{Workload: sim.ERC20, Blocks: 200_000, Events: 20_000})
		return backfill(t, chain, chain.Nest(""), faulty.Limits{SilentCap: 1000, KeepsNewest: keepsNewest}, chain.Events)
	}
}

// headersOnABudget is 300 logs, each in need of its block's header, at 25 calls a second.
func headersOnABudget(t *testing.T) cost {
	chain := sparse(sim.Config{Workload: sim.ERC20, Blocks: 100_000, Events: 300})
	return backfill(t, chain, chain.Nest(""), faulty.Limits{CallsPerSecond: 25, NoTimestamps: true}, chain.Events)
}

// follower is a run at the head of a chain.
type follower struct {
	t        *testing.T
	node     *sim.Live
	provider *faulty.Provider
	run      live.Follower
	// next is the first block that the run lacks.
	next atomic.Uint64
}

// newFollower prepares a run that starts at the final block. The chain has a transfer in every so many blocks.
func newFollower(t *testing.T, unfinal, blocksPerTransfer uint64) *follower {
	const blocks = 10_000_000
	chain := sparse(sim.Config{Workload: sim.ERC20, Blocks: blocks, Events: blocks / blocksPerTransfer})

	// At this height the chain is about as busy as on average.
	const final = blocks / 20
	f := &follower{t: t, node: sim.NewLive(chain, final+unfinal, unfinal)}
	f.provider = &faulty.Provider{Next: f.node}
	f.run.Options = newRun(t, chain.Nest(""), f.provider)
	f.run.From = new(uint64(final))
	f.run.Status = func(status indexer.Status) {
		// These chains have no reorgs, so a run that checks old blocks again has lost nothing.
		f.next.Store(max(f.next.Load(), status.Next))
	}
	return f
}

// start runs the follower until the test ends, and returns once it has reached the head.
func (f *follower) start() {
	ctx, cancel := context.WithCancel(f.t.Context())
	ended := make(chan error)
	go func() { ended <- live.Follow(ctx, f.run) }()
	f.t.Cleanup(func() {
		cancel()
		Check(f.t, <-ended)
	})

	deadline := time.Now().Add(time.Hour)
	for f.behind() > 0 {
		if time.Now().After(deadline) {
			f.t.Fatal("the run did not reach the head")
		}
		time.Sleep(roundTrip)
	}
}

func (f *follower) behind() uint64 { return f.node.Node().Tip.Head + 1 - f.next.Load() }

const blockTime = 250 * time.Millisecond

// grow adds blocks for the time of so many polls, and returns the longest time that the run was behind.
func (f *follower) grow(polls int) time.Duration {
	var most uint64
	for range time.Duration(polls) * f.run.Settings.Poll / blockTime {
		f.node.Grow(1)
		time.Sleep(blockTime)
		most = max(most, f.behind())
	}
	return time.Duration(most) * blockTime
}

// startFollowing is the start of a run with 4,800 unfinal blocks, about ten of which have a log.
func startFollowing(t *testing.T) cost {
	f := newFollower(t, 4800, 480)
	read := meter(f.provider)
	f.start()
	return read()
}

// follow is 100 polls at 4 blocks a second, which makes 800 blocks.
func follow(blocksPerTransfer uint64) func(*testing.T) cost {
	return func(t *testing.T) cost {
		f := newFollower(t, 64, blocksPerTransfer)
		f.start()

		read := meter(f.provider)
		if behind := f.grow(100); behind > 2*f.run.Settings.Poll {
			t.Errorf("the run was %s behind the head", behind)
		}
		return read()
	}
}

var workloads = map[string]func(*testing.T) cost{
	"token":               token(faulty.Limits{}),
	"token-narrow-ranges": token(faulty.Limits{MaxBlocks: 10_000}),
	"token-slow-ranges":   token(faulty.Limits{LatencyPerBlock: 20 * time.Microsecond}),
	"factory":             factory,
	"rare-logs":           rareLogs,
	"lists-cut-at-end":    cutLists(false),
	"lists-cut-at-start":  cutLists(true),
	"headers-on-a-budget": headersOnABudget,
	"start-following":     startFollowing,
	"follow-quiet":        follow(1_000_000),
	"follow-busy":         follow(16),
}

// TestMain first runs the indexer on the real clock. Libraries make some channels
// on first use, and one that is made on a test's virtual clock cannot outlive that test.
func TestMain(m *testing.M) {
	chain := sparse(sim.Config{Workload: sim.ERC20, Blocks: 100, Events: 100})
	run := live.Options{Data: "/data", FS: vfs.NewMem(), Settings: indexer.DefaultSettings(), Transport: sim.Node{Chain: chain}}
	run.Settings.Endpoints = []string{"http://node"}

	var err error
	run.Nest, err = nest.Load(chain.Nest(""))
	if err == nil {
		_, err = live.Backfill(context.Background(), run)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	m.Run()
}

func TestCallsStayUnderTheirCeilings(t *testing.T) {
	var ceilings map[string]cost
	decoder := toml.NewDecoder(bytes.NewReader(ReadFile(t, "../../../ci/calls.toml")))
	Check(t, decoder.DisallowUnknownFields().Decode(&ceilings))

	names := slices.Sorted(maps.Keys(workloads))
	if listed := slices.Sorted(maps.Keys(ceilings)); !slices.Equal(listed, names) {
		t.Fatalf("there are ceilings for %v, but the workloads are %v", listed, names)
	}

	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				used := workloads[name](t)
				t.Logf("%d calls in %d requests, %d round trips: %v", used.Calls, used.Requests, used.RoundTrips, used.byMethod)
				for _, excess := range used.excess(ceilings[name]) {
					t.Error(excess)
				}
			})
		})
	}
}

func TestAWastefulRunIsCaught(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		chain := sparse(sim.Config{Workload: sim.ERC20, Blocks: 1000, Events: 100})
		usual := backfill(t, chain, chain.Nest(""), faulty.Limits{}, chain.Events)
		wasteful := backfill(t, chain, chain.Nest(""), faulty.Limits{MaxBlocks: 1, MaxBatch: 1}, chain.Events)
		if len(usual.excess(usual)) != 0 || len(wasteful.excess(usual)) != 3 {
			t.Errorf("%+v against %+v", wasteful, usual)
		}
	})
}

func TestRotatingTapesDoesNotHoldUpTheHead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFollower(t, 1800, 100)
		f.run.Tapes = &live.Folder{Dir: "/tapes", MaxBytes: 1 << 40, MaxAge: time.Minute}
		f.start()
		behind := f.grow(100)

		if tapes := Must(f.run.FS.List("/tapes"))(t); len(tapes) < 3 {
			t.Errorf("the tapes did not rotate: %v", tapes)
		}
		// A run that is never held up is at most one poll behind.
		if behind > 3*f.run.Settings.Poll {
			t.Errorf("the run was %s behind the head", behind)
		}
	})
}
