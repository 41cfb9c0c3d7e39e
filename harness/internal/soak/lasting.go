package soak

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/mynah-indexer/mynah/harness/sim"
	"github.com/mynah-indexer/mynah/harness/sim/faulty"
	"github.com/mynah-indexer/mynah/indexer"
)

// lastingKind is a trouble that one endpoint has for a whole life, so that asking again does not help.
type lastingKind struct {
	// apply gives the endpoint its trouble, with sizes that suit the chain.
	apply func(d dice, p *plan, limits *faulty.Limits)
	// sign is what the provider counts when the trouble shows. With none, it always shows.
	sign faulty.Fault
	// needs says whether the trouble can show in a plan. If it is nil, it can in any.
	needs func(p *plan) bool
	// survivable says whether a run must finish even with no other endpoint. If it is nil, it need not.
	survivable func(p *plan, limits faulty.Limits) bool
	// sampled marks a trouble that only spot checks can find, which takes a long run.
	sampled bool
}

func always(*plan, faulty.Limits) bool { return true }

func readsState(p *plan) bool { return p.chain.Workload == sim.Everything }

func hasSystemLogs(p *plan) bool { return p.chain.SystemLogs || p.chain.Polygon }

// blockIsRecoverable says whether receipts can stand in for a block's logs if those are too many for one answer.
func blockIsRecoverable(p *plan, limits faulty.Limits) bool {
	return !limits.NoReceipts && !hasSystemLogs(p)
}

func prune(receipts ...faulty.PrunedReceipts) func(dice, *plan, *faulty.Limits) {
	return func(d dice, p *plan, limits *faulty.Limits) {
		// No node prunes blocks that are not final.
		final := p.chain.Blocks
		if p.follow {
			final = p.head - p.depth
		}
		limits.PrunedBelow = d.between(1, final+1)
		limits.PrunedReceipts = pick(d, receipts...)
		limits.PrunedBlocks = limits.PrunedReceipts == faulty.ReceiptsNull && d.chance(50)
	}
}

func cutLists(keepNewest bool) func(dice, *plan, *faulty.Limits) {
	return func(d dice, p *plan, limits *faulty.Limits) {
		limits.SilentCap = int(d.between(3, d.between(3, max(3, p.chain.Events/2))))
		limits.KeepsNewest = keepNewest
	}
}

func cutRanges(keepNewest bool) func(dice, *plan, *faulty.Limits) {
	return func(d dice, p *plan, limits *faulty.Limits) {
		limits.SilentBlocks = int(d.between(1, d.between(1, p.chain.Blocks/2)))
		limits.KeepsNewest = keepNewest
	}
}

// spoil leaves logs out of a share of the answers, unless the plan has set another share.
func spoil(ways ...faulty.Spoilage) func(dice, *plan, *faulty.Limits) {
	return func(d dice, _ *plan, limits *faulty.Limits) {
		if limits.SpoilRate == 0 {
			limits.SpoilRate = float64(d.between(25, 50)) / 100
		}
		limits.Spoils = pick(d, ways...)
		limits.SpoilsAlike = d.chance(30)
	}
}

var lastingKinds = map[string]lastingKind{
	"pruned-logs": {
		apply: prune(faulty.ReceiptsKept),
		sign:  faulty.FiredPruned,
	},
	"pruned-logs-and-receipts": {
		apply: prune(faulty.ReceiptsEmpty, faulty.ReceiptsNull, faulty.ReceiptsRefused),
		sign:  faulty.FiredPruned,
	},
	"list-loses-its-end":        {apply: cutLists(false), sign: faulty.FiredSilentCap, survivable: blockIsRecoverable},
	"list-loses-its-beginning":  {apply: cutLists(true), sign: faulty.FiredSilentCap, survivable: blockIsRecoverable},
	"range-loses-its-end":       {apply: cutRanges(false), sign: faulty.FiredSilentBlocks, survivable: always},
	"range-loses-its-beginning": {apply: cutRanges(true), sign: faulty.FiredSilentBlocks, survivable: always},
	"answers-lose-some-logs":    {apply: spoil(faulty.SomeLogs, faulty.OneLog), sign: faulty.FiredSpoilt, sampled: true},
	"answers-lose-all-logs":     {apply: spoil(faulty.AllLogs), sign: faulty.FiredSpoilt, sampled: true},

	"budget-of-calls": {
		apply:      func(d dice, _ *plan, limits *faulty.Limits) { limits.CallsPerSecond = int(d.between(4, 30)) },
		sign:       faulty.FiredCallBudget,
		survivable: always,
	},
	"filter-needs-an-address": {
		apply: func(_ dice, _ *plan, limits *faulty.Limits) { limits.NeedsAddress = true },
		sign:  faulty.FiredNeedsAddress,
		// The other workloads' nests take an event from any address.
		survivable: func(p *plan, _ faulty.Limits) bool {
			return p.chain.Workload == sim.ERC20 || p.chain.Workload == sim.Uniswap
		},
	},
	"slow-on-wide-ranges": {
		apply: func(d dice, p *plan, limits *faulty.Limits) {
			limits.LatencyPerBlock = indexer.DefaultSettings().Timeout / time.Duration(d.between(3, p.chain.Blocks))
		},
		survivable: always,
	},
	"never-finalizes": {
		apply: func(_ dice, _ *plan, limits *faulty.Limits) { limits.NeverFinalizes = true },
	},
	"old-receipts-only-by-block": {
		apply: func(d dice, p *plan, limits *faulty.Limits) {
			limits.IndexedFrom = d.between(p.chain.Blocks/2, p.chain.Blocks)
			limits.NoReceipts = false
		},
		sign:       faulty.FiredUnindexed,
		needs:      readsState,
		survivable: always,
	},
	"gas-refused": {
		apply:      func(d dice, _ *plan, limits *faulty.Limits) { limits.GasCap = d.between(5, 40) * 1e6 },
		sign:       faulty.FiredGasRefused,
		needs:      readsState,
		survivable: always,
	},
	"gas-lowered": {
		apply: func(d dice, _ *plan, limits *faulty.Limits) {
			limits.GasCap = d.between(5, 40) * 1e6
			limits.LowersGas = d.chance(70)
			limits.CallGas = limits.GasCap + d.between(1, 9)*1e6
		},
		sign:  faulty.FiredOutOfGas,
		needs: readsState,
	},
	"null-for-no-logs": {
		apply:      func(_ dice, _ *plan, limits *faulty.Limits) { limits.NullForNoLogs = true },
		sign:       faulty.FiredNullForNoLogs,
		survivable: always,
	},
	"keeps-removed-logs": {
		apply:      func(_ dice, _ *plan, limits *faulty.Limits) { limits.KeepsRemovedLogs = true },
		sign:       faulty.FiredRemovedLogs,
		survivable: always,
	},
	"short-zero-topics": {
		apply:      func(_ dice, _ *plan, limits *faulty.Limits) { limits.ShortZeroTopics = true },
		sign:       faulty.FiredShortZeroTopics,
		needs:      hasSystemLogs,
		survivable: always,
	},
	"xdc-addresses": {
		apply:      func(_ dice, _ *plan, limits *faulty.Limits) { limits.XDCAddresses = true },
		sign:       faulty.FiredXDCAddresses,
		survivable: always,
	},
	"zero-for-no-input": {
		apply:      func(_ dice, _ *plan, limits *faulty.Limits) { limits.ZeroForNoInput = true },
		sign:       faulty.FiredZeroForNoInput,
		needs:      readsState,
		survivable: always,
	},
}

func (t trouble) lasts() bool { return lastingKinds[t.kind].apply != nil }

// possibleLastingKinds lists those that can show, and be found, in a plan of any length.
func (p *plan) possibleLastingKinds() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(lastingKinds)), func(name string) bool {
		kind := lastingKinds[name]
		return kind.sampled || kind.needs != nil && !kind.needs(p)
	})
}

// addLastingTrouble gives a life its only lasting trouble.
func (p *plan) addLastingTrouble(d dice, life int, kind string) {
	endpoint := d.IntN(len(p.lives[life].limits))
	p.troubles = append(p.troubles, trouble{kind: kind, life: life, endpoint: endpoint, seed: d.Uint64()})
}

// limitsIn returns the limits of a life's endpoints, with its lasting trouble.
func (p *plan) limitsIn(life int) []faulty.Limits {
	limits := slices.Clone(p.lives[life].limits)
	for _, t := range p.troublesIn(life) {
		if t.lasts() {
			lastingKinds[t.kind].apply(newDice(t.seed, lastingStream), p, &limits[t.endpoint])
		}
	}
	return limits
}

// survivable reports whether a life must finish in spite of a trouble.
func (p *plan) survivable(t trouble) bool {
	// A run cannot tell which of two endpoints is right about what is final.
	if !t.lasts() || t.kind == "never-finalizes" {
		return false
	}

	limits := p.limitsIn(t.life)
	alone := lastingKinds[t.kind].survivable
	return len(limits) > 1 || alone != nil && alone(p, limits[t.endpoint])
}

// sampledAnswers is the fewest answers over which spot checks are held to find a spoilt one.
const sampledAnswers = 200

// drawEndpointTrial draws a longer backfill, in which nothing goes wrong but one lasting trouble.
func drawEndpointTrial(seed uint64, d dice) *plan {
	// Half of the trials are of the troubles that lose logs.
	losesLogs := []faulty.Fault{faulty.FiredPruned, faulty.FiredSilentCap, faulty.FiredSilentBlocks, faulty.FiredSpoilt}
	kinds := slices.Sorted(maps.Keys(lastingKinds))
	if d.chance(50) {
		kinds = slices.DeleteFunc(kinds, func(name string) bool { return !slices.Contains(losesLogs, lastingKinds[name].sign) })
	}
	return drawTrialOf(seed, d, pick(d, kinds...))
}

// drawTrialOf draws an endpoint trial of one kind of trouble.
func drawTrialOf(seed uint64, d dice, kind string) *plan {
	p := &plan{seed: seed, depth: 6}
	p.drawTrialChain(d, kind)
	p.drawNestSettings(d)

	first := life{settings: indexer.DefaultSettings()}
	first.settings.Path = pick(d, indexer.Paths...)
	first.settings.Concurrency = pick(d, 1, 3, 8)
	switch {
	case lastingKinds[kind].sampled:
		first.settings.Window = p.chain.Blocks / sampledAnswers
	case seed%3 == 0 || kind == "null-for-no-logs":
		// Narrow windows make many answers, and some empty ones.
		first.settings.Window = p.chain.Blocks / 25
	}

	// The endpoint may lack receipts or blooms. Without both, nothing could show that it has lost logs.
	var limits faulty.Limits
	switch d.IntN(4) {
	case 0:
		limits.NoReceipts = true
		limits.NoReceiptsByHash = p.chain.Workload != sim.Everything && d.chance(50)
	case 1:
		limits.Blooms = pick(d, faulty.ZeroBlooms, faulty.FullBlooms, faulty.NoBlooms)
	}
	first.addEndpoint(limits)
	p.lives = []life{first}
	p.addLastingTrouble(d, 0, kind)

	// A good endpoint beside it is slower or has a cap, so that the run prefers the bad one.
	if d.chance(35) {
		p.lives[0].addEndpoint(pick(d, faulty.Limits{Latency: time.Second}, faulty.Limits{MaxBlocks: int(d.between(5, 50))}))
	}

	last := life{settings: indexer.DefaultSettings()}
	last.addEndpoint(faulty.Limits{})
	p.lives = append(p.lives, last)
	return p
}

func (p *plan) drawTrialChain(d dice, name string) {
	p.chain = sim.Config{Seed: p.seed, Workload: pick(d, sim.ERC20, sim.ERC20, sim.Uniswap), Pairs: d.between(2, 12)}
	p.chain.Blocks = d.between(50, 400)
	p.chain.Events = d.between(10, 300)
	if d.chance(30) {
		p.chain.Quiet = d.Uint64N(p.chain.Blocks * 9 / 10)
	}
	p.addOddChain(d)

	kind := lastingKinds[name]
	switch {
	case kind.sampled:
		// Nearly every answer must have a log to lose.
		p.chain.Blocks = sampledAnswers * d.between(1, 2)
		p.chain.Events = sampledAnswers * 3
		p.chain.Quiet = 0
	case kind.sign == faulty.FiredPruned:
		// Where nearly all blocks are empty, only reading every header would show a pruned history.
		p.chain.Bystanders = true
	case name == "short-zero-topics":
		p.chain.Workload = sim.ERC20
		p.chain.SystemLogs = true
	case name == "filter-needs-an-address" && p.chain.Workload == sim.Uniswap:
		// With this many children, a run would rather leave their addresses out.
		p.chain.Pairs = d.between(501, 520)
	case kind.needs != nil:
		p.chain = sim.Config{Seed: p.seed, Workload: sim.Everything, Blocks: 30, Events: 60, Pairs: 3}
	}
}

// setFields spells out the fields of a struct that are not zero.
func setFields(value any) string {
	var fields []string
	for field, content := range reflect.ValueOf(value).Fields() {
		if !content.IsZero() {
			fields = append(fields, fmt.Sprint(field.Name, ":", content))
		}
	}
	return "{" + strings.Join(fields, " ") + "}"
}
