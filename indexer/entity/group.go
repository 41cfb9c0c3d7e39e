package entity

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"maps"
	"math/big"
	"slices"
	"strconv"

	"github.com/cockroachdb/pebble/v2"

	"github.com/mynah-indexer/mynah/indexer/hot"
	"github.com/mynah-indexer/mynah/indexer/query/duck"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// grouping is a GROUP BY. It gathers changes in memory, and at a flush merges
// them into the stored groups, taking back each group's old row and passing on its new one.
type grouping struct {
	program *program
	// A group is stored under groups. Under values, min and max count each value, to find the next when one goes.
	groups, values []byte
	keys           []expr
	aggregates     []aggregate
	current        []value
	emit           func(weight int64)

	// changed numbers the changed groups. Each has a delta of its rows, and then one for each aggregate.
	changed *rows.Dictionary
	deltas  [][]delta // in pages, which are never copied
	// Rows wait to be looked up together, which is faster: their keys between offsets, and their deltas.
	waitingKeys []byte
	offsets     []uint32
	waiting     []delta
	numbers     []int32

	// excess holds the sums of what a delta cannot take, by group and aggregate.
	excess  map[string]*big.Int
	counted map[string]int64
	bytes   int
}

type aggregate struct {
	name        string
	result      kind
	arg, filter *expr
}

const groupsPerPage, mostWaiting = 1024, 128

func (p *program) group(n duck.Node, in relation) relation {
	if sets, _ := n["grouping_sets"].([]any); len(sets) > 1 || n["grouping_functions"] != nil {
		refuse("GROUPING SETS, ROLLUP or CUBE")
	}
	g := &grouping{program: p, groups: p.prefix(), values: p.prefix(), keys: in.column.all(n.List("groups"))}
	outputs := slices.Clone(g.keys)
	for _, key := range g.keys {
		key.exact()
	}
	for _, call := range n.List("expressions") {
		a := compileAggregate(call, in.column)
		g.aggregates, outputs = append(g.aggregates, a), append(outputs, expr{kind: a.result})
		p.rereads = p.rereads || a.isExtreme()
	}
	g.current, p.groupings = make([]value, len(outputs)), append(p.groupings, g)
	return relation{len(outputs), func(i int) expr {
		return expr{outputs[i].kind, outputs[i].holdsNumber, func() *value { return &g.current[i] }}
	}, func(emit func(int64)) {
		g.emit = emit
		in.connect(g.take)
	}}
}

func (a *aggregate) isExtreme() bool { return a.name == "min" || a.name == "max" }

func compileAggregate(call duck.Node, in columns) aggregate {
	a, args := aggregate{name: call.Name()}, call.List("children")
	switch {
	case !slices.Contains([]string{"count_star", "count", "sum", "min", "max", "avg"}, a.name) || len(args) > 1:
		refuse("the aggregate %s", a.name)
	case call.Text("aggregate_type") == "DISTINCT":
		refuse("%s(DISTINCT …)", a.name)
	case len(args) == 0:
	case a.name == "avg" && args[0].Text("type") == "OPERATOR_CAST" && args[0].Child("return_type").Text("id") == "DOUBLE":
		a.arg = new(in.compile(args[0].List("children")[0]).exact()) // the sum stays exact
	case a.isExtreme():
		a.arg = new(in.compile(args[0]).ordered())
	default:
		a.arg = new(in.compile(args[0]).exact())
	}
	if (a.name == "sum" || a.name == "avg") && a.arg.isText() {
		refuse("%s of text (use c_big)", a.name)
	}
	if a.result = kindOf(call.Child("return_type")); call["filter"] != nil {
		a.filter = new(in.compile(call.Child("filter")))
	}
	return a
}

// absorb adds the waiting rows to their groups.
func (g *grouping) absorb() {
	known, width := g.changed.Len(), 1+len(g.aggregates)
	g.numbers = g.changed.Index(g.numbers[:0], g.waitingKeys, g.offsets)
	for n := known; n < g.changed.Len(); n++ {
		if n/groupsPerPage == len(g.deltas) {
			g.deltas = append(g.deltas, make([]delta, groupsPerPage*width))
		}
		g.bytes += len(g.changed.Text(int32(n))) + 56 + 56*width
	}
	for row, n := range g.numbers { // a loop this short lets the waits for memory overlap
		g.deltasOf(n)[0].count += g.waiting[row*width].count
	}
	for row, n := range g.numbers {
		for i, deltas := 1, g.deltasOf(n); i < width; i++ {
			deltas[i].merge(&g.waiting[row*width+i])
		}
	}
	g.waitingKeys, g.offsets, g.waiting = g.waitingKeys[:0], g.offsets[:1], g.waiting[:0]
}

// enqueue makes room for one row's key and deltas.
func (g *grouping) enqueue(weight int64) (key []byte, deltas []delta) {
	if g.changed == nil {
		g.changed, g.counted, g.excess = rows.NewDictionary(), map[string]int64{}, map[string]*big.Int{}
		g.waitingKeys, g.offsets, g.waiting = g.waitingKeys[:0], append(g.offsets[:0], 0), g.waiting[:0]
	} else if len(g.offsets) > mostWaiting {
		g.absorb()
	}
	start, first := len(g.waitingKeys), len(g.waiting)
	for _, e := range g.keys {
		g.waitingKeys = e.encode(g.waitingKeys, e.eval())
	}
	g.offsets, g.waiting = append(g.offsets, uint32(len(g.waitingKeys))), append(g.waiting, make([]delta, 1+len(g.aggregates))...)
	g.waiting[first].count = weight
	return g.waitingKeys[start:], g.waiting[first:]
}

// place names one aggregate of a group.
func place(group []byte, aggregate int) []byte {
	return binary.BigEndian.AppendUint16(group, uint16(aggregate))
}

func (g *grouping) deltasOf(n int32) []delta {
	width := 1 + len(g.aggregates)
	return g.deltas[n/groupsPerPage][int(n%groupsPerPage)*width:][:width]
}

func (g *grouping) take(weight int64) {
	key, deltas := g.enqueue(weight)
	for i := range g.aggregates {
		a, t, v := &g.aggregates[i], &deltas[1+i], yes
		if a.filter != nil && !a.filter.eval().isTrue() {
			continue
		} else if a.arg != nil {
			v = a.arg.eval()
		}
		switch {
		case v.null:
			continue
		case a.isExtreme():
			counted := a.arg.encode(place(key, i), v)
			before := len(g.counted)
			g.counted[string(counted)] += weight
			g.bytes += (len(g.counted) - before) * (len(counted) + 56)
		case a.name != "sum" && a.name != "avg" || t.add(&v.n, weight):
		default:
			sum, name := new(big.Int).Mul(&v.n, big.NewInt(weight)), string(place(key, i))
			if earlier := g.excess[name]; earlier != nil {
				sum.Add(sum, earlier)
			} else {
				g.bytes += len(name) + 128
			}
			g.excess[name] = sum
		}
		t.count += weight
	}
}

// addCount adds to a stored count, which is absent while it is zero.
func (p *program) addCount(key []byte, delta int64) {
	count, _ := binary.Varint(p.stored(key))
	if count += delta; count == 0 {
		check(p.writes.Delete(key, nil))
	} else {
		check(p.writes.Set(key, binary.AppendVarint(nil, count), nil))
	}
}

// groupState is a stored group: its tallies, and for min and max the value.
type groupState struct {
	tallies  []tally
	extremes []value
	addend   big.Int
}

func (g *grouping) flush() {
	p := g.program
	if len(g.keys) == 0 && p.fresh { // with no GROUP BY there is a row even if there is no input
		g.enqueue(0)
	} else if g.changed == nil {
		return
	}
	g.absorb()
	for _, counted := range slices.Sorted(maps.Keys(g.counted)) {
		if delta := g.counted[counted]; delta != 0 {
			p.addCount(append(g.values, counted...), delta)
		}
	}
	s := groupState{tallies: make([]tally, 1+len(g.aggregates)), extremes: make([]value, len(g.aggregates))}
	var key, encoded []byte
	for _, n := range g.inOrder() {
		key = append(append(key[:0], g.groups...), g.changed.Text(n)...)
		group, stored := key[len(g.groups):], p.stored(key)
		for i, rest := 0, group; i < len(g.keys); i++ {
			rest = g.current[i].decode(rest)
		}
		if s.decode(g, stored); stored != nil {
			g.pass(&s, -1)
		}
		g.merge(&s, group, g.deltasOf(n))
		if s.tallies[0].count == 0 && len(g.keys) > 0 {
			check(p.writes.Delete(key, nil))
			continue
		}
		encoded = s.encode(g, encoded[:0])
		check(p.writes.Set(key, encoded, nil))
		g.pass(&s, 1)
	}
	g.discard()
}

// inOrder numbers the changed groups in the order of their keys, in which the store is quickest.
func (g *grouping) inOrder() []int32 {
	order := make([]int32, g.changed.Len())
	for i := range order {
		order[i] = int32(i)
	}
	slices.SortFunc(order, func(a, b int32) int { return bytes.Compare(g.changed.Text(a), g.changed.Text(b)) })
	return order
}

func (g *grouping) discard() {
	if len(g.deltas) == 1 && g.changed != nil {
		clear(g.deltas[0][:g.changed.Len()*(1+len(g.aggregates))])
	} else if len(g.deltas) > 1 {
		g.deltas = nil
	}
	g.changed, g.counted, g.excess, g.bytes = nil, nil, nil, 0
}

func (g *grouping) merge(s *groupState, group []byte, deltas []delta) {
	for i := range deltas {
		t := &s.tallies[i]
		t.count += deltas[i].count
		if t.sum.Add(&t.sum, deltas[i].total(&s.addend)); i > 0 && len(g.excess) > 0 {
			t.sum.Add(&t.sum, cmp.Or(g.excess[string(place(slices.Clip(group), i-1))], new(big.Int)))
		}
	}
	for i := range g.aggregates {
		if !g.aggregates[i].isExtreme() {
			continue
		}
		prefix := place(append(g.values, group...), i)
		it := must(g.program.writes.Reader.NewIter(&pebble.IterOptions{LowerBound: prefix, UpperBound: hot.PrefixEnd(prefix)}))
		if s.extremes[i].null = true; g.aggregates[i].name == "min" && it.First() || g.aggregates[i].name == "max" && it.Last() {
			s.extremes[i].decode(it.Key()[len(prefix):])
		}
		check(it.Close())
	}
}

func (s *groupState) encode(g *grouping, dst []byte) []byte {
	dst = binary.AppendVarint(dst, s.tallies[0].count)
	for i := range g.aggregates {
		if dst = binary.AppendVarint(dst, s.tallies[1+i].count); g.aggregates[i].isExtreme() {
			dst = g.aggregates[i].result.encode(dst, &s.extremes[i])
		} else {
			dst = encodeNumber(dst, &s.tallies[1+i].sum)
		}
	}
	return dst
}

func (s *groupState) decode(g *grouping, data []byte) {
	for i := range s.tallies {
		count, n := binary.Varint(data)
		s.tallies[i].count, data = count, data[n:]
		if s.tallies[i].sum.SetInt64(0); i > 0 && len(data) > 0 {
			if data = s.extremes[i-1].decode(data); !g.aggregates[i-1].isExtreme() {
				s.tallies[i].sum.Set(&s.extremes[i-1].n)
			}
		}
	}
}

// pass emits a group's row.
func (g *grouping) pass(s *groupState, weight int64) {
	for i := range g.aggregates {
		a, t, v := &g.aggregates[i], &s.tallies[1+i], &g.current[len(g.keys)+i]
		switch v.null = t.count == 0; {
		case a.name == "count" || a.name == "count_star":
			v.null = false
			v.n.SetInt64(t.count)
		case v.null:
		case a.isExtreme():
			v.text = s.extremes[i].text
			v.n.Set(&s.extremes[i].n)
		case a.name == "sum":
			v.n.Set(&t.sum)
			a.result.checked(v)
		default:
			mean, _ := new(big.Rat).SetFrac(&t.sum, new(big.Int).Mul(big.NewInt(t.count), power(10, a.arg.scale))).Float64()
			if v.text = strconv.AppendFloat(v.text[:0], mean, 'g', -1, 64); bytes.HasSuffix(v.text, []byte("Inf")) {
				panic(fault("an average does not fit in a DOUBLE"))
			}
		}
	}
	g.emit(weight)
}
