package entity

import (
	"fmt"
	"math/big"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/query/duck"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// expr computes a value from the row that is passing through. The value lasts until the expression is next evaluated.
type expr struct {
	kind kind
	// content is the type of the stored column that a text comes from, if that is known.
	content rows.Type
	// spellsNumber says that a text was made from a number.
	spellsNumber bool
	isConstant   bool
	eval         func() *value
}

// columns compiles a reference to a relation's column.
type columns func(i int) expr

func (e expr) isNumberColumn() bool { return e.content == rows.Wide || e.content == rows.Decimal }

// exact refuses what cannot be computed with.
func (e expr) exact() expr {
	if e.kind.id == "DOUBLE" {
		refuse("computing with an average, which is floating point,")
	}
	return e
}

// ordered refuses what cannot be put in order.
func (e expr) ordered() expr {
	if e.isNumberColumn() {
		refuse("ordering a number as the text that it is stored as")
	}
	return e.exact()
}

// folded works a value out once, if all the expressions that it is computed from are constants.
func (e expr) folded(from ...expr) expr {
	for _, arg := range from {
		if !arg.isConstant {
			return e
		}
	}

	v := e.eval()
	e.eval = func() *value { return v }
	e.isConstant = true
	return e
}

func (in columns) compileAll(nodes []duck.Node) []expr {
	compiled := make([]expr, len(nodes))
	for i, n := range nodes {
		compiled[i] = in.compile(n)
	}
	return compiled
}

// compile compiles an expression of a plan, or refuses it.
func (in columns) compile(n duck.Node) expr {
	operation := n.Text("type")
	switch operation {
	case "BOUND_REF":
		return in(int(n.Number("index")))
	case "VALUE_CONSTANT":
		return constant(n.Child("value"))
	case "CONJUNCTION_AND":
		return allOf(in.compileAll(n.List("children")))
	case "CONJUNCTION_OR":
		return anyOf(in.compileAll(n.List("children")))
	}

	k := booleanKind
	if n["return_type"] != nil {
		k = kindOf(n.Child("return_type"))
	}
	if k.id == "DOUBLE" {
		refuse("arithmetic in floating point, as `/` is (use `//` on integers),")
	}

	args := n.List("children")
	switch operation {
	case "OPERATOR_CAST":
		return cast(in.compile(args[0]).exact(), k, n.Child("function_data").Flag("try_cast"))
	case "CASE_EXPR":
		return in.choice(n, k)
	case "BOUND_FUNCTION":
		return in.function(n.Name(), k, args)
	}
	return operator(operation, k, in.compileAll(args))
}

func operator(operation string, k kind, args []expr) expr {
	if _, isComparison := comparisons[operation]; isComparison {
		return comparison(operation, args[0], args[1])
	}

	switch operation {
	case "OPERATOR_NOT":
		return comparison("COMPARE_EQUAL", args[0], expr{kind: k, eval: func() *value { return no }})
	case "OPERATOR_IS_NULL":
		return expr{kind: k, eval: func() *value { return truth(args[0].eval().null) }}
	case "OPERATOR_IS_NOT_NULL":
		return expr{kind: k, eval: func() *value { return truth(!args[0].eval().null) }}
	case "COMPARE_IN":
		return anyOf(compareWithEach("COMPARE_EQUAL", args[0], args[1:]))
	case "COMPARE_NOT_IN":
		return allOf(compareWithEach("COMPARE_NOTEQUAL", args[0], args[1:]))
	case "COMPARE_BETWEEN":
		notBelow := comparison("COMPARE_GREATERTHANOREQUALTO", args[0], args[1])
		notAbove := comparison("COMPARE_LESSTHANOREQUALTO", args[0], args[2])
		return allOf([]expr{notBelow, notAbove})
	case "OPERATOR_COALESCE":
		return coalesce(k, args)
	}
	panic(refusal(strings.ToLower(strings.ReplaceAll(operation, "_", " "))))
}

// oneOf is an expression whose value is always that of one of some others.
func oneOf(k kind, choices []expr, eval func() *value) expr {
	e := expr{kind: k, eval: eval}
	for _, choice := range choices {
		if choice.isNumberColumn() && e.content != rows.Decimal {
			e.content = choice.content
		}
	}
	return e
}

func coalesce(k kind, args []expr) expr {
	return oneOf(k, args, func() *value {
		for _, arg := range args {
			if v := arg.eval(); !v.null {
				return v
			}
		}
		return null
	})
}

func (in columns) choice(n duck.Node, k kind) expr {
	var tests, results []expr
	for _, branch := range n.List("case_checks") {
		tests = append(tests, in.compile(branch.Child("when_expr")))
		results = append(results, in.compile(branch.Child("then_expr")))
	}
	otherwise := in.compile(n.Child("else_expr"))

	return oneOf(k, append(results, otherwise), func() *value {
		for i, test := range tests {
			if test.eval().isTrue() {
				return results[i].eval()
			}
		}
		return otherwise.eval()
	})
}

func constant(n duck.Node) expr {
	k := kindOf(n.Child("type"))
	v := &value{null: n.Flag("is_null")}

	switch halves := n.Child("value"); {
	case v.null:
	case k.id == "DOUBLE":
		refuse("a floating-point constant")
	case k.isText():
		v.text = []byte(n.Text("value"))
	case k.id == "BOOLEAN":
		v = truth(n.Flag("value"))
	case halves != nil:
		// A number of 128 bits is written as two halves, of which the upper has the sign.
		v.n.SetString(fmt.Sprint(halves["upper"]), 10)
		v.n.Lsh(&v.n, 64)
		v.n.Add(&v.n, new(big.Int).SetUint64(halves.Number("lower")))
	default:
		v.n.SetString(fmt.Sprint(n["value"]), 10)
	}
	return expr{kind: k, isConstant: true, eval: func() *value { return k.checked(v) }}.folded()
}
