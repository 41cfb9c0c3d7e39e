package doctor_test

import (
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/mynah-indexer/mynah/harness/internal/doctor"
	"github.com/mynah-indexer/mynah/harness/sim"
	"github.com/mynah-indexer/mynah/harness/sim/faulty"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/reports"
)

func newChain(config sim.Config) *sim.Chain {
	config.Seed = 1
	chain := sim.New(config)
	chain.Remember = true
	return chain
}

var busy = newChain(sim.Config{Workload: sim.ERC20, Blocks: 600, Events: 400, Bystanders: true})

// examine runs the doctor on an endpoint for each set of limits. It also returns the number of requests to the first.
func examine(t *testing.T, chain *sim.Chain, limits ...faulty.Limits) (status reports.Status, text string, requests int) {
	t.Helper()
	o := doctor.Options{Nest: Must(nest.Load(chain.Nest("")))(t), Settings: indexer.DefaultSettings()}
	providers := map[string]*faulty.Provider{}
	for i, l := range limits {
		host := "node" + strconv.Itoa(i)
		providers[host] = &faulty.Provider{Next: sim.Node{Chain: chain}, Limits: l}
		o.Settings.Endpoints = append(o.Settings.Endpoints, "http://"+host)
	}
	o.Transport = Transport(func(r *http.Request) (*http.Response, error) { return providers[r.URL.Host].RoundTrip(r) })

	r := Must(doctor.Run(t.Context(), o))(t)
	var out strings.Builder
	Check(t, r.WriteText(&out))
	return r.Status, out.String(), providers["node0"].Bill().Requests
}

func TestEachSilentLossIsFoundAndNamed(t *testing.T) {
	t.Parallel()
	const pruned = `its history is pruned: its logs begin at about block (249|25\d)\. It gives none for block \d, and `
	for _, c := range []struct {
		limits faulty.Limits
		want   string
	}{
		{faulty.Limits{PrunedBelow: 250}, pruned + "the block's receipts show"},
		{faulty.Limits{PrunedBelow: 250, NeedsAddress: true}, pruned + "the block's receipts show"},
		{faulty.Limits{PrunedBelow: 250, NoReceipts: true, Blooms: faulty.FullBlooms}, pruned + "the block's receipts show"},
		{faulty.Limits{PrunedBelow: 250, NoReceipts: true, NoReceiptsByHash: true}, pruned + "the block's bloom"},
		{faulty.Limits{PrunedBelow: 250, PrunedReceipts: faulty.ReceiptsEmpty, NullForNoLogs: true}, pruned + "the block's bloom"},
		{faulty.Limits{PrunedBelow: 250, PrunedReceipts: faulty.ReceiptsEmpty, Blooms: faulty.ZeroBlooms}, "pruned.*no receipts"},
		{faulty.Limits{PrunedBelow: 250, PrunedReceipts: faulty.ReceiptsNull, Blooms: faulty.NoBlooms}, "pruned.*no receipts"},
		{faulty.Limits{PrunedBelow: 250, PrunedReceipts: faulty.ReceiptsRefused, Blooms: faulty.NoBlooms}, "pruned.*no receipts"},
		{faulty.Limits{PrunedBelow: 601}, "pruned: it gave no log"},

		{faulty.Limits{SilentCap: 999}, "at most 999 logs"},
		{faulty.Limits{SilentCap: 37, KeepsNewest: true}, "at most 37 logs"},
		{faulty.Limits{SilentCap: 37, NeedsAddress: true}, "at most 37 logs"},
		{faulty.Limits{SilentCap: 1}, "loses logs of block"},

		{faulty.Limits{SilentBlocks: 73}, "the first 73 blocks"},
		{faulty.Limits{SilentBlocks: 73, KeepsNewest: true}, "the last 73 blocks"},
		{faulty.Limits{SilentBlocks: 1}, "the first 1 blocks"},

		{faulty.Limits{SpoilRate: 0.33}, `at random: \d+ of 48`},
		{faulty.Limits{SpoilRate: 0.1, Spoils: faulty.OneLog}, "at random"},
		{faulty.Limits{SpoilRate: 0.1, Spoils: faulty.AllLogs, SpoilsAlike: true}, "at random"},
	} {
		t.Run(c.want, func(t *testing.T) {
			t.Parallel()
			status, text, _ := examine(t, busy, c.limits)
			if status != reports.Fail || !regexp.MustCompile(`FAIL +the logs of endpoint 1 .*`+c.want).MatchString(text) {
				t.Errorf("%+v:\n%s", c.limits, text)
			}

			// No other habit may be blamed.
			if blamed := regexp.MustCompile(`is pruned|at most|answers only|at random`).FindAllString(text, -1); len(blamed) > 1 {
				t.Errorf("%+v:\n%s", c.limits, text)
			}
		})
	}
}

func TestAnHonestEndpointPasses(t *testing.T) {
	t.Parallel()
	odd := newChain(sim.Config{Workload: sim.Mixed, Blocks: 200, Events: 200, Pairs: 5, Quirks: true, SystemLogs: true, NullRounds: true})
	quiet := newChain(sim.Config{Workload: sim.ERC20, Blocks: 20_000_000, Events: 200, Sparse: true})
	for i, c := range []struct {
		chain  *sim.Chain
		limits faulty.Limits
	}{
		{busy, faulty.Limits{}},
		{busy, faulty.Limits{MaxBlocks: 10, MaxLogs: 5, MaxBatch: 1, NeedsAddress: true}},
		{busy, faulty.Limits{NoReceipts: true, IndexedFrom: 500, Blooms: faulty.FullBlooms}},
		{odd, faulty.Limits{NullForNoLogs: true, XDCAddresses: true, ShortZeroTopics: true, NullForNullRounds: true}},
		{quiet, faulty.Limits{}},
	} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			t.Parallel()
			status, text, requests := examine(t, c.chain, c.limits)
			if status != reports.Pass || !strings.Contains(text, "none was lost") || requests > 200 {
				t.Errorf("%d requests:\n%s", requests, text)
			}
		})
	}
}

func TestAnEndpointThatCouldNotBeTestedDoesNotPass(t *testing.T) {
	t.Parallel()
	status, text, _ := examine(t, newChain(sim.Config{Workload: sim.ERC20, Blocks: 50}), faulty.Limits{})
	if status != reports.Unclear {
		t.Error(text)
	}
}

func TestAPrunedNodeWithNoEvidenceIsOutvoted(t *testing.T) {
	t.Parallel()
	blind := faulty.Limits{PrunedBelow: 250, NoReceipts: true, NoReceiptsByHash: true, Blooms: faulty.ZeroBlooms}
	if status, text, _ := examine(t, busy, blind); status != reports.Unclear {
		t.Error(text)
	}

	_, text, _ := examine(t, busy, faulty.Limits{}, blind, faulty.Limits{})
	if !regexp.MustCompile(`FAIL +a log of block \d: in the minority: endpoint 2 `).MatchString(text) {
		t.Error(text)
	}
}
