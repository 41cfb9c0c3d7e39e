// Package soak runs the real indexer through seeded schedules of trouble, in one
// process, on a virtual clock and a file system that can crash.
//
// A seed decides a plan: a chain, a nest, a few lives of the indexer, and the
// troubles in each life. A life is one process, from its start to its end or its
// crash, and the next life finds the files that it left. Most troubles pass: they
// strike some requests (network.go) or a write (disk.go). Others last for a whole
// life, because they are the way that an endpoint is (lasting.go).
//
// Trouble may end a life with an error, but it must never make a row wrong. The
// last life has no trouble and must finish. Then every promise is checked
// (promises.go) against the generator and against a run that had no trouble.
//
// Slow work is done one piece at a time, in an order that the seed picks, so a
// seed can be repeated. That also lets a failure be shrunk to the troubles that it needs.
package soak

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/mynah-indexer/mynah/harness/sim"
	"github.com/mynah-indexer/mynah/harness/sim/faulty"
	"github.com/mynah-indexer/mynah/indexer"
)

// plan is all that a seed decides.
type plan struct {
	seed uint64
	// chain is zero if the plan runs on a user's tape.
	chain        sim.Config
	nestSettings string

	follow   bool
	prove    bool
	entities bool
	// expire has a follower delete its old tapes.
	expire bool
	// stepwise has each life of a backfill go a little further than the one before.
	stepwise bool
	// A followed chain starts at head, and is final at depth below that.
	head, depth uint64

	lives    []life
	troubles []trouble
}

// life is one process, from its start to its end or its crash.
type life struct {
	settings indexer.Settings
	// limits has an entry for each endpoint. Any run must get along with these.
	limits []faulty.Limits
	// stopAfter is the number of requests after which it is told to stop. Zero means never.
	stopAfter int
}

func (p *plan) generated() bool { return p.chain.Workload != "" }

func (p *plan) isLast(life int) bool { return life == len(p.lives)-1 }

// troublesIn returns the troubles of one life.
func (p *plan) troublesIn(life int) []trouble {
	return slices.DeleteFunc(slices.Clone(p.troubles), func(t trouble) bool { return t.life != life })
}

func (p *plan) String() string {
	if !p.generated() {
		return fmt.Sprintf("%d lives, prove %t", len(p.lives), p.prove)
	}
	return fmt.Sprintf("%d lives, follow %t, stepwise %t, prove %t, entities %t, retention %t, chain %s, %q",
		len(p.lives), p.follow, p.stepwise, p.prove, p.entities, p.follow && p.expire, setFields(p.chain), p.nestSettings)
}

// dice draws a plan. The order of the draws decides what a seed means.
type dice struct{ *rand.Rand }

// Each of a seed's streams serves one purpose, so that a new draw for one does not move the others.
const (
	runStream     = 1
	lastingStream = 2
	narrowStream  = 15
	extractStream = 16
	planStream    = 0x50a6
)

func newDice(seed, stream uint64) dice { return dice{Rand: rand.New(rand.NewPCG(seed, stream))} }

func (d dice) chance(percent int) bool { return d.IntN(100) < percent }

// between draws a number from low to high.
func (d dice) between(low, high uint64) uint64 { return low + d.Uint64N(high-low+1) }

func pick[T any](d dice, values ...T) T { return values[d.IntN(len(values))] }

// newPlan draws a seed's plan. The tape is nil unless the plan is to run on a user's.
func newPlan(seed uint64, tape *Tape) *plan {
	p := drawPassingTrouble(seed, tape)
	if tape != nil {
		return p
	}
	p.addTracesAndReceipts(newDice(seed, extractStream))

	d := newDice(seed, lastingStream)
	if d.chance(15) {
		return drawEndpointTrial(seed, d)
	}
	p.addOddChain(d)
	if d.chance(35) {
		p.addLastingTrouble(d, d.IntN(1+d.IntN(len(p.lives)-1)), pick(d, p.possibleLastingKinds()...))
	}
	return p
}

// drawPassingTrouble draws a plan with a small chain and many troubles that pass.
// On a user's tape it can only backfill, and prove if the tape has the evidence.
func drawPassingTrouble(seed uint64, tape *Tape) *plan {
	d := newDice(seed, planStream)
	p := &plan{seed: seed}
	p.follow = d.chance(45)
	p.prove = d.chance(25)
	p.entities = d.chance(40)
	p.expire = d.chance(15)
	p.depth = pick[uint64](d, 3, 6)
	p.drawChain(d)
	p.drawNestSettings(d)

	if tape != nil {
		p.follow = false
		p.prove = p.prove && tape.proves
		p.chain = sim.Config{}
	}
	p.stepwise = tape == nil && !p.follow && seed%4 == 0

	for range 2 + d.IntN(3) {
		p.lives = append(p.lives, p.drawLife(d))
	}
	p.lives[len(p.lives)-1].stopAfter = 0

	for range 2 + d.IntN(9) {
		t := p.drawTrouble(d)
		if tape == nil || !slices.Contains(needHeaders, t.kind) {
			p.troubles = append(p.troubles, t)
		}
	}
	return p
}

func (p *plan) drawChain(d dice) {
	p.chain.Seed = p.seed
	p.chain.Blocks = d.between(12, 25)
	p.chain.Workload = pick(d, sim.Everything, sim.Everything, sim.Mixed, sim.Mixed, sim.ERC20)
	p.chain.Events = p.chain.Blocks * pick[uint64](d, 1, 2, 5)
	p.chain.Pairs = pick[uint64](d, 2, 10)
	p.chain.Quirks = !p.prove && d.chance(30)
	p.chain.Strings = d.chance(20)
	p.chain.Polygon = d.chance(10)
	p.chain.Narrowed = newDice(p.seed, narrowStream).chance(25)
	p.head = p.depth + d.Uint64N(6)

	// Some followers start so far behind that they backfill first.
	if p.follow && d.chance(12) {
		p.chain.Blocks = 120
		p.chain.Workload = pick(d, sim.Mixed, sim.ERC20)
		p.chain.Strings = false
		p.head = 110
	}
}

// addTracesAndReceipts may add those to the nest. Some endpoints then serve only one dialect of traces.
func (p *plan) addTracesAndReceipts(d dice) {
	p.chain.Receipts = pick(d, sim.NoReceipts, sim.NoReceipts, sim.NoReceipts, sim.NoReceipts, sim.AllReceipts, sim.EventReceipts)
	p.chain.Traced = d.chance(25)
	if !p.chain.Traced {
		return
	}

	for _, l := range p.lives {
		for i := range l.limits {
			l.limits[i].NoDebug = d.chance(45)
			l.limits[i].NoTraceBlock = !l.limits[i].NoDebug && d.chance(60)
		}
	}
}

// addOddChain may give the chain the habits of some real ones.
func (p *plan) addOddChain(d dice) {
	p.chain.Bystanders = d.chance(40)
	if p.prove {
		return
	}
	p.chain.SystemLogs = !p.chain.Polygon && p.chain.Workload != sim.Uniswap && d.chance(12)
	p.chain.NullRounds = d.chance(12)
	p.chain.RepeatedTransactions = p.chain.Workload == sim.Everything && d.chance(20)
}

func (p *plan) drawNestSettings(d dice) {
	span := pick[uint64](d, 4, 8, 1000) * max(1, p.chain.Blocks/30)
	rows := pick(d, 25, 60, 250_000)
	p.nestSettings = fmt.Sprintf("seal_span = %d\nseal_rows = %d\n", span, rows)
	if d.chance(25) {
		p.nestSettings += fmt.Sprintf("finality = %d\n", p.depth)
	}
}

func (p *plan) drawLife(d dice) life {
	l := life{settings: indexer.DefaultSettings(), stopAfter: 20 + d.IntN(120)}
	if !p.follow && p.seed%3 != 0 {
		l.stopAfter = 0
	}

	l.settings.Path = pick(d, indexer.Paths...)
	l.settings.Window = pick[uint64](d, 2, 5, 1000) * max(1, p.chain.Blocks/20)
	l.settings.Concurrency = pick(d, 1, 3, 8)
	l.settings.Prove = p.prove
	l.settings.IPFSDeadline /= 8
	if !p.generated() {
		l.settings.Window = pick[uint64](d, 70, 1000, 100_000)
	}

	for range 1 + d.IntN(3) {
		var limits faulty.Limits
		if p.generated() && d.chance(30) {
			limits = drawLimits(d)
		}
		l.addEndpoint(limits)
	}
	return l
}

func drawLimits(d dice) faulty.Limits {
	return faulty.Limits{
		MaxBlocks:    pick(d, 0, 7),
		MaxAddresses: pick(d, 0, 0, 3),
		MaxBatch:     pick(d, 0, 1, 5),
		SilentCap:    pick(d, 0, 50),
		NoTimestamps: d.chance(30),
		NoReceipts:   d.chance(30),
	}
}

// addEndpoint adds a node, which is also a gateway. Its host's name ends with its index.
func (l *life) addEndpoint(limits faulty.Limits) {
	l.settings.Endpoints = append(l.settings.Endpoints, fmt.Sprint("http://node", len(l.limits)))
	l.settings.Gateways = l.settings.Endpoints
	l.limits = append(l.limits, limits)
}
