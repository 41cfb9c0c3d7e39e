package soak

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mynah-indexer/mynah/harness/sim"
	"github.com/mynah-indexer/mynah/harness/sim/faulty"
)

// trouble is one thing that goes wrong in one life of the indexer.
type trouble struct {
	kind string
	life int
	// at counts that life's requests, or its operations on one kind of file. The
	// trouble lasts for length of them. A lasting trouble has neither.
	at, length int
	endpoint   int
	// seed decides its sizes and details.
	seed uint64
}

func (t trouble) String() string {
	if t.lasts() {
		return fmt.Sprintf("life %d: %s throughout, endpoint %d", t.life+1, t.kind, t.endpoint+1)
	}
	return fmt.Sprintf("life %d: %s, from %d for %d, endpoint %d", t.life+1, t.kind, t.at, t.length, t.endpoint+1)
}

// onDisk splits the kind of a disk's trouble into what happens and where.
func (t trouble) onDisk() (failure, place string, ok bool) { return strings.Cut(t.kind, " at ") }

var (
	endpointKinds = []string{"endpoint-lags", "endpoint-vanishes"}
	followKinds   = []string{
		"endpoint-goes-backwards", "endpoint-disagrees",
		"reorg", "reorg-deep", "reorg-shorter", "reorg-overlapping", "reorg-during-backfill", "reorg-while-down",
	}
	gatewayKinds = []string{"gateway-lies", "gateway-stalls", "gateway-gives-nothing", "gateway-redirects", "gateway-vanishes"}
	// provenKinds are those that only proofs are sure to notice.
	provenKinds = []string{"dropped-logs", "edited-logs", "forged-evidence"}
	damageKinds = []string{"damaged-segment", "damaged-manifest", "damaged-tape", "damaged-cache"}
	// needHeaders are the faults that make the indexer ask for what a user's tape may lack.
	needHeaders = []string{"other-fork", "zero-timestamp", "missing-fields", "error-range_too_large", "error-too_many_addresses"}

	diskFailures = []string{"crash", "power-loss", "full-disk", "io-error"}
	diskPlaces   = []string{
		"tape-write", "tape-sync",
		"hot-write", "hot-sync", "hot-rename",
		"segment-write", "segment-sync", "segment-rename",
		"manifest-write", "manifest-sync", "manifest-rename",
	}
)

// chainKinds says of each odd property of a generated chain whether it has it.
func chainKinds(chain sim.Config) map[string]bool {
	return map[string]bool{
		"odd-indexes-and-blooms":        chain.Quirks,
		"odd-strings":                   chain.Strings,
		"odd-logs-and-early-children":   chain.Workload != sim.ERC20,
		"state-sync-logs":               chain.Polygon,
		"system-logs":                   chain.SystemLogs,
		"lists-filters-and-typed-calls": chain.Narrowed,
		"null-rounds":                   chain.NullRounds,
		"transaction-in-two-blocks":     chain.RepeatedTransactions,
	}
}

func providerKinds() (kinds []string) {
	for _, fault := range faulty.All() {
		kinds = append(kinds, string(fault))
	}
	return append(kinds, slices.Sorted(maps.Keys(refusals))...)
}

func diskKinds() (kinds []string) {
	for _, failure := range diskFailures {
		for _, place := range diskPlaces {
			kinds = append(kinds, failure+" at "+place)
		}
	}
	return kinds
}

// allKinds lists every kind of trouble.
func allKinds() []string {
	return slices.Concat(
		providerKinds(), endpointKinds, followKinds, gatewayKinds, provenKinds, diskKinds(), damageKinds,
		slices.Sorted(maps.Keys(chainKinds(sim.Config{}))),
		slices.Sorted(maps.Keys(lastingKinds)),
	)
}

// usualOperations is about how many more operations a life makes in a place than in the quietest.
var usualOperations = map[string]int{"tape-write": 150, "tape-sync": 15, "hot-write": 25, "hot-sync": 25}

// usualRequests is about how many requests a life makes.
const usualRequests = 60

// drawTrouble draws a passing trouble for any life but the last. Early lives
// and early moments are the likeliest, since the later ones may never come.
func (p *plan) drawTrouble(d dice) trouble {
	t := trouble{life: d.IntN(1 + d.IntN(len(p.lives)-1))}
	t.at = d.IntN(1 + d.IntN(usualRequests))
	t.length = pick(d, 2, 6, 25)
	t.seed = d.Uint64()
	t.endpoint = d.IntN(len(p.lives[t.life].limits))
	t.kind = pick(d, pick(d, p.groupsOfKinds()...)...)

	_, place, onDisk := t.onDisk()
	switch {
	case onDisk:
		t.at = d.IntN(1 + d.IntN(usualOperations[place]+6))
	case strings.HasSuffix(t.kind, "-vanishes") || strings.HasPrefix(t.kind, "gateway"):
		t.at /= 2
		t.length = 150
	case t.kind == "reorg-during-backfill":
		t.at = 4 + d.IntN(6)
	case t.kind == "empty-logs" || t.kind == "empty-call":
		t.length *= 4
		// Only one endpoint may do this. A second opinion that lies too is "dropped-logs".
		t.endpoint = 0
	}
	return t
}

// groupsOfKinds lists the kinds that can happen in the plan. A group is listed more often to make it likelier.
func (p *plan) groupsOfKinds() [][]string {
	groups := [][]string{providerKinds(), providerKinds(), providerKinds(), diskKinds(), diskKinds(), endpointKinds, damageKinds}
	if p.follow {
		groups = append(groups, followKinds, followKinds, followKinds)
	}
	if p.chain.Workload == sim.Everything || !p.generated() {
		groups = append(groups, gatewayKinds)
	}
	if p.prove {
		groups = append(groups, provenKinds, provenKinds)
	}
	return groups
}
