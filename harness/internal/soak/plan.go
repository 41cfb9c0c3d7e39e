// Package soak runs the real indexer through seeded schedules of trouble, in one
// process, on a virtual clock and a file system that can crash, and checks every promise after each.
package soak

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/mynah-indexer/mynah/harness/sim"
	"github.com/mynah-indexer/mynah/harness/sim/faulty"
	"github.com/mynah-indexer/mynah/indexer/ingest"
)

// trouble is one thing that goes wrong in one life of the indexer.
type trouble struct {
	kind string
	life int
	// at counts that life's requests, or its operations on one kind of file. It lasts for length of them.
	at, length int
	endpoint   int
	seed       uint64
}

func (t trouble) String() string {
	return fmt.Sprintf("life %d: %s, from %d for %d, endpoint %d", t.life+1, t.kind, t.at, t.length, t.endpoint+1)
}

// life is one process, from its start to its end or its crash.
type life struct {
	settings ingest.Settings
	limits   []faulty.Limits
	// requests is when it is told to stop, if it has not by then.
	requests int
}

// plan is all that a seed decides. The last life has no trouble.
type plan struct {
	seed                            uint64
	chain                           sim.Config
	nestSettings                    string
	follow, prove, entities, expire bool
	// stepwise has each life of a backfill go a little further than the one before.
	stepwise bool
	// A followed chain starts at head, and is final at depth below that.
	head, depth uint64
	lives       []life
	troubles    []trouble
}

func (p plan) String() string {
	if p.chain.Workload == "" {
		return fmt.Sprintf("%d lives, prove %t", len(p.lives), p.prove)
	}
	return fmt.Sprintf("%d lives, follow %t, stepwise %t, prove %t, entities %t, retention %t, chain %+v, %q", len(p.lives), p.follow, p.stepwise, p.prove, p.entities, p.follow && p.expire, p.chain, p.nestSettings)
}

var (
	endpointKinds = []string{"endpoint-lags", "endpoint-vanishes"}
	followKinds   = []string{"endpoint-goes-backwards", "endpoint-disagrees", "reorg", "reorg-deep", "reorg-shorter", "reorg-overlapping", "reorg-during-backfill", "reorg-while-down"}
	gatewayKinds  = []string{"gateway-lies", "gateway-stalls", "gateway-gives-nothing", "gateway-redirects", "gateway-vanishes"}
	// provenKinds are those that no client could notice without proofs.
	provenKinds = []string{"dropped-logs", "edited-logs", "forged-evidence"}
	damageKinds = []string{"damaged-segment", "damaged-manifest", "damaged-tape", "damaged-cache"}
	// chainKinds are properties of the generated chain, and silent-cap one of an endpoint.
	chainKinds = []string{"odd-indexes-and-blooms", "odd-strings", "state-sync-logs", "odd-logs-and-early-children", "silent-cap"}
	// needHeaders are the faults that make the indexer ask for what a user's tape may lack.
	needHeaders = []string{"other-fork", "zero-timestamp", "missing-fields", "error-range_too_large", "error-too_many_addresses"}

	diskFailures = []string{"crash", "power-loss", "full-disk", "io-error"}
	diskPlaces   = []string{
		"tape-write", "tape-sync", "hot-write", "hot-sync", "hot-rename", "segment-write", "segment-sync", "segment-rename", "manifest-write", "manifest-sync", "manifest-rename",
	}
)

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
	return slices.Concat(providerKinds(), endpointKinds, followKinds, gatewayKinds, provenKinds, diskKinds(), damageKinds, chainKinds)
}

type dice struct{ *rand.Rand }

func (d dice) chance(percent int) bool  { return d.IntN(100) < percent }
func pick[T any](d dice, values ...T) T { return values[d.IntN(len(values))] }

// newPlan draws a plan. On a user's tape it can only backfill, and prove if the tape has the evidence.
func newPlan(seed uint64, tape *Tape) plan {
	d := dice{rand.New(rand.NewPCG(seed, 0x50a6))}
	p := plan{seed: seed, follow: d.chance(45), prove: d.chance(25), entities: d.chance(40), expire: d.chance(15), depth: pick[uint64](d, 3, 6)}
	blocks := 12 + d.Uint64N(14)
	p.chain = sim.Config{
		Seed: seed, Workload: pick(d, sim.Everything, sim.Everything, sim.Mixed, sim.Mixed, sim.ERC20), Blocks: blocks, Events: blocks * pick[uint64](d, 1, 2, 5), Pairs: pick[uint64](d, 2, 10),
		Quirks: !p.prove && d.chance(30), Strings: d.chance(20), Polygon: d.chance(10),
	}
	if p.head = p.depth + d.Uint64N(6); p.follow && d.chance(12) { // far enough behind to fetch by range first
		p.chain.Blocks, p.chain.Workload, p.chain.Strings, p.head = 120, pick(d, sim.Mixed, sim.ERC20), false, 110
	}
	p.nestSettings = fmt.Sprintf("seal_span = %d\nseal_rows = %d\n", pick[uint64](d, 4, 8, 1000)*max(1, p.chain.Blocks/30), pick(d, 25, 60, 250_000))
	if d.chance(25) {
		p.nestSettings += fmt.Sprintf("finality = %d\n", p.depth)
	}
	if tape != nil {
		p.follow, p.prove, p.chain = false, p.prove && tape.proves, sim.Config{}
	}
	p.stepwise = tape == nil && !p.follow && seed%4 == 0
	for range 2 + d.IntN(3) {
		p.lives = append(p.lives, p.newLife(d, tape == nil))
	}
	for range 2 + d.IntN(9) {
		if t := p.newTrouble(d); tape == nil || !slices.Contains(needHeaders, t.kind) {
			p.troubles = append(p.troubles, t)
		}
	}
	return p
}

func (p *plan) newLife(d dice, generated bool) life {
	l := life{settings: ingest.DefaultSettings(), requests: 20 + d.IntN(120)}
	s := &l.settings
	s.Path, s.Window, s.Concurrency, s.Prove = pick(d, ingest.Paths...), pick[uint64](d, 2, 5, 1000)*max(1, p.chain.Blocks/20), pick(d, 1, 3, 8), p.prove
	if s.IPFSDeadline /= 8; !generated {
		s.Window = pick[uint64](d, 70, 1000, 100_000)
	}
	for i := range 1 + d.IntN(3) {
		var limits faulty.Limits
		if generated && d.chance(30) {
			limits = faulty.Limits{MaxBlocks: pick(d, 0, 7), MaxAddresses: pick(d, 0, 0, 3), MaxBatch: pick(d, 0, 1, 5), SilentCap: pick(d, 0, 50), NoTimestamps: d.chance(30), NoReceipts: d.chance(30)}
		}
		s.Endpoints, l.limits = append(s.Endpoints, fmt.Sprint("http://node", i)), append(l.limits, limits)
	}
	s.Gateways = s.Endpoints
	return l
}

func (p *plan) newTrouble(d dice) trouble {
	t := trouble{life: d.IntN(d.IntN(len(p.lives)-1) + 1), at: d.IntN(1 + d.IntN(60)), length: pick(d, 2, 6, 25), seed: d.Uint64()}
	t.endpoint = d.IntN(len(p.lives[t.life].limits))
	groups := [][]string{providerKinds(), providerKinds(), providerKinds(), diskKinds(), diskKinds(), endpointKinds, damageKinds}
	if p.follow {
		groups = append(groups, followKinds, followKinds, followKinds)
	}
	if p.chain.Workload == sim.Everything || p.chain.Workload == "" {
		groups = append(groups, gatewayKinds)
	}
	if p.prove {
		groups = append(groups, provenKinds, provenKinds)
	}
	switch t.kind = pick(d, pick(d, groups...)...); {
	case strings.Contains(t.kind, " at "):
		t.at = d.IntN(1 + d.IntN(map[string]int{"tape-write": 150, "tape-sync": 15, "hot-write": 25, "hot-sync": 25}[strings.SplitN(t.kind, " at ", 2)[1]]+6))
	case strings.HasSuffix(t.kind, "-vanishes") || strings.HasPrefix(t.kind, "gateway"):
		t.at, t.length = t.at/2, 150
	case t.kind == "reorg-during-backfill":
		t.at = 4 + d.IntN(6)
	case t.kind == "empty-logs" || t.kind == "empty-call":
		t.length *= 4
		t.endpoint = 0 // a second opinion that lies too is "dropped-logs"
	}
	return t
}
