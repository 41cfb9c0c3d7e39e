package query

import (
	"fmt"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/query/duck"
)

// typeNode returns an expression's type. A constant keeps it with its value.
func typeNode(expression node) node {
	if t := expression.Child("return_type"); t != nil {
		return t
	}
	return expression.Child("value").Child("type")
}

func typeOf(expression node) string { return typeNode(expression).Text("id") }

// isNumericText reports whether a value is, or holds, text that stands for a number.
func isNumericText(expression node) bool {
	return duck.Contains(expression["return_type"], func(t node) bool { return t.Text("collation") == numericMark })
}

// orderingFunctions compare their arguments; orderingByLast compare only the second.
var (
	orderingFunctions = regexp.MustCompile(`^(<|<=|>|>=|min|max|least|greatest|median|(approx_|reservoir_)?quantile.*|(list|array)_(sort|reverse_sort|grade_up|min|max|median)|create_sort_key)$`)
	orderingByLast    = regexp.MustCompile(`^(arg_?m(in|ax).*|m(in|ax)_by)$`)
	orderingKinds     = regexp.MustCompile(`^COMPARE_(LESSTHAN|GREATERTHAN|(NOT_)?BETWEEN)`)
)

// ordered returns the expressions that a part of a plan puts in order.
func ordered(n node) (compared []node) {
	for _, order := range slices.Concat(n.List("orders"), n.List("arg_orders")) {
		compared = append(compared, order.Child("expression"))
	}
	switch args := n.List("children"); {
	case orderingKinds.MatchString(n.Text("comparison")):
		compared = append(compared, n.Child("left"), n.Child("right"))
	case n["expression_class"] == nil:
	case orderingKinds.MatchString(n.Text("type")) || orderingFunctions.MatchString(n.Name()):
		compared = append(append(compared, args...), n.Child("left"), n.Child("right"), n.Child("input"))
	case orderingByLast.MatchString(n.Name()) && len(args) > 1:
		compared = append(compared, args[1])
	case strings.Contains(n.Name(), "aggr") && duck.Contains(n["function_data"], func(inner node) bool { return orderingFunctions.MatchString(inner.Name()) }):
		compared = append(compared, args...) // list_max and its kin
	}
	return compared
}

func isFloat(expression node) bool {
	return typeOf(expression) == "DOUBLE" || typeOf(expression) == "FLOAT"
}

func isWideDecimal(expression node) bool {
	info := typeNode(expression).Child("type_info")
	return typeOf(expression) == "DECIMAL" && info.Number("scale") == 0 && info.Number("width") > 18
}

// castOf returns what an expression casts, or nil if it is no cast.
func castOf(expression node) node {
	if args := expression.List("children"); expression.Text("type") == "OPERATOR_CAST" && len(args) > 0 {
		return args[0]
	}
	return nil
}

// place is where an expression stands in its text. A plan does not say which
// casts were written and which are DuckDB's own, but it keeps their places.
type place [2]uint64

func placeOf(n node) place {
	return place{n.Number("query_location"), n.Number("query_location_length")}
}

var floatName = regexp.MustCompile(`(?i)\b(double|float[48]?|real)\b`)

// floatCasts returns the places at which a syntax tree asks for floating point.
func floatCasts(tree node) (places []place) {
	duck.Walk(tree, func(n node) bool {
		if n.Text("class") == "CAST" && floatName.MatchString(n.Child("type_expr").Text("type_name")) {
			places = append(places, placeOf(n))
		}
		return true
	})
	return places
}

// numberCheck looks for the ways in which a bound plan could give a wrong number in silence.
type numberCheck struct {
	askedFloat []place
	// hugeIsWide says that a HUGEINT may be more than a sum of ordinary integers.
	hugeIsWide bool
	// excused holds the roundings that stand beside a real float.
	excused map[uintptr]bool
	// usesDecimals says that a {c}_dec is computed with, not just shown.
	usesDecimals bool
}

func checkNumbers(bound node, askedFloat []place) (strict bool, err error) {
	c := numberCheck{askedFloat: askedFloat, excused: map[uintptr]bool{}}
	c.hugeIsWide = duck.Contains(bound, func(n node) bool {
		from := castOf(n)
		return n.Child("value").Child("type").Text("id") == "HUGEINT" || typeOf(n) == "HUGEINT" && (typeOf(from) == "VARCHAR" || isWideDecimal(from))
	})
	duck.Walk(bound, func(n node) bool {
		err = c.check(n)
		return err == nil
	})
	return c.usesDecimals, err
}

func identity(n node) uintptr { return reflect.ValueOf(n).Pointer() }

func (c *numberCheck) isWide(expression node) bool {
	t := typeOf(expression)
	return t == "BIGNUM" || t == "UHUGEINT" || t == "HUGEINT" && c.hugeIsWide || isWideDecimal(expression) || t == "VARCHAR" && isNumericText(expression)
}

// rounded returns what DuckDB has turned into a float unasked, or nil.
func (c *numberCheck) rounded(expression node) node {
	if !isFloat(expression) || slices.Contains(c.askedFloat, placeOf(expression)) {
		return nil
	}
	return castOf(expression)
}

// meantAsFloat reports whether an operand is a float by the author's wish.
// 10**18 is a float only by accident, which is harmless in a divisor alone.
func (c *numberCheck) meantAsFloat(operand node, isDivisor bool) bool {
	if from := c.rounded(operand); from != nil {
		return isFloat(from) || typeOf(from) == "DECIMAL" && typeNode(from).Child("type_info").Number("scale") > 0
	}
	if slices.Contains([]string{"**", "^", "pow", "power"}, operand.Name()) && !isDivisor {
		return slices.ContainsFunc(operand.List("children"), func(arg node) bool { return c.meantAsFloat(arg, false) })
	}
	return isFloat(operand)
}

func (c *numberCheck) check(n node) error {
	compared := ordered(n)
	if slices.ContainsFunc(compared, isNumericText) {
		return refuse("it would order or compare numbers that are stored as text, where '9' comes after '10'; for a wide integer c use c_big (value_big for value), and cast a decimal")
	}
	operands := slices.Concat(compared, []node{n.Child("left"), n.Child("right")})
	if n["expression_class"] != nil && !strings.HasPrefix(n.Text("type"), "OPERATOR_IS_") {
		operands = append(operands, n.List("children")...)
	}
	if c.usesDecimals = c.usesDecimals || slices.ContainsFunc(slices.Concat(operands, n.List("groups")), isWideDecimal); n["expression_class"] == nil {
		return nil
	}
	from, args := castOf(n), n.List("children")
	if typeOf(from) == "BIGNUM" && !isFloat(n) && typeOf(n) != "VARCHAR" {
		return refuse("DuckDB casts a BIGNUM to %s wrongly; go by way of text, as in x::VARCHAR::%[1]s", typeOf(n))
	}
	quiet := from == nil && isFloat(n) && n.Name() != "" && !orderingByLast.MatchString(n.Name()) && slices.ContainsFunc(args, c.isWide)
	if quiet || c.isWide(c.rounded(n)) && !c.excused[identity(n)] {
		return refuse("it would turn a wide integer into floating point, and lose digits. With c_big, + - sum min max and comparisons are exact; " +
			"with c_dec, * and %% are too. If a float will do, ask for one: cast to DOUBLE, or divide by 1e18")
	}
	for i, arg := range args {
		// DuckDB folds 10**18 in a sum before we see it, so there a whole constant proves no wish.
		whole, _ := strconv.ParseFloat(fmt.Sprint(arg.Child("value")["value"]), 64)
		if (n.Name() == "+" || n.Name() == "-") && whole != 0 && whole == math.Trunc(whole) {
			continue
		}
		if from == nil && c.meantAsFloat(arg, i == 1 && n.Name() == "/") {
			for _, other := range args {
				c.excused[identity(other)] = true
			}
		}
	}
	return nil
}
