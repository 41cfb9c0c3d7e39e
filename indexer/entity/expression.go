package entity

import (
	"bytes"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/query/duck"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// expr computes a value from the row that is passing through. The value lasts until its next use.
type expr struct {
	kind
	// holdsNumber, if set, is the kind of number that a text stands for.
	holdsNumber rows.Type
	eval        func() *value
}

// columns compiles a reference to a relation's column.
type columns func(i int) expr

// exact refuses what cannot be computed with.
func (e expr) exact() expr {
	if e.id == "DOUBLE" {
		refuse("computing with an average, which is floating point,")
	}
	return e
}

func (e expr) ordered() expr {
	if e.holdsNumber != "" {
		refuse("ordering a number that is stored as text (use c_big, or a cast to DECIMAL)")
	}
	return e.exact()
}

func (in columns) all(nodes []duck.Node) (compiled []expr) {
	for _, n := range nodes {
		compiled = append(compiled, in.compile(n))
	}
	return compiled
}

var comparisons = map[string][]int{
	"COMPARE_EQUAL": {0}, "COMPARE_NOTEQUAL": {-1, 1}, "COMPARE_LESSTHAN": {-1}, "COMPARE_GREATERTHAN": {1},
	"COMPARE_LESSTHANOREQUALTO": {-1, 0}, "COMPARE_GREATERTHANOREQUALTO": {0, 1}, "COMPARE_NOT_DISTINCT_FROM": {0}, "COMPARE_DISTINCT_FROM": {-1, 1},
}

func (in columns) compile(n duck.Node) expr {
	operation, args := n.Text("type"), n.List("children")
	switch operation {
	case "BOUND_REF":
		return in(int(n.Number("index")))
	case "VALUE_CONSTANT":
		return constant(n.Child("value"))
	}
	k := boolean // a conjunction states no type
	if n["return_type"] != nil {
		k = kindOf(n.Child("return_type"))
	}
	switch {
	case k.id == "DOUBLE":
		refuse("arithmetic in floating point, as `/` is, and `*` is on c_big (use c_dec, or `//` on integers),")
	case operation == "OPERATOR_CAST":
		return cast(in.compile(args[0]).exact(), k, n.Child("function_data")["try_cast"] == true)
	case operation == "OPERATOR_COALESCE" && args[len(args)-1].Name() == "current_query":
		return in.compile(args[0]) // this is how a long literal is spelled
	case operation == "CASE_EXPR":
		return in.choice(n, k)
	case operation == "BOUND_FUNCTION":
		return function(n.Name(), k, in.all(args))
	case comparisons[operation] != nil:
		return comparison(operation, in.compile(args[0]), in.compile(args[1]))
	}
	return logic(operation, k, in.all(args))
}

func logic(operation string, k kind, args []expr) expr {
	switch operation {
	case "CONJUNCTION_AND", "CONJUNCTION_OR":
		return junction(operation == "CONJUNCTION_OR", args)
	case "OPERATOR_NOT":
		return comparison("COMPARE_EQUAL", args[0], expr{kind: k, eval: func() *value { return no }})
	case "OPERATOR_IS_NULL", "OPERATOR_IS_NOT_NULL":
		want := operation == "OPERATOR_IS_NULL"
		return expr{kind: k, eval: func() *value { return truth(args[0].eval().null == want) }}
	case "COMPARE_IN", "COMPARE_NOT_IN":
		each := "COMPARE_EQUAL"
		if operation == "COMPARE_NOT_IN" {
			each = "COMPARE_NOTEQUAL"
		}
		var tests []expr
		for _, item := range args[1:] {
			tests = append(tests, comparison(each, args[0], item))
		}
		return junction(operation == "COMPARE_IN", tests)
	case "COMPARE_BETWEEN":
		return junction(false, []expr{comparison("COMPARE_GREATERTHANOREQUALTO", args[0], args[1]), comparison("COMPARE_LESSTHANOREQUALTO", args[0], args[2])})
	case "OPERATOR_COALESCE":
		return oneOf(k, args, func() (v *value) {
			for _, arg := range args {
				if v = arg.eval(); !v.null {
					break
				}
			}
			return v
		})
	}
	refuse("%s", strings.ToLower(strings.ReplaceAll(operation, "_", " ")))
	return expr{}
}

// oneOf is an expression whose value is always that of one of some others.
func oneOf(k kind, choices []expr, eval func() *value) expr {
	e := expr{kind: k, eval: eval}
	for _, choice := range choices {
		if e.holdsNumber != rows.Decimal && choice.holdsNumber != "" {
			e.holdsNumber = choice.holdsNumber
		}
	}
	return e
}

var boolean = kind{id: "BOOLEAN"}

// junction is an OR, which one true decides, or an AND, which one false does.
func junction(decisive bool, args []expr) expr {
	return expr{kind: boolean, eval: func() *value {
		result := truth(!decisive)
		for _, arg := range args {
			if v := arg.eval(); v.null {
				result = null
			} else if v.isTrue() == decisive {
				return v
			}
		}
		return result
	}}
}

func comparison(operation string, a, b expr) expr {
	admitted, nullIsValue := comparisons[operation], strings.Contains(operation, "DISTINCT")
	if a.exact(); slices.Contains(admitted, -1) != slices.Contains(admitted, 1) {
		a, b = a.ordered(), b.ordered()
	}
	return expr{kind: boolean, eval: func() *value {
		switch x, y := a.eval(), b.eval(); {
		case !x.null && !y.null:
			return truth(slices.Contains(admitted, a.compare(x, y)))
		case nullIsValue:
			return truth((x.null == y.null) == (admitted[0] == 0))
		}
		return null
	}}
}

func (in columns) choice(n duck.Node, k kind) expr {
	var tests, results []expr
	for _, check := range n.List("case_checks") {
		tests, results = append(tests, in.compile(check.Child("when_expr"))), append(results, in.compile(check.Child("then_expr")))
	}
	results = append(results, in.compile(n.Child("else_expr")))
	return oneOf(k, results, func() *value {
		for i, test := range tests {
			if test.eval().isTrue() {
				return results[i].eval()
			}
		}
		return results[len(tests)].eval()
	})
}

func constant(n duck.Node) expr {
	k, v := kindOf(n.Child("type")), &value{null: n["is_null"] == true}
	switch halves := n.Child("value"); {
	case v.null:
	case k.id == "DOUBLE":
		refuse("a floating-point constant such as 1e18")
	case k.isText():
		v.text = []byte(n.Text("value"))
	case k.id == "BOOLEAN":
		v = truth(n["value"] == true)
	case halves != nil:
		v.n.SetString(fmt.Sprint(halves["upper"]), 10)
		v.n.Add(v.n.Lsh(&v.n, 64), new(big.Int).SetUint64(halves.Number("lower")))
	default:
		v.n.SetString(fmt.Sprint(n["value"]), 10)
	}
	return expr{kind: k, eval: func() *value { return v }}
}

func dividing(divide func(z, x, y *big.Int) *big.Int) func(z, x, y *big.Int) *big.Int {
	return func(z, x, y *big.Int) *big.Int {
		if y.Sign() == 0 {
			panic(fault("division by zero"))
		}
		return divide(z, x, y)
	}
}

var (
	unary      = map[string]func(z, x *big.Int) *big.Int{"-": (*big.Int).Neg, "+": (*big.Int).Set, "abs": (*big.Int).Abs}
	arithmetic = map[string]func(z, x, y *big.Int) *big.Int{
		"+": (*big.Int).Add, "-": (*big.Int).Sub, "*": (*big.Int).Mul, "//": dividing((*big.Int).Quo), "%": dividing((*big.Int).Rem),
	}
)

func function(name string, k kind, args []expr) expr {
	var compute func(result *value, x, y *value)
	switch one, two := unary[name], arithmetic[name]; {
	case len(args) == 1 && one != nil && k.isNumber():
		compute = func(result, x, _ *value) { one(&result.n, &x.n) }
	case len(args) == 2 && two != nil && k.isNumber():
		compute = func(result, x, y *value) { two(&result.n, &x.n, &y.n) }
	case len(args) == 2 && name == "||" && k.isText():
		compute = func(result, x, y *value) { result.text = append(append(result.text[:0], x.text...), y.text...) }
	default:
		refuse("the function %s", name)
	}
	result := new(value)
	return expr{kind: k, eval: func() *value {
		x, y := args[0].eval(), no
		if len(args) == 2 {
			y = args[1].eval()
		}
		if x.null || y.null {
			return null
		}
		compute(result, x, y)
		return k.checked(result)
	}}
}

// rounded sets z to x/y, with halves rounded away from zero. y is positive.
func rounded(z, x, y *big.Int) {
	var rest big.Int
	if z.QuoRem(x, y, &rest); rest.Lsh(&rest, 1).CmpAbs(y) >= 0 {
		z.Add(z, big.NewInt(int64(rest.Sign())))
	}
}

// conversion returns how a cast's value is made, which may fail.
func conversion(from expr, to kind) func(result, v *value) bool {
	switch up, down := power(10, max(0, to.scale-from.scale)), power(10, max(0, from.scale-to.scale)); {
	case to.isText():
		return func(result, v *value) bool { result.text = from.format(result.text[:0], v); return true }
	case from.id == "BIGNUM":
		refuse("a cast of a BIGNUM to %s, which DuckDB gets wrong (go by way of VARCHAR),", to.id)
	case from.isText() && to.id == "BOOLEAN", to.id == "BIGNUM" && (from.scale > 0 || from.holdsNumber == rows.Decimal):
		refuse("this cast of a %s to %s", from.id, to.id)
	case to.id == "BOOLEAN":
		return func(result, v *value) bool { result.n.SetInt64(int64(v.n.Sign() * v.n.Sign())); return true }
	case !from.isText():
		return func(result, v *value) bool {
			if result.n.Mul(&v.n, up); from.scale > to.scale {
				rounded(&result.n, &result.n, down)
			}
			return true
		}
	}
	scale := power(10, to.scale)
	return func(result, v *value) bool {
		if len(v.text) > 1000 {
			return false
		} else if parseInteger(&result.n, v.text) {
			result.n.Mul(&result.n, scale)
			return true
		} else if e := bytes.IndexAny(v.text, "eE"); to.id == "BIGNUM" || e >= 0 && len(v.text)-e > len("e-000") || len(bytes.Trim(v.text, "0123456789+-.eE")) > 0 {
			return false
		}
		fraction, ok := new(big.Rat).SetString(string(v.text))
		if ok {
			rounded(&result.n, result.n.Mul(fraction.Num(), scale), fraction.Denom())
		}
		return ok
	}
}

func cast(from expr, to kind, try bool) expr {
	if from.id == "NULL" || from.id == to.id && from.width == to.width && from.scale == to.scale {
		from.kind = to
		return from
	}
	// DuckDB reads more spellings of numbers than any column of numbers has; a failure here must not pass for one of its NULLs.
	if try && from.isText() && from.holdsNumber == "" {
		refuse("TRY_CAST of text that is not a column of numbers")
	}
	convert, result := conversion(from, to), new(value)
	return expr{kind: to, eval: func() *value {
		v := from.eval()
		if v.null {
			return null
		}
		switch ok := convert(result, v); {
		case try && (!ok || !to.holds(&result.n)):
			return null
		case !ok:
			panic(fault(fmt.Sprintf("%.100q cannot be read as a %s", v.text, to.id)))
		}
		return to.checked(result)
	}}
}
