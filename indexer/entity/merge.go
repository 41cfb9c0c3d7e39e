package entity

import (
	"bytes"
	"math/big"
	"slices"
)

// flush merges the changes into the stored groups, and passes on how each group's row has changed.
func (g *grouping) flush() {
	p := g.program
	if len(g.keys) == 0 && p.isFresh {
		// With no GROUP BY there is a row even if there is no input.
		g.enqueue(0)
	}
	if g.changed == nil {
		return
	}
	g.absorb()

	state := groupState{tallies: make([]tally, len(g.aggregates))}
	var key, encoded []byte
	for _, n := range g.inOrder() {
		group := g.changed.Text(n)
		key = append(key[:0], g.groupPrefix...)
		key = append(key, group...)

		rest := group
		for i := range g.keys {
			rest = g.current[i].decode(rest)
		}

		stored := p.stored(key)
		state.decode(stored, g.aggregates)
		if stored != nil {
			g.pass(&state, -1)
		}

		g.merge(&state, group, g.deltasOf(n))
		if state.rows == 0 && len(g.keys) > 0 {
			check(p.writes.Delete(key, nil))
			continue
		}
		encoded = state.encode(encoded[:0], g.aggregates)
		check(p.writes.Set(key, encoded, nil))
		g.pass(&state, 1)
	}
	g.discard()
}

// inOrder returns the numbers of the changed groups in the order of their keys, in which the store is quickest.
func (g *grouping) inOrder() []int32 {
	order := make([]int32, g.changed.Len())
	for i := range order {
		order[i] = int32(i)
	}
	slices.SortFunc(order, func(a, b int32) int { return bytes.Compare(g.changed.Text(a), g.changed.Text(b)) })
	return order
}

// pass emits a group's row, whose keys are in g.current already.
func (g *grouping) pass(state *groupState, weight int64) {
	for i := range g.aggregates {
		g.aggregates[i].finish(&g.current[len(g.keys)+i], &state.tallies[i])
	}
	g.emit(weight)
}

func (g *grouping) merge(state *groupState, group []byte, deltas []delta) {
	state.rows += deltas[0].count

	for i := range g.aggregates {
		a := &g.aggregates[i]
		t := &state.tallies[i]
		d := &deltas[1+i]
		t.count += d.count

		// Most flushes have neither of the maps that are keyed by slot.
		var excess *big.Int
		var counted map[string]int64
		var slot []byte
		if len(g.excess)+len(g.counted) > 0 {
			slot = appendSlot(slices.Clip(group), i)
			excess = g.excess[string(slot)]
			counted = g.counted[string(slot)]
		}

		switch a.method {
		case summing, averaging:
			t.sum.Add(&t.sum, d.sum(&state.scratch.n))
			if excess != nil {
				t.sum.Add(&t.sum, excess)
			}
		case ranking:
			t.settled = a.better(t.settled, d.rank(g.ranks))
			if counted != nil {
				t.best = g.recount(a, slot, counted)
			}
			t.best = a.better(t.best, t.settled)
		case counting:
		}
	}
}

func (a *aggregate) better(rank, other []byte) []byte {
	if a.beats(other, rank) {
		return other
	}
	return rank
}

// recount stores the changes to the counts of one slot's ranks, and returns the best rank that still has a count, if any.
func (g *grouping) recount(a *aggregate, slot []byte, changes map[string]int64) []byte {
	prefix := slices.Clip(slices.Concat(g.rankPrefix, slot))

	var best []byte
	for rank, change := range changes {
		count := g.program.addCount(append(prefix, rank...), change)
		if count < 0 {
			faultf("a block that was applied as final has been taken back")
		}
		if count > 0 {
			best = a.better(best, []byte(rank))
		}
	}
	if g.program.isFresh {
		return best
	}

	// The store may not show those writes yet, so only its ranks that have not changed count.
	iterator := g.program.iterate(prefix)
	start, advance := iterator.Last, iterator.Prev
	if a.wantsLowest {
		start, advance = iterator.First, iterator.Next
	}
	for isValid := start(); isValid; isValid = advance() {
		rank := iterator.Key()[len(prefix):]
		if _, isChanged := changes[string(rank)]; !isChanged {
			best = a.better(best, bytes.Clone(rank))
			break
		}
	}
	check(iterator.Close())
	return best
}
