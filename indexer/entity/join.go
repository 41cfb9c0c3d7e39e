package entity

import (
	"encoding/binary"
	"slices"

	"github.com/mynah-indexer/mynah/indexer/query/duck"
)

// side is one input of a join. Each of its rows is a key in the store, whose value is the
// row's count: the side's prefix, the row's join keys, and its kept columns.
type side struct {
	in     relation
	prefix []byte
	keys   []expr

	// kept holds the columns that anything after the join needs, and current their values.
	kept    []expr
	current []*value
	// places gives the position in kept of each column of the input that is there.
	places map[int]int
}

// keep compiles a reference, from after the join, to one of the side's columns.
func (s *side) keep(i int) expr {
	place, isKept := s.places[i]
	if !isKept {
		place = len(s.kept)
		s.places[i] = place
		s.kept = append(s.kept, s.in.column(i))
		s.current = append(s.current, new(value))
	}

	e := s.kept[place]
	v := s.current[place]
	e.eval = func() *value { return v }
	e.isConstant = false
	return e
}

// load makes a stored row the side's current one.
func (s *side) load(keptColumns []byte) {
	for _, v := range s.current {
		keptColumns = v.decode(keptColumns)
	}
}

func (p *program) newSide(n duck.Node) *side {
	return &side{in: p.relation(n), prefix: p.newPrefix(), places: map[int]int{}}
}

func (p *program) join(n duck.Node) relation {
	switch joinType := n.Text("join_type"); joinType {
	case "INNER":
	case "MARK", "SINGLE":
		refuse("a subquery in an expression")
	default:
		refuse("a %s JOIN", joinType)
	}

	children := n.List("children")
	left := p.newSide(children[0])
	right := p.newSide(children[1])
	both := columns(func(i int) expr {
		if i < left.in.width {
			return left.keep(i)
		}
		return right.keep(i - left.in.width)
	})

	// Equalities become the keys. The other conditions filter the pairs.
	var tests []expr
	for _, condition := range n.List("conditions") {
		a, b := condition.Child("left"), condition.Child("right")
		switch operation := condition.Text("comparison"); {
		case b == nil:
			tests = append(tests, both.compile(a))
		case operation == "COMPARE_EQUAL":
			left.keys = append(left.keys, left.in.column.compile(a).exact())
			right.keys = append(right.keys, right.in.column.compile(b))
		default:
			tests = append(tests, comparison(operation, columns(left.keep).compile(a), columns(right.keep).compile(b)))
		}
	}
	if len(left.keys) == 0 {
		refuse(notEqualJoin)
	}
	p.rereads = true

	pairs := relation{width: left.in.width + right.in.width, column: both, revises: left.in.revises || right.in.revises}
	pairs.connect = func(emit emitter) {
		left.in.connect(func(weight int64) { p.match(left, right, weight, emit) })
		right.in.connect(func(weight int64) { p.match(right, left, weight, emit) })
	}
	return pairs.filtered(tests)
}

// match stores the current row of one side, and pairs it with each row that the other has so far.
func (p *program) match(own, other *side, weight int64, emit emitter) {
	var key []byte
	for _, e := range own.keys {
		v := e.eval()
		if v.null {
			return
		}
		key = e.kind.encode(key, v)
	}

	row := slices.Concat(own.prefix, key)
	keptStart := len(row)
	for _, e := range own.kept {
		row = e.kind.encode(row, e.eval())
	}
	p.addCount(row, weight)
	own.load(row[keptStart:])

	prefix := slices.Concat(other.prefix, key)
	matches := p.iterate(prefix)
	defer matches.Close()

	for matches.First(); matches.Valid(); matches.Next() {
		count, _ := binary.Varint(matches.Value())
		other.load(matches.Key()[len(prefix):])
		emit(weight * count)
	}
	check(matches.Error())
}
