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
	t.Parallel()
	if fired := campaign(t, soak.Options{Seeds: seeds(1, 12)}); len(fired) < 15 {
		t.Error(fired)
	}
}

func TestEmptyAnswersFoolNoCheck(t *testing.T) {
	t.Parallel()
	const (
		spellOutlastsRepeats = 1765
		loserChecksGoodLists = 1810
		spellCoversItsCheck  = 2397
		spellBelowFirstLog   = 4124
	)

	fired := campaign(t, soak.Options{Seeds: []uint64{spellOutlastsRepeats, loserChecksGoodLists, spellCoversItsCheck, spellBelowFirstLog}})
	if fired["empty-logs"] == 0 || fired["answers-lose-all-logs"] == 0 {
		t.Error(fired)
	}
}

func TestErrorsDuringAProbeHideNoPrunedHistory(t *testing.T) {
	t.Parallel()
	fired := campaign(t, soak.Options{Seeds: []uint64{4425}})
	if fired["unknown-error"] == 0 || fired["pruned-logs-and-receipts"] == 0 {
		t.Error(fired)
	}
}

func TestWithRealProvidersErrors(t *testing.T) {
	t.Parallel()
	o := soak.Options{Seeds: seeds(100_000, QuickOrFull[uint64](25, 60)), Refusals: map[string][]soak.Refusal{}}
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
	t.Parallel()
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
