package indexer_test

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/mynah-indexer/mynah/harness/sim"
	"github.com/mynah-indexer/mynah/harness/sim/faulty"
	. "github.com/mynah-indexer/mynah/harness/testkit"
)

// refusing answers the first requests that match a pattern with an error. It returns how many have matched.
func refusing(next http.RoundTripper, pattern string, times int64, message string) (Transport, *atomic.Int64) {
	matches := regexp.MustCompile(pattern)
	var seen atomic.Int64
	return func(r *http.Request) (*http.Response, error) {
		if !matches.MatchString(RequestBody(r)) || seen.Add(1) > times {
			return next.RoundTrip(r)
		}
		body := fmt.Sprintf(`{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":%q}}`, message)
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(body))}, nil
	}, &seen
}

const (
	forGood = 1 << 30
	// oldHeader matches a request for a header below block 0x8000.
	oldHeader = `eth_getBlockByNumber","params":\["0x[0-7]?[0-9a-f]{1,3}",false`
	// oneLog matches a filter that has all the topics of one log, as a probe's has.
	oneLog = `"topics":\[\[[^\]]*\],\[`
)

func TestAPrunedNodeThatWithholdsItsOldHeadersIsNotBelieved(t *testing.T) {
	chain := sim.New(sim.Config{Workload: sim.ERC20, Blocks: 60_000, Events: 6000, Sparse: true, Bystanders: true})

	for _, message := range []string{
		"pruned history unavailable",
		"height 1 is not available, lowest height is 33000",
		"block not found",
		"internal error",
	} {
		t.Run(message, func(t *testing.T) {
			t.Parallel()
			pruned, _ := refusing(behind(chain, faulty.Limits{PrunedBelow: 33_000}), oldHeader, forGood, message)
			s := newSite(t, chain.Nest(""))
			_, err := s.backfill(pruned)
			WantError(t, err, "http://a")

			s.job.Endpoints = []string{"http://a", "http://b"}
			Must(s.backfill(byHost(map[string]http.RoundTripper{"a": pruned, "b": behind(chain, faulty.Limits{MaxBlocks: 2000})})))(t)
			s.mustHold(chain)
		})
	}
}

func TestAFewPrunedBlocksAreNotTakenForNullRounds(t *testing.T) {
	for _, nullRounds := range []bool{false, true} {
		chain := sim.New(sim.Config{Workload: sim.ERC20, Blocks: 300, Events: 3000, NullRounds: nullRounds})

		for _, c := range []struct{ from, to, prunedBelow uint64 }{
			{1, 300, 2},
			{1, 300, 32},
			{1, 300, 65},
			{199, 300, 200},
			{150, 300, 200},
			{151, 300, 200}, // It begins with a null round, on the chain that has them.
			{190, 192, 200},
		} {
			t.Run(fmt.Sprint(nullRounds, c), func(t *testing.T) {
				t.Parallel()
				backfill := func(limits faulty.Limits) error {
					s := newSite(t, chain.Nest(""))
					s.from = &c.from
					s.job.To = &c.to
					_, err := s.backfill(behind(chain, limits))
					return err
				}

				Check(t, backfill(faulty.Limits{NullForNullRounds: true}))
				pruned := faulty.Limits{NullForNullRounds: true, PrunedBelow: c.prunedBelow, PrunedBlocks: true, PrunedReceipts: faulty.ReceiptsNull}
				WantError(t, backfill(pruned), "does not have that block")
			})
		}
	}
}

func TestAQuietStretchMayHaveNullRounds(t *testing.T) {
	chain := sim.New(sim.Config{Workload: sim.ERC20, Blocks: 300, Quiet: 200, Events: 100, Sparse: true, NullRounds: true})

	// The heights 7, 16 and 17 are null rounds.
	for _, c := range []struct{ from, to uint64 }{{7, 300}, {16, 300}, {1, 17}, {15, 18}} {
		for _, null := range []bool{false, true} {
			s := newSite(t, chain.Nest(""))
			s.from = &c.from
			s.job.To = &c.to
			result := Must(s.backfill(behind(chain, faulty.Limits{NullForNullRounds: null})))(t)
			if len(result.Checks.Findings) > 0 {
				t.Error(c, result.Checks.Findings)
			}
		}
	}
}

func TestErrorsDuringAProbeHideNoLimitOnWidth(t *testing.T) {
	var refused int64
	for _, events := range []uint64{4, 9, 30} {
		for _, newest := range []bool{false, true} {
			// A range that loses its beginning shows only by some log well below the head.
			chain := sim.New(sim.Config{Workload: sim.ERC20, Blocks: 60_000, Events: events, Sparse: true, Bystanders: newest})
			node, seen := refusing(behind(chain, faulty.Limits{SilentBlocks: 2000, KeepsNewest: newest}), oneLog, 8, "something broke")

			s := newSite(t, chain.Nest(""))
			Must(s.backfill(node))(t)
			s.mustHold(chain)
			refused += seen.Load()
		}
	}
	if refused == 0 {
		t.Error("no probe was refused")
	}
}

func TestErrorsHideNoCutWithinABlock(t *testing.T) {
	chain := sim.New(sim.Config{Workload: sim.ERC20, Blocks: 1, Events: 300})
	node, seen := refusing(behind(chain, faulty.Limits{SilentCap: 137}), "eth_getBlockReceipts", 4, "something broke")

	s := newSite(t, chain.Nest(""))
	Must(s.backfill(node))(t)
	s.mustHold(chain)
	if seen.Load() == 0 {
		t.Error("no receipts were refused")
	}
}

func TestAnHonestNodeMayRefuseProbesForGood(t *testing.T) {
	chain := sim.New(sim.Config{Workload: sim.ERC20, Blocks: 60_000, Quiet: 40_000, Events: 600, Sparse: true})

	for _, pattern := range []string{oldHeader, oneLog, "eth_getBlockReceipts"} {
		node, _ := refusing(sim.Node{Chain: chain}, pattern, forGood, "not on your plan")
		s := newSite(t, chain.Nest(""))
		Must(s.backfill(node))(t)
		s.mustHold(chain)
	}
}
