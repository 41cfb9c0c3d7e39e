package e2e

import (
	"testing"

	"github.com/mynah-indexer/mynah/harness/sim"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/harness/testkit/fixture"
	"github.com/mynah-indexer/mynah/indexer/nest"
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
