package e2e

import (
	"encoding/json"
	"net/http"
	"sync"
	"testing"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"

	"github.com/mynah-indexer/mynah/harness/sim"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/harness/testkit/fixture"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/tapes"
)

func TestANarrowedNestIsRightOnEveryPathAndProven(t *testing.T) {
	t.Parallel()
	chain := sim.New(sim.Config{Seed: 5, Workload: sim.Everything, Blocks: 40, Events: 400, Pairs: 4, Narrowed: true})
	n := Must(nest.Load(chain.Nest("seal_span = 16")))(t)

	// The clean run is held against the generator, and the replays against it and against the reference.
	want := cleanRun(t, chain, n, nil, nil)
	for _, prove := range []bool{false, true} {
		_, tape := fixture.Backfill(t, fixture.Run{Nest: n, Node: sim.Node{Chain: chain}, Prove: prove})
		pathsAgree(t, tape, want)
		if !prove {
			continue
		}

		report := mynah(t, 0, "audit", tape, "--trust", chain.Hash(chain.Blocks).Hex(), "--allow-recorded")
		expect(t, report, "from 1 to 30 .*if from is 0x")
		expect(t, report, "balances +recorded[^\n]*result, reverted, balance, reason")
	}
}

// logRequest is the filter of an eth_getLogs call.
type logRequest struct {
	ToBlock hexutil.Uint64
	Address []common.Address
	Topics  [][]common.Hash
}

func TestFiltersAndEndsAreAskedOfTheNode(t *testing.T) {
	t.Parallel()
	chain := sim.New(sim.Config{Seed: 5, Workload: sim.ERC20, Blocks: 40, Events: 400, Narrowed: true})
	n := Must(nest.Load(chain.Nest("")))(t)

	var mutex sync.Mutex
	var requests []logRequest
	node := Transport(func(r *http.Request) (*http.Response, error) {
		calls, _, err := tapes.ParseCalls([]byte(RequestBody(r)))
		Report(t, err)

		mutex.Lock()
		defer mutex.Unlock()
		for _, call := range calls {
			var params []logRequest
			if call.Method == "eth_getLogs" {
				Report(t, json.Unmarshal(call.Params, &params))
			}
			requests = append(requests, params...)
		}
		return sim.Node{Chain: chain}.RoundTrip(r)
	})
	fixture.Backfill(t, fixture.Run{Nest: n, Node: node})

	// Checks of the endpoint make other requests, which list fewer addresses or none.
	transfer := n.Sources[0].Events[0].ID
	byPosition := map[int]int{}
	for _, r := range requests {
		if len(r.Address) != 2 {
			continue
		}
		if r.ToBlock > 30 {
			t.Errorf("the token was asked about up to block %d", r.ToBlock)
		}
		if r.Topics[0][0] == transfer {
			byPosition[len(r.Topics)-1]++
		}
	}
	if byPosition[0] > 0 || byPosition[1] == 0 || byPosition[2] == 0 {
		t.Errorf("requests for transfers, by the last topic that they narrow: %v", byPosition)
	}
}
