package entity

import (
	"encoding/binary"
	"math/big"
	"slices"

	"github.com/mynah-indexer/mynah/indexer/query/duck"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

const (
	groupsPerPage = 1024
	// mostWaiting is how many rows are looked up together.
	mostWaiting = 128

	// These estimate the memory of changes, besides their keys.
	bytesPerGroup    = 56
	bytesPerDelta    = 56
	bytesPerMapEntry = 64
)

// grouping is a GROUP BY. This file gathers its changes in memory. At a flush (merge.go) they
// are merged into the stored groups, and each group's old row is taken back and its new one passed on.
//
// When the best row of a min or max is taken back, the next best has to be found. So the
// rank of every row that could be taken back is stored, with a count. Rows of final blocks
// never are, and for those only the best rank is kept.
type grouping struct {
	program *program
	// groupPrefix starts the keys of the groups, and rankPrefix those of the counted ranks.
	groupPrefix, rankPrefix []byte

	keys       []expr
	aggregates []aggregate
	// inputRevises is relation.revises of its input.
	inputRevises bool

	// current holds the keys and then the aggregates of the row that is being passed on.
	current []value
	emit    emitter

	// changed numbers the changed groups by their keys. It is nil while there are none.
	changed *rows.Dictionary
	// deltas has for each changed group one delta of its rows and then one for each aggregate. It is in pages, so that it is never copied.
	deltas [][]delta
	// ranks is the buffer of the deltas' ranks.
	ranks []byte
	// excess holds, by slot, the sums of what a delta cannot take.
	excess map[string]*big.Int
	// counted holds, by slot and then by rank, the changes to the counts of ranks.
	counted map[string]map[string]int64
	bytes   int

	waiting waitingRows
}

// waitingRows holds rows until their groups are looked up together, which lets the waits for memory overlap.
type waitingRows struct {
	// keys holds their keys, each between two offsets.
	keys    []byte
	offsets []uint32
	deltas  []delta
	ranks   []byte
	// groups is for the numbers of their groups.
	groups []int32
}

func (w *waitingRows) reset() {
	w.keys = w.keys[:0]
	w.offsets = append(w.offsets[:0], 0)
	w.deltas = w.deltas[:0]
	w.ranks = w.ranks[:0]
}

// appendSlot appends to a group's key the number of one of its aggregates.
func appendSlot(group []byte, aggregate int) []byte {
	return binary.BigEndian.AppendUint16(group, uint16(aggregate))
}

func (p *program) group(n duck.Node, in relation) relation {
	if len(n.Items("grouping_sets")) > 1 || n["grouping_functions"] != nil {
		refuse("GROUPING SETS, ROLLUP or CUBE")
	}
	g := &grouping{program: p, groupPrefix: p.newPrefix(), rankPrefix: p.newPrefix(), inputRevises: in.revises}

	for _, key := range in.column.compileAll(n.List("groups")) {
		g.keys = append(g.keys, key.exact())
	}
	outputs := slices.Clone(g.keys)

	for _, call := range n.List("expressions") {
		a := compileAggregate(call, in.column)
		g.aggregates = append(g.aggregates, a)

		output := expr{kind: a.result}
		if a.method == ranking {
			output.content = a.arg.content
		}
		outputs = append(outputs, output)
	}
	g.current = make([]value, len(outputs))
	p.groupings = append(p.groupings, g)

	column := func(i int) expr {
		return expr{kind: outputs[i].kind, content: outputs[i].content, eval: func() *value { return &g.current[i] }}
	}
	connect := func(emit emitter) {
		g.emit = emit
		in.connect(g.take)
	}
	return relation{width: len(outputs), column: column, connect: connect, revises: true}
}

func (g *grouping) deltasPerGroup() int { return 1 + len(g.aggregates) }

func (g *grouping) deltasOf(group int32) []delta {
	width := g.deltasPerGroup()
	return g.deltas[group/groupsPerPage][int(group%groupsPerPage)*width:][:width]
}

// take adds the current row to the changes.
func (g *grouping) take(weight int64) {
	key, deltas := g.enqueue(weight)

	for i := range g.aggregates {
		a := &g.aggregates[i]
		if a.filter != nil && !a.filter.eval().isTrue() {
			continue
		}
		v := yes
		if a.arg != nil {
			v = a.arg.eval()
		}
		if v.null {
			continue
		}

		d := &deltas[1+i]
		switch a.method {
		case ranking:
			if !g.takeRank(key, i, d, v, weight) {
				continue
			}
		case summing, averaging:
			if !d.add(&v.n, weight) {
				g.addExcess(key, i, v, weight)
			}
		case counting:
		}
		d.count += weight
	}
}

// enqueue adds the current row to the waiting ones, and returns its key and its deltas.
func (g *grouping) enqueue(weight int64) (key []byte, deltas []delta) {
	w := &g.waiting
	switch {
	case g.changed == nil:
		g.changed = rows.NewDictionary()
		g.counted = map[string]map[string]int64{}
		g.excess = map[string]*big.Int{}
		w.reset()
	case len(w.offsets) > mostWaiting:
		g.absorb()
	}

	keyStart := len(w.keys)
	for i := range g.keys {
		w.keys = g.keys[i].kind.encode(w.keys, g.keys[i].eval())
	}
	w.offsets = append(w.offsets, uint32(len(w.keys)))

	first := len(w.deltas)
	w.deltas = append(w.deltas, make([]delta, g.deltasPerGroup())...)
	w.deltas[first].count = weight
	return w.keys[keyStart:], w.deltas[first:]
}

// takeRank notes the current row's rank for one aggregate, and reports whether it has one.
func (g *grouping) takeRank(key []byte, aggregate int, d *delta, v *value, weight int64) bool {
	w := &g.waiting
	start := len(w.ranks)

	var hasRank bool
	w.ranks, hasRank = g.aggregates[aggregate].appendRank(w.ranks, v)
	if !hasRank {
		return false
	}
	if g.program.inFinalRows && !g.inputRevises {
		d.setRank(start, len(w.ranks))
		return true
	}

	slot := appendSlot(key, aggregate)
	counts := g.counted[string(slot)]
	if counts == nil {
		counts = map[string]int64{}
		g.counted[string(slot)] = counts
		g.bytes += len(slot) + 4*bytesPerMapEntry
	}

	known := len(counts)
	rank := w.ranks[start:]
	counts[string(rank)] += weight
	g.bytes += (len(counts) - known) * (len(rank) + bytesPerMapEntry)
	return true
}

func (g *grouping) addExcess(key []byte, aggregate int, v *value, weight int64) {
	slot := string(appendSlot(key, aggregate))
	if g.excess[slot] == nil {
		g.excess[slot] = new(big.Int)
		g.bytes += len(slot) + 2*bytesPerMapEntry
	}

	addend := new(big.Int).Mul(&v.n, big.NewInt(weight))
	g.excess[slot].Add(g.excess[slot], addend)
}

// absorb adds the waiting rows to their groups.
func (g *grouping) absorb() {
	w := &g.waiting
	width := g.deltasPerGroup()

	known := g.changed.Len()
	w.groups = g.changed.Index(w.groups[:0], w.keys, w.offsets)
	for group := known; group < g.changed.Len(); group++ {
		if group/groupsPerPage == len(g.deltas) {
			g.deltas = append(g.deltas, make([]delta, groupsPerPage*width))
		}
		g.bytes += len(g.changed.Text(int32(group))) + bytesPerGroup + bytesPerDelta*width
	}

	// This loop is apart from the next because, being short, it lets the waits for memory overlap.
	for row, group := range w.groups {
		g.deltasOf(group)[0].count += w.deltas[row*width].count
	}

	for row, group := range w.groups {
		deltas := g.deltasOf(group)[1:]
		for i := range deltas {
			change := &w.deltas[row*width+1+i]
			deltas[i].count += change.count
			if g.aggregates[i].method == ranking {
				g.keepBest(&g.aggregates[i], &deltas[i], change.rank(w.ranks))
			} else {
				deltas[i].addSum(change)
			}
		}
	}
	w.reset()
}

// keepBest gives a delta a rank if that beats the one that it has.
func (g *grouping) keepBest(a *aggregate, d *delta, rank []byte) {
	old := d.rank(g.ranks)
	switch {
	case !a.beats(rank, old):
	case len(rank) == len(old):
		copy(old, rank)
	default:
		d.setRank(len(g.ranks), len(g.ranks)+len(rank))
		g.ranks = append(g.ranks, rank...)
		g.bytes += len(rank)
	}
}

// discard forgets the changes. It keeps the memory of a few, as a follower has for every block.
func (g *grouping) discard() {
	switch {
	case len(g.deltas) > 1:
		g.deltas = nil
		g.ranks = nil
	case len(g.deltas) == 1 && g.changed != nil:
		clear(g.deltas[0][:g.changed.Len()*g.deltasPerGroup()])
		g.ranks = g.ranks[:0]
	}

	g.changed = nil
	g.counted = nil
	g.excess = nil
	g.bytes = 0
}
