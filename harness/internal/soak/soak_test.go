package soak_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mynah-indexer/mynah/harness/internal/cli"
	"github.com/mynah-indexer/mynah/harness/internal/soak"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/reports"
)

func campaign(t *testing.T, o soak.Options) (fired map[string]int) {
	t.Helper()
	o.Command = "mynah soak"
	r := Must(soak.Campaign(t.Context(), o))(t)
	if r.Status != reports.Pass {
		Check(t, r.WriteText(os.Stdout))
		t.FailNow()
	}
	return r.Checks[0].Data.(map[string]int)
}

func seeds(first, count uint64) (all []uint64) {
	for i := range count {
		all = append(all, first+i)
	}
	return all
}

// The race detector runs this one.
func TestAQuickSet(t *testing.T) {
	if fired := campaign(t, soak.Options{Seeds: seeds(1, 12)}); len(fired) < 15 {
		t.Error(fired)
	}
}

func TestSeedsThatOnceFoundAFault(t *testing.T) {
	for seed, fault := range map[uint64]string{
		431:    "a replay needed all receipts to have come in one way",
		767:    "a replay had no head once every answer of logs was overruled",
		1570:   "an unresolved document in the hot store was not asked for again",
		1990:   "a follower's receipts came in both ways",
		2239:   "a second search for children left logs on the tape that no header dated",
		3261:   "a power loss kept the marker of the hot store's manifest, but not the file",
		2398:   "exact replay resealed a span whose resealing a crash had undone",
		100532: "receipts displaced a believed answer of logs, and its state-sync log",
		989:    "state-sync logs with another fork's hash were dropped",
	} {
		t.Run(fault, func(t *testing.T) { campaign(t, soak.Options{Seeds: []uint64{seed}}) })
	}
}

func TestWithRealProvidersErrors(t *testing.T) {
	o := soak.Options{Seeds: seeds(100_000, 60), Refusals: map[string][]soak.Refusal{}}
	for _, e := range ProviderErrors(t) {
		o.Refusals["error-"+e.Class] = append(o.Refusals["error-"+e.Class], soak.Refusal{Status: e.Status, Header: e.Headers, Body: e.Body})
	}
	if os.Getenv("MYNAH_SOAK") != "" {
		o.Seeds = seeds(100_000, 1000)
	}
	real := 0
	for kind, times := range campaign(t, o) {
		real += min(len(o.Refusals[kind]), times)
	}
	if real == 0 {
		t.Error("none was given")
	}
}

func TestACampaignOnAUsersTape(t *testing.T) {
	var out strings.Builder
	tape := filepath.Join(t.TempDir(), "own.tape")
	for _, args := range []string{"sim tape " + tape + " --workload everything --blocks 30 --events 90 --pairs 4 --prove", "soak --seeds 12 --replay " + tape} {
		if code := cli.Run(t.Context(), strings.Fields(args), &out, &out); code != 0 {
			t.Fatal(code, out.String())
		}
	}
	if !strings.Contains(out.String(), "12 kept every promise") {
		t.Error(out.String())
	}
}
