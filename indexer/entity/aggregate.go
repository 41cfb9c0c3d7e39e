package entity

import (
	"bytes"
	"math"
	"math/big"
	"strconv"

	"github.com/mynah-indexer/mynah/indexer/query/duck"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// method says what an aggregate keeps.
type method int

const (
	counting method = iota
	summing
	averaging
	// ranking is min, max, arg_min and arg_max. Each row has a rank, whose bytes sort as the
	// rows do, and the aggregate keeps the best. A rank is the encoding of the expressions
	// that order the rows, followed by that of the value to give.
	ranking
)

// aggregate is one aggregate function of a grouping.
type aggregate struct {
	method method
	result kind
	// arg is nil for count(*), and filter if there is no FILTER.
	arg, filter *expr

	// orderBy holds the second argument of arg_min and arg_max, or its fields if that is a row.
	orderBy     []expr
	orderIsRow  bool
	wantsLowest bool
}

func compileAggregate(call duck.Node, in columns) aggregate {
	name := call.Name()
	args := call.List("children")
	if call.Text("aggregate_type") == "DISTINCT" {
		refuse("%s(DISTINCT …)", name)
	}

	var a aggregate
	switch {
	case name == "count_star" || name == "count" && len(args) == 0:
	case name == "count":
		a.arg = new(in.compile(args[0]).exact())
	case name == "sum":
		a.method = summing
		a.arg = new(in.compile(args[0]).exact())
	case name == "avg" || name == "mean":
		a.method = averaging
		a.arg = new(in.compile(withoutCastToDouble(args[0])).exact())
		if a.arg.content == rows.Wide {
			a.arg = new(cast(*a.arg, namedKind("BIGNUM"), false))
		}
	case (name == "min" || name == "max") && len(args) == 1:
		a.method = ranking
		a.wantsLowest = name == "min"
		a.arg = new(in.compile(args[0]).ordered())
	case isArgExtreme(name) && len(args) == 2:
		a.method = ranking
		a.wantsLowest = name == "arg_min" || name == "argmin" || name == "min_by"
		a.arg = new(in.compile(args[0]).exact())
		a.compileOrder(args[1], in)
	default:
		refuse("the aggregate %s", name)
	}

	isAdded := a.method == summing || a.method == averaging
	if isAdded && (a.arg.kind.isText() || a.arg.kind.isTime()) {
		refuse("%s of a %s", name, a.arg.kind.id)
	}
	if call["order_bys"] != nil && len(a.orderBy) > 0 {
		refuse("%s with ORDER BY", name)
	}

	a.result = kindOf(call.Child("return_type"))
	if call["filter"] != nil {
		a.filter = new(in.compile(call.Child("filter")))
	}
	return a
}

func isArgExtreme(name string) bool {
	switch name {
	case "arg_min", "argmin", "min_by", "arg_max", "argmax", "max_by":
		return true
	}
	return false
}

func (a *aggregate) compileOrder(n duck.Node, in columns) {
	fields := []duck.Node{n}
	if n.Name() == "row" {
		a.orderIsRow = true
		fields = n.List("children")
	}
	for _, field := range fields {
		a.orderBy = append(a.orderBy, in.compile(field).ordered())
	}
}

// appendRank appends the rank of the current row, whose value is given. It reports false if the row has none.
func (a *aggregate) appendRank(dst []byte, v *value) ([]byte, bool) {
	start := len(dst)
	for i := range a.orderBy {
		field := a.orderBy[i].eval()
		switch {
		case !field.null:
			dst = a.orderBy[i].kind.encode(dst, field)
		case a.orderIsRow:
			dst = append(dst, lastNullTag)
		default:
			return dst[:start], false
		}
	}
	return a.arg.kind.encode(dst, v), true
}

// beats reports whether a rank is better than another. An empty rank is none, and every other beats it.
func (a *aggregate) beats(rank, other []byte) bool {
	switch {
	case len(rank) == 0 || len(other) == 0:
		return len(rank) > 0
	case a.wantsLowest:
		return bytes.Compare(rank, other) < 0
	}
	return bytes.Compare(rank, other) > 0
}

// finish sets v to the aggregate's value for a group.
func (a *aggregate) finish(v *value, t *tally) {
	v.null = t.count == 0 && a.method != counting
	if v.null {
		return
	}

	switch a.method {
	case counting:
		v.n.SetInt64(t.count)
	case summing:
		v.n.Set(&t.sum)
		a.result.checked(v)
	case averaging:
		v.text = strconv.AppendFloat(v.text[:0], a.mean(t), 'g', -1, 64)
	case ranking:
		// The value is the last part of the rank.
		for rest := t.best; len(rest) > 0; {
			rest = v.decode(rest)
		}
	}
}

// mean is the exact mean, rounded once.
func (a *aggregate) mean(t *tally) float64 {
	divisor := power(10, a.arg.kind.scale)
	divisor.Mul(divisor, big.NewInt(t.count))

	mean, _ := new(big.Rat).SetFrac(&t.sum, divisor).Float64()
	if math.IsInf(mean, 0) {
		faultf("an average does not fit in a DOUBLE")
	}
	return mean
}
