package entity

import (
	"encoding/binary"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/mynah-indexer/mynah/indexer/hot"
	"github.com/mynah-indexer/mynah/indexer/query/duck"
)

// side is one input of a join. Its rows are stored, with their counts, under their join keys.
type side struct {
	relation
	prefix []byte
	keys   []expr
	// kept is the columns that anything after the join needs, and current their values.
	kept    []expr
	current []*value
	places  map[int]int
}

func (s *side) keep(i int) expr {
	if _, kept := s.places[i]; !kept {
		s.places[i], s.kept, s.current = len(s.kept), append(s.kept, s.column(i)), append(s.current, new(value))
	}
	e, v := s.kept[s.places[i]], s.current[s.places[i]]
	e.eval = func() *value { return v }
	return e
}

func (s *side) load(row []byte) {
	for _, v := range s.current {
		row = v.decode(row)
	}
}

func (p *program) join(n duck.Node) relation {
	switch kind := n.Text("join_type"); kind {
	case "INNER":
	case "MARK", "SINGLE":
		refuse("a subquery in an expression")
	default:
		refuse("a %s JOIN", kind)
	}
	var sides [2]*side
	for i, child := range n.List("children") {
		sides[i] = &side{relation: p.relation(child), prefix: p.prefix(), places: map[int]int{}}
	}
	left, right := sides[0], sides[1]
	both := columns(func(i int) expr {
		if i < left.width {
			return left.keep(i)
		}
		return right.keep(i - left.width)
	})
	var tests []expr
	for _, c := range n.List("conditions") {
		switch {
		case c["right"] == nil:
			tests = append(tests, both.compile(c.Child("left")))
		case c.Text("comparison") == "COMPARE_EQUAL":
			left.keys, right.keys = append(left.keys, left.column.compile(c.Child("left")).exact()), append(right.keys, right.column.compile(c.Child("right")))
		default:
			tests = append(tests, comparison(c.Text("comparison"), columns(left.keep).compile(c.Child("left")), columns(right.keep).compile(c.Child("right"))))
		}
	}
	if p.rereads = true; len(left.keys) == 0 {
		refuse("%s", constructs["ANY_JOIN"])
	}
	return relation{left.width + right.width, both, func(emit func(int64)) {
		left.connect(func(weight int64) { p.match(left, right, weight, emit) })
		right.connect(func(weight int64) { p.match(right, left, weight, emit) })
	}}.filtered(tests)
}

// match stores a row of one side, and pairs it with each row that the other has so far.
func (p *program) match(own, other *side, weight int64, emit func(int64)) {
	var key []byte
	for _, e := range own.keys {
		v := e.eval()
		if v.null {
			return
		}
		key = e.encode(key, v)
	}
	row := slices.Concat(own.prefix, key)
	for _, e := range own.kept {
		row = e.encode(row, e.eval())
	}
	p.addCount(row, weight)
	own.load(row[len(own.prefix)+len(key):])
	prefix := slices.Concat(other.prefix, key)
	it := must(p.writes.Reader.NewIter(&pebble.IterOptions{LowerBound: prefix, UpperBound: hot.PrefixEnd(prefix)}))
	defer it.Close()
	for it.First(); it.Valid(); it.Next() {
		count, _ := binary.Varint(it.Value())
		other.load(it.Key()[len(prefix):])
		emit(weight * count)
	}
	check(it.Error())
}
