package faulty_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mynah-indexer/mynah/harness/sim"
	"github.com/mynah-indexer/mynah/harness/sim/faulty"
	. "github.com/mynah-indexer/mynah/harness/testkit"
)

var honest = sim.Node{Chain: sim.New(sim.Config{Seed: 1, Workload: sim.ERC20, Blocks: 40, Events: 400, SystemLogs: true})}

func provider(limits faulty.Limits) *faulty.Provider {
	return &faulty.Provider{Next: honest, Limits: limits}
}

// logs names each log of a range by its block and index.
func logs(t *testing.T, node http.RoundTripper, from, to uint64) (names []string) {
	t.Helper()
	var list []struct{ BlockNumber, LogIndex string }
	Check(t, json.Unmarshal(RPCResult(t, node, "eth_getLogs", `[{"fromBlock":"%#x","toBlock":"%#x"}]`, from, to), &list))
	for _, log := range list {
		names = append(names, log.BlockNumber+"/"+log.LogIndex)
	}
	return names
}

func firstTransaction(t *testing.T, block uint64) string {
	t.Helper()
	var header struct{ Transactions []string }
	Check(t, json.Unmarshal(RPCResult(t, honest, "eth_getBlockByNumber", `["%#x",false]`, block), &header))
	return header.Transactions[0]
}

func TestSilentLimitsLoseJustWhatTheySay(t *testing.T) {
	t.Parallel()
	all := logs(t, honest, 1, 40)
	for _, c := range []struct {
		limits faulty.Limits
		want   []string
		fired  faulty.Fault
	}{
		{faulty.Limits{SilentCap: 37}, all[:37], faulty.FiredSilentCap},
		{faulty.Limits{SilentCap: 37, KeepsNewest: true}, all[len(all)-37:], faulty.FiredSilentCap},
		{faulty.Limits{SilentBlocks: 7}, logs(t, honest, 1, 7), faulty.FiredSilentBlocks},
		{faulty.Limits{SilentBlocks: 7, KeepsNewest: true}, logs(t, honest, 34, 40), faulty.FiredSilentBlocks},
		{faulty.Limits{PrunedBelow: 21}, logs(t, honest, 21, 40), faulty.FiredPruned},
		{faulty.Limits{PrunedBelow: 41}, nil, faulty.FiredPruned},
		{faulty.Limits{SpoilRate: 1, Spoils: faulty.AllLogs}, nil, faulty.FiredSpoilt},
	} {
		p := provider(c.limits)
		if got := logs(t, p, 1, 40); !slices.Equal(got, c.want) || p.Fired()[c.fired] != 1 {
			t.Errorf("%+v gave %d logs, not %d, and fired %v", c.limits, len(got), len(c.want), p.Fired())
		}
	}
}

func TestAShareOfAnswersIsSpoilt(t *testing.T) {
	t.Parallel()
	whole := len(logs(t, honest, 1, 4))
	lengths := func(limits faulty.Limits) map[int]int {
		p := provider(limits)
		seen := map[int]int{}
		for range 200 {
			seen[len(logs(t, p, 1, 4))]++
		}
		return seen
	}

	if seen := lengths(faulty.Limits{SpoilRate: 0.25, Spoils: faulty.OneLog}); len(seen) != 2 || seen[whole-1] < 30 || seen[whole-1] > 70 {
		t.Errorf("one log: %v", seen)
	}
	if seen := lengths(faulty.Limits{SpoilRate: 1}); len(seen) < 5 || seen[whole] > 0 {
		t.Errorf("some logs: %v", seen)
	}
	if seen := lengths(faulty.Limits{SpoilRate: 1, SpoilsAlike: true}); len(seen) != 1 || seen[whole] > 0 {
		t.Errorf("alike: %v", seen)
	}
}

func TestEachLimitShowsInItsAnswer(t *testing.T) {
	t.Parallel()
	type call struct{ method, params string }
	var (
		allLogs    = call{"eth_getLogs", `[{"fromBlock":"earliest","toBlock":"finalized"}]`}
		logsByHash = call{"eth_getLogs", fmt.Sprintf(`[{"blockHash":%q}]`, honest.Hash(4))}
		noLogs     = call{"eth_getLogs", `[{"fromBlock":"0x0","toBlock":"0x0"}]`}
		twoTokens  = call{"eth_getLogs", fmt.Sprintf(`[{"address":[%q,%[1]q]}]`, honest.Token())}
		receipts   = call{"eth_getBlockReceipts", `["0x4"]`}
		receipt    = call{"eth_getTransactionReceipt", fmt.Sprintf(`[%q]`, firstTransaction(t, 4))}
		block      = call{"eth_getBlockByNumber", `["0x4",true]`}
		finalized  = call{"eth_getBlockByNumber", `["finalized",false]`}
		probe      = call{"eth_call", fmt.Sprintf(`[{"gas":"0x2faf080","data":%q},"0x4"]`, sim.GasProbe)}
		withGas    = call{"eth_call", `[{"gas":"0x64"},"0x4"]`}
	)

	for _, c := range []struct {
		limits faulty.Limits
		call   call
		// The honest answer must not have want, and the provider's must. With a leading !, it is the other way round.
		want string
	}{
		{faulty.Limits{MaxBlocks: 40}, allLogs, "maximum block range: 40"},
		{faulty.Limits{MaxLogs: 50}, allLogs, "more than 50 results. Try with this block range [0x0, 0x"},
		{faulty.Limits{MaxAddresses: 1}, twoTokens, "address count"},
		{faulty.Limits{NeedsAddress: true}, allLogs, "specify an address"},
		{faulty.Limits{NoFinalized: true}, finalized, "invalid argument"},
		{faulty.Limits{NeverFinalizes: true}, finalized, `"number":"0x0"`},
		{faulty.Limits{NoReceipts: true}, receipts, "does not exist"},
		{faulty.Limits{NoReceiptsByHash: true}, receipt, "does not exist"},
		{faulty.Limits{IndexedFrom: 5}, receipt, "{null }"},
		{faulty.Limits{PrunedBelow: 5}, logsByHash, "{[] }"},
		{faulty.Limits{PrunedBelow: 5, PrunedReceipts: faulty.ReceiptsEmpty}, receipts, "{[] }"},
		{faulty.Limits{PrunedBelow: 5, PrunedReceipts: faulty.ReceiptsEmpty}, receipt, "{null }"},
		{faulty.Limits{PrunedBelow: 5, PrunedReceipts: faulty.ReceiptsNull}, receipts, "{null }"},
		{faulty.Limits{PrunedBelow: 5, PrunedReceipts: faulty.ReceiptsRefused}, receipts, "pruned"},
		{faulty.Limits{Blooms: faulty.ZeroBlooms}, block, strings.Repeat("0", 512)},
		{faulty.Limits{Blooms: faulty.FullBlooms}, receipts, strings.Repeat("f", 512)},
		{faulty.Limits{Blooms: faulty.NoBlooms}, block, "!logsBloom"},
		{faulty.Limits{NoTimestamps: true}, allLogs, "!blockTimestamp"},
		{faulty.Limits{GasCap: 99}, withGas, "gas limit"},
		{faulty.Limits{GasCap: 99, LowersGas: true, CallGas: 100}, withGas, "out of gas"},
		{faulty.Limits{GasCap: 53_124 + 0xabc, LowersGas: true, CallGas: 1e6}, probe, `000abc"`},
		{faulty.Limits{NullForNoLogs: true}, noLogs, "{null }"},
		{faulty.Limits{ShortZeroTopics: true}, allLogs, `,"0x",`},
		{faulty.Limits{XDCAddresses: true}, allLogs, `"address":"xdc`},
		{faulty.Limits{XDCAddresses: true}, block, `"miner":"xdc`},
		{faulty.Limits{ZeroForNoInput: true}, block, `"input":"0x0"`},
	} {
		want, absent := strings.CutPrefix(c.want, "!")
		for node, has := range map[http.RoundTripper]bool{provider(faulty.Limits{}): absent, provider(c.limits): !absent} {
			got := fmt.Sprintf("%s", AskRPC(t, node, c.call.method, "%s", c.call.params))
			if strings.Contains(got, want) != has {
				t.Errorf("%s: has %.40q is not %t in %.200s", c.call.method, want, has, got)
			}
		}
	}
}

func TestLimitsThatAreNotReachedChangeNothing(t *testing.T) {
	t.Parallel()
	p := provider(faulty.Limits{
		MaxBlocks: 1, MaxLogs: 100, SilentCap: 100, SilentBlocks: 1,
		PrunedBelow: 4, PrunedReceipts: faulty.ReceiptsNull, IndexedFrom: 4, GasCap: 99, LowersGas: true, CallGas: 99,
	})
	for method, params := range map[string]string{
		"eth_getLogs":               `[{"fromBlock":"0x4","toBlock":"0x4"}]`,
		"eth_getBlockReceipts":      `["0x4"]`,
		"eth_getTransactionReceipt": fmt.Sprintf(`[%q]`, firstTransaction(t, 4)),
		"eth_call":                  `[{"gas":"0x64"},"0x4"]`,
	} {
		if got := RPCResult(t, p, method, "%s", params); !slices.Equal(got, RPCResult(t, honest, method, "%s", params)) {
			t.Errorf("%s: %s", method, got)
		}
	}
}

// steppingClock moves only when it is waited on.
type steppingClock struct{ now time.Time }

func (c *steppingClock) Now() time.Time { return c.now }

func (c *steppingClock) After(d time.Duration, _ bool) <-chan time.Time {
	c.now = c.now.Add(d)
	return time.After(0)
}

func TestEachCallOfABatchIsBilledAndBudgeted(t *testing.T) {
	t.Parallel()
	clock := &steppingClock{}
	p := &faulty.Provider{Next: honest, Limits: faulty.Limits{CallsPerSecond: 1}, Clock: clock}

	got := PostRPC(t, p, `[{"id":1,"method":"eth_blockNumber"},{"id":2,"method":"eth_chainId"}]`)
	if string(got) != `[{"jsonrpc":"2.0","id":1,"result":"0x68"},{"code":-32005,"message":"Too Many Requests"}]` {
		t.Errorf("%s", got)
	}
	if AskRPC(t, p, "eth_chainId", "[]").Error == nil {
		t.Error("a call beyond the budget was served")
	}
	clock.After(time.Second, false)
	RPCResult(t, p, "eth_chainId", "[]")

	bill := p.Bill()
	if bill.Requests != 3 || bill.Calls != 4 || !maps.Equal(bill.ByMethod, map[string]int{"eth_blockNumber": 1, "eth_chainId": 3}) {
		t.Errorf("%+v", bill)
	}
}

func TestAWideRangeTakesLonger(t *testing.T) {
	t.Parallel()
	clock := &steppingClock{}
	logs(t, &faulty.Provider{Next: honest, Limits: faulty.Limits{Latency: time.Second, LatencyPerBlock: time.Minute}, Clock: clock}, 11, 20)
	if took := clock.now.Sub(time.Time{}); took != 10*time.Minute+time.Second {
		t.Error(took)
	}
}
