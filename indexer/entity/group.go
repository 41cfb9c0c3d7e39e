package entity

import (
	"bytes"
	"encoding/binary"
	"maps"
	"math/big"
	"slices"
	"strconv"

	"github.com/cockroachdb/pebble/v2"

	"github.com/mynah-indexer/mynah/indexer/hot"
	"github.com/mynah-indexer/mynah/indexer/query/duck"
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

	// changed numbers the changed groups. Each has a tally of its rows, and then one for each aggregate.
	changed map[string]int
	tallies [][]tally // in pages, which are never copied
	counted map[string]int64
	bytes   int
	scratch []byte
}

type aggregate struct {
	name        string
	result      kind
	arg, filter *expr
}

// tally counts the values that are not NULL, and sums them.
type tally struct {
	count int64
	sum   big.Int
}

const groupsPerPage = 1024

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

// change returns the tallies of a group's changes.
func (g *grouping) change(key []byte) []tally {
	n, known := g.changed[string(key)]
	width := 1 + len(g.aggregates)
	if !known {
		if n = len(g.changed); n == 0 {
			g.changed, g.counted = map[string]int{}, map[string]int64{}
		}
		if n/groupsPerPage == len(g.tallies) {
			g.tallies = append(g.tallies, make([]tally, groupsPerPage*width))
		}
		g.changed[string(key)] = n
		g.bytes += len(key) + 56 + 56*width
	}
	return g.tallies[n/groupsPerPage][n%groupsPerPage*width:][:width]
}

func (g *grouping) take(weight int64) {
	key := g.scratch[:0]
	for _, e := range g.keys {
		key = e.encode(key, e.eval())
	}
	tallies := g.change(key)
	tallies[0].count += weight
	for i := range g.aggregates {
		a, t, v := &g.aggregates[i], &tallies[1+i], yes
		if a.filter != nil && !a.filter.eval().isTrue() {
			continue
		} else if a.arg != nil {
			v = a.arg.eval()
		}
		switch {
		case v.null:
			continue
		case a.isExtreme():
			counted := a.arg.encode(binary.BigEndian.AppendUint16(key, uint16(i)), v)
			before := len(g.counted)
			g.counted[string(counted)] += weight
			g.bytes += (len(g.counted) - before) * (len(counted) + 56)
		case a.name != "sum" && a.name != "avg":
		case weight == 1:
			t.sum.Add(&t.sum, &v.n)
		default:
			t.sum.Add(&t.sum, new(big.Int).Mul(&v.n, big.NewInt(weight)))
		}
		t.count += weight
	}
	if cap(key) > cap(g.scratch) {
		g.scratch = key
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
}

func (g *grouping) flush() {
	p := g.program
	if len(g.keys) == 0 && p.fresh { // with no GROUP BY there is a row even if there is no input
		g.change(nil)
	}
	for _, counted := range slices.Sorted(maps.Keys(g.counted)) {
		if delta := g.counted[counted]; delta != 0 {
			p.addCount(append(g.values, counted...), delta)
		}
	}
	s := groupState{make([]tally, 1+len(g.aggregates)), make([]value, len(g.aggregates))}
	var key, encoded []byte
	for _, name := range slices.Sorted(maps.Keys(g.changed)) {
		key = append(append(key[:0], g.groups...), name...)
		group, stored := key[len(g.groups):], p.stored(key)
		for i, rest := 0, group; i < len(g.keys); i++ {
			rest = g.current[i].decode(rest)
		}
		if s.decode(g, stored); stored != nil {
			g.pass(&s, -1)
		}
		g.merge(&s, group)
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

func (g *grouping) discard() {
	if len(g.tallies) == 1 {
		clear(g.tallies[0][:len(g.changed)*(1+len(g.aggregates))])
	} else {
		g.tallies = nil
	}
	g.changed, g.counted, g.bytes = nil, nil, 0
}

func (g *grouping) merge(s *groupState, group []byte) {
	changes := g.change(group)
	for i := range changes {
		s.tallies[i].count += changes[i].count
		s.tallies[i].sum.Add(&s.tallies[i].sum, &changes[i].sum)
	}
	for i := range g.aggregates {
		if !g.aggregates[i].isExtreme() {
			continue
		}
		prefix := binary.BigEndian.AppendUint16(append(g.values, group...), uint16(i))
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
