package query

import (
	"regexp"
	"slices"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/query/duck"
)

// This file is the safety net under package rewrite. It reads a bound plan, in which
// DuckDB has settled every type and added its own casts, and refuses whatever could
// still give a wrong number in silence. It should find something only where the
// rewriter could not resolve a name.

var (
	// orderingFunctions compare their arguments, and rankingFunctions only the second.
	orderingFunctions = regexp.MustCompile(`^(<|<=|>|>=|min|max|least|greatest|median|(approx_|reservoir_)?quantile.*|(list|array)_(sort|reverse_sort|grade_up|min|max|median)|create_sort_key)$`)
	rankingFunctions  = regexp.MustCompile(`^(arg_?m(in|ax).*|m(in|ax)_by)$`)
	orderingKinds     = regexp.MustCompile(`^COMPARE_(LESSTHAN|GREATERTHAN|(NOT_)?BETWEEN)`)

	// exactFunctions are expected to give an integer for integers, or to compare them.
	exactFunctions = regexp.MustCompile(`^([-+*%@]|//|abs|add|subtract|multiply|divide|mod|round.*|floor|ceil.*|trunc|even|sum|least|greatest|lag|lead|(list|array)_.*|contains)$`)
)

// checkNumbers returns a mistake if a bound plan could give a wrong number.
func checkNumbers(bound node) error {
	var problem string
	duck.Walk(bound, func(n node) bool {
		problem = numberProblem(n)
		return problem == ""
	})

	if problem == "" {
		return nil
	}
	return mistakef(noPosition, "%s", problem)
}

func numberProblem(n node) string {
	from := castOf(n)
	switch {
	case slices.ContainsFunc(ordered(n), isNumericText):
		return "it would order numbers that are stored as text, where '9' comes after '10'. Cast an integer to BIGNUM there, and a decimal to DECIMAL or DOUBLE"
	case holds(from, "BIGNUM") && !holds(n, "BIGNUM") && !holds(n, "VARCHAR") && !holdsFloat(n):
		return "DuckDB would cast a BIGNUM to " + typeOf(n) + ", which it does wrongly. Make the other value a BIGNUM too, or go by way of text, as in x::VARCHAR::" + typeOf(n)
	case n.Name() == "-" && len(n.List("children")) == 1 && typeOf(n) == "BIGNUM":
		return "DuckDB negates a BIGNUM wrongly. Write 0 - x"
	case !computesInFloats(n) && slices.ContainsFunc(operandsOf(n), roundsWideInteger):
		return "it would turn a wide integer into floating point, and lose digits. Cast it to BIGNUM there to keep them, or to DOUBLE if a float will do"
	}
	return ""
}

// typeNode returns an expression's type. A constant keeps it with its value.
func typeNode(expression node) node {
	if t := expression.Child("return_type"); t != nil {
		return t
	}
	return expression.Child("value").Child("type")
}

func typeOf(expression node) string { return typeNode(expression).Text("id") }

// holds reports whether an expression is of a type, or is a list or struct with that type in it.
func holds(expression node, id string) bool {
	return duck.Contains(typeNode(expression), func(t node) bool { return t.Text("id") == id })
}

func holdsFloat(expression node) bool {
	return holds(expression, "DOUBLE") || holds(expression, "FLOAT")
}

// isNumericText reports whether a value is, or holds, text that stands for a number.
func isNumericText(expression node) bool {
	return duck.Contains(typeNode(expression), func(t node) bool { return t.Text("collation") == numericMark })
}

func isWideDecimal(expression node) bool {
	info := typeNode(expression).Child("type_info")
	return typeOf(expression) == "DECIMAL" && info.Number("scale") == 0 && info.Number("width") == 38
}

// castOf returns what an expression casts, or nil if it is no cast.
func castOf(expression node) node {
	args := expression.List("children")
	if expression.Text("type") != "OPERATOR_CAST" || len(args) == 0 {
		return nil
	}
	return args[0]
}

// roundsWideInteger reports whether an expression is a cast of a wide integer to floating point. The casts
// that a statement asks for go by way of a macro, so any that is seen here is one that DuckDB has added.
func roundsWideInteger(expression node) bool {
	from := castOf(expression)
	lostBignum := holds(from, "BIGNUM") && !holds(expression, "BIGNUM")
	lostText := isNumericText(from) && !isNumericText(expression)
	return (lostBignum || lostText) && holdsFloat(expression)
}

// computesInFloats reports whether a node is a function, such as sqrt or avg, that makes a float of any integer.
func computesInFloats(n node) bool {
	isCall := slices.Contains([]string{"BOUND_FUNCTION", "BOUND_AGGREGATE", "WINDOW_AGGREGATE"}, n.Text("type"))
	return isCall && !exactFunctions.MatchString(n.Name())
}

// operandsOf returns the expressions directly below a part of a plan.
func operandsOf(n node) []node {
	var operands []node
	for key := range n {
		for _, child := range append(n.List(key), n.Child(key)) {
			if child["expression_class"] != nil {
				operands = append(operands, child)
			}
		}
	}
	return operands
}

// ordered returns the expressions that a part of a plan puts in order.
func ordered(n node) []node {
	var compared []node
	for _, order := range slices.Concat(n.List("orders"), n.List("arg_orders")) {
		compared = append(compared, order.Child("expression"))
	}

	args := n.List("children")
	ordersInside := func(inner node) bool { return orderingFunctions.MatchString(inner.Name()) }
	switch {
	case orderingKinds.MatchString(n.Text("comparison")):
		compared = append(compared, n.Child("left"), n.Child("right"))
	case n["expression_class"] == nil:
	case orderingKinds.MatchString(n.Text("type")) || orderingFunctions.MatchString(n.Name()):
		compared = append(compared, args...)
	case rankingFunctions.MatchString(n.Name()) && len(args) > 1:
		compared = append(compared, args[1])
	case strings.Contains(n.Name(), "aggr") && duck.Contains(n["function_data"], ordersInside):
		// This is list_max or one of its kin.
		compared = append(compared, args...)
	}
	return compared
}

// computesWithDecimals reports whether a plan does more with a _dec column than show it or test it for NULL.
func computesWithDecimals(bound node) bool {
	return duck.Contains(bound, func(n node) bool {
		used := slices.Concat(ordered(n), n.List("groups"), n.List("partitions"), []node{n.Child("left"), n.Child("right")})
		if n["expression_class"] != nil && !strings.HasPrefix(n.Text("type"), "OPERATOR_IS_") {
			used = append(used, n.List("children")...)
		}
		return slices.ContainsFunc(used, isWideDecimal)
	})
}
