package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/mynah-indexer/mynah/harness/sim"
	"github.com/mynah-indexer/mynah/harness/sim/faulty"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/verify/replay"
)

// rapidFlags guards rapid's settings, which are global. A check reads them before it first calls its property.
var rapidFlags sync.Mutex

// seeded makes a property test quick and repeatable, unless flags say otherwise.
func seeded(t *testing.T, checks int, property func(*rapid.T)) {
	rapidFlags.Lock()
	release := sync.OnceFunc(rapidFlags.Unlock)
	defer release()

	given := map[string]bool{}
	flag.Visit(func(f *flag.Flag) { given[f.Name] = true })
	for name, value := range map[string]int{"rapid.seed": 1, "rapid.checks": checks} {
		if !given[name] {
			Check(t, flag.Lookup(name).Value.Set(fmt.Sprint(value)))
		}
	}

	rapid.Check(t, func(t *rapid.T) {
		release()
		property(t)
	})
}

func pick[T any](t *rapid.T, label string, values ...T) T {
	return rapid.SampledFrom(values).Draw(t, label)
}

func drawSettings(t *rapid.T, s *indexer.Settings) {
	s.Path, s.Window, s.Concurrency = pick(t, "path", indexer.Paths...), pick[uint64](t, "window", 1000, 1, 3, 7, 40), pick(t, "concurrency", 8, 1, 2, 30)
}

// drawPool returns endpoints of different minds. Only the first lies in ways
// that take a second opinion to catch.
func drawPool(t *rapid.T, honest http.RoundTripper) (endpoints []string, pool Transport) {
	providers := map[string]*faulty.Provider{}
	for i := range rapid.IntRange(1, 3).Draw(t, "endpoints") {
		p := &faulty.Provider{Next: honest, Seed: rapid.Uint64().Draw(t, "seed"), Faults: faulty.All(), Rate: pick(t, "rate", 0.2, 0, 0.05)}
		p.Limits = faulty.Limits{
			MaxBlocks: pick(t, "max blocks", 0, 4, 25), MaxLogs: pick(t, "max logs", 0, 0, 30), SilentCap: pick(t, "cap", 0, 50),
			MaxAddresses: pick(t, "max addresses", 0, 2), MaxBatch: pick(t, "max batch", 0, 1, 3), NoTimestamps: rapid.Bool().Draw(t, "no timestamps"),
		}
		if i > 0 {
			p.Faults = slices.DeleteFunc(p.Faults, func(f faulty.Fault) bool { return f == "empty-logs" || f == "empty-call" })
		}
		providers[fmt.Sprint("node", i)], endpoints = p, append(endpoints, fmt.Sprint("http://node", i))
	}
	return endpoints, func(r *http.Request) (*http.Response, error) { return providers[r.URL.Host].RoundTrip(r) }
}

func TestNothingButNestAndRangeDecidesTheBytes(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	seeded(t, QuickOrFull(15, 40), func(t *rapid.T) {
		blocks := rapid.Uint64Range(20, 90).Draw(t, "blocks")
		chain := sim.New(sim.Config{
			Seed: rapid.Uint64().Draw(t, "chain"), Workload: pick(t, "workload", sim.Everything, sim.Mixed, sim.ERC20, sim.Uniswap), Blocks: blocks,
			Events: pick(t, "events", 4*blocks, blocks/4), Pairs: pick[uint64](t, "pairs", 20, 1), Quirks: rapid.Bool().Draw(t, "quirks"),
		})
		n := simNest(t, chain, fmt.Sprintf("seal_span = %d\nseal_rows = %d\nseal_bytes = %d",
			pick(t, "span", 1000, 1, 16, 25), pick(t, "rows", 250_000, 1, 60), pick(t, "bytes", 1<<25, 9000)))
		from := rapid.Uint64Range(0, blocks/2).Draw(t, "from")
		want := cleanRun(t, chain, n, &from, nil)

		tape, o := newTape(t, dir), liveRun(n, nil)
		o.From = &from
		for stops := rapid.IntRange(0, 3).Draw(t, "stops"); stops >= 0; stops-- {
			ctx, interrupt := context.WithCancel(background)
			endpoints, pool := drawPool(t, sim.Node{Chain: chain})
			drawSettings(t, &o.Settings)
			o.Settings.Endpoints, o.Settings.Gateways, o.Settings.To, o.Settings.IPFSDeadline = endpoints, endpoints, nil, time.Hour
			var requestsLeft atomic.Int64
			if stops > 0 && rapid.Bool().Draw(t, "interrupt") {
				requestsLeft.Store(rapid.Int64Range(1, 60).Draw(t, "after"))
			} else if stops > 0 {
				o.Settings.To = new(rapid.Uint64Range(from, blocks).Draw(t, "to"))
			}
			o.Transport = Transport(func(r *http.Request) (*http.Response, error) {
				if requestsLeft.Add(-1) == 0 {
					interrupt()
				}
				return pool(r)
			})
			if _, err := record(t, ctx, o, tape); err != nil && !errors.Is(err, context.Canceled) {
				t.Fatalf("live: %v", err)
			}
			interrupt()
		}
		sameBytes(t, "live", want, o.FS)

		exact := replayRun(t, tape)
		if _, err := replay.Exact(background, exact); err != nil {
			t.Fatalf("exact: %v", err)
		}
		sameBytes(t, "exact", want, exact.FS)
		if d := Must(segment.Open(exact.FS, data))(t); d.Rows > 0 {
			passes(t, builtinParity(t, exact, d))
		}

		part := replayRun(t, tape)
		drawSettings(t, &part.Settings)
		if rapid.Bool().Draw(t, "part") {
			part.From = new(rapid.Uint64Range(from, blocks).Draw(t, "part from"))
			part.Settings.To = new(rapid.Uint64Range(*part.From, blocks).Draw(t, "part to"))
			want = cleanRun(t, chain, n, part.From, part.Settings.To)
		}
		if _, err := replay.Backfill(background, part); err != nil {
			t.Fatalf("by content: %v", err)
		}
		sameBytes(t, "by content", want, part.FS)
	})
}
