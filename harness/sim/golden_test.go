package sim_test

import (
	"crypto/sha256"
	"fmt"
	"testing"

	"github.com/mynah-indexer/mynah/harness/sim"
	. "github.com/mynah-indexer/mynah/harness/testkit"
)

// Gates and published figures name a chain by its configuration, so a
// configuration must always give the same answers, rows and nest.
func TestEveryWorkloadKeepsItsBytes(t *testing.T) {
	t.Parallel()
	for want, config := range map[string]sim.Config{
		"cd1e1ec13b86b5b3": {Seed: 1, Workload: sim.ERC20, Blocks: 40, Events: 200},
		"eccd809a1d693248": {Seed: 2, Workload: sim.Uniswap, Blocks: 40, Events: 100, Pairs: 9},
		"dc7e1f3109a4dcab": {Seed: 3, Workload: sim.Mixed, Blocks: 80, Events: 200, Pairs: 20, Quirks: true, Strings: true},
		"974585b431ba88cb": {Seed: 4, Workload: sim.Everything, Blocks: 120, Events: 100, Pairs: 5, Polygon: true},
		"c9afc23f3615a6c0": {Seed: 5, Workload: sim.QoS, Blocks: 560, Scale: 0.01},
	} {
		sum := sha256.New()
		original := sim.New(config)
		fmt.Fprint(sum, original.Nest("seal_span = 5"))

		for _, chain := range []*sim.Chain{original, original.Fork(config.Blocks/2, 7)} {
			node := sim.Node{Chain: chain}
			sum.Write(RPCResult(t, node, "eth_getLogs", `[{"fromBlock":"0x0","toBlock":"finalized"}]`))
			for block := config.Blocks - 30; block <= config.Blocks; block++ {
				sum.Write(RPCResult(t, node, "eth_getBlockByNumber", `["%#x",true]`, block))
				sum.Write(RPCResult(t, node, "eth_getBlockReceipts", `["%#x"]`, block))
				fmt.Fprintf(sum, "%s", AskRPC(t, node, "eth_call", `[{"to":%q,"data":"0x01"},"%#x"]`, chain.Token(), block))
				fmt.Fprint(sum, chain.Expected(block))
			}
		}

		if got := fmt.Sprintf("%.8x", sum.Sum(nil)); got != want {
			t.Errorf("the %s workload hashes to %s, not %s", config.Workload, got, want)
		}
	}
}
