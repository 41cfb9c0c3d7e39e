package verify_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/mynah-indexer/mynah/harness/sim"
	"github.com/mynah-indexer/mynah/harness/sim/faulty"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/env"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/verify"
)

func chainOptions(transport http.RoundTripper) verify.ChainOptions {
	o := verify.ChainOptions{World: indexer.NewWorld(transport, nil), Settings: indexer.DefaultSettings(), Seed: 1}
	o.World.Clock = &env.SkippingClock{}
	o.Settings.Endpoints = []string{"http://node"}
	return o
}

// backfillUnchecked believes whatever it is told.
func backfillUnchecked(t *testing.T, chain *sim.Chain, limits faulty.Limits) verify.Subject {
	subject := verify.Subject{Data: t.TempDir(), Nest: Must(nest.Load(chain.Nest("")))(t)}
	o := chainOptions(&faulty.Provider{Next: sim.Node{Chain: chain}, Limits: limits, Seed: 1})
	o.Settings.Checks = false
	// With requests in parallel, the ranges vary from run to run, and at times none is wide enough to lose a log.
	o.Settings.Concurrency = 1

	dataset := Must(indexer.Open(t.Context(), o.World, indexer.Options{Dir: subject.Data, Nest: subject.Nest}))(t)
	Must(dataset.Backfill(t.Context(), indexer.Job{Settings: o.Settings}))(t)
	Check(t, dataset.Close())
	return subject
}

func TestChainFindsWhatAnEndpointLost(t *testing.T) {
	token := sim.New(sim.Config{Workload: sim.ERC20, Blocks: 3_000_000, Events: 5000, Sparse: true})
	factory := sim.New(sim.Config{Workload: sim.Uniswap, Blocks: 2000, Events: 2000, Pairs: 40, Sparse: true})

	for name, c := range map[string]struct {
		chain  *sim.Chain
		limits faulty.Limits
		want   reports.Status
	}{
		"nothing":              {token, faulty.Limits{}, reports.Pass},
		"nothing of a factory": {factory, faulty.Limits{}, reports.Pass},
		"history":              {token, faulty.Limits{PrunedBelow: 500_000}, reports.Fail},
		"the ends of lists":    {token, faulty.Limits{SilentCap: 999}, reports.Fail},
		"the ends of ranges":   {token, faulty.Limits{SilentBlocks: 10_000}, reports.Fail},
		"logs by chance":       {token, faulty.Limits{SpoilRate: 0.33, MaxBlocks: 50_000}, reports.Fail},
		"children":             {factory, faulty.Limits{PrunedBelow: 200}, reports.Fail},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			subject := backfillUnchecked(t, c.chain, c.limits)
			r := Must(verify.Chain(t.Context(), subject, chainOptions(sim.Node{Chain: c.chain})))(t)
			if r.Status != c.want {
				t.Errorf("%+v", r.Checks)
			}
		})
	}
}

func TestChainNamesTheBlockToRewindTo(t *testing.T) {
	chain := sim.New(sim.Config{Workload: sim.ERC20, Blocks: 100, Events: 1000})
	subject := backfillUnchecked(t, chain, faulty.Limits{SilentBlocks: 60})

	o := chainOptions(sim.Node{Chain: chain})
	o.All = true
	details := Must(verify.Chain(t.Context(), subject, o))(t).Checks[0].Details
	if !strings.Contains(details[len(details)-1], "mynah rewind --to 60") {
		t.Error(details)
	}
}
