package entity

import (
	"bytes"
	"math/big"

	"github.com/mynah-indexer/mynah/indexer/query/duck"
	"github.com/mynah-indexer/mynah/indexer/query/exact"
)

func infallible(operate func(z, x, y *big.Int) *big.Int) exact.Operator {
	return func(z, x, y *big.Int) error {
		operate(z, x, y)
		return nil
	}
}

// These are DuckDB's own operators on numbers. The size of their type bounds their results.
var (
	unaryOperators  = map[string]func(z, x *big.Int) *big.Int{"-": (*big.Int).Neg, "+": (*big.Int).Set, "abs": (*big.Int).Abs}
	binaryOperators = map[string]exact.Operator{
		"+":  infallible((*big.Int).Add),
		"-":  infallible((*big.Int).Sub),
		"*":  infallible((*big.Int).Mul),
		"//": exact.Operators[exact.Divide],
		"%":  exact.Operators[exact.Remainder],
	}
)

// function compiles a call, or refuses it.
func (in columns) function(name string, k kind, nodes []duck.Node) expr {
	if e, isTimeFunction := in.timeFunction(name, k, nodes); isTimeFunction {
		return e
	}

	args := in.compileAll(nodes)
	switch {
	case name == duck.Opaque:
		return args[0]
	case name == "greatest":
		return extremeOf(k, args, 1)
	case name == "least":
		return extremeOf(k, args, -1)
	case k.isText():
		return textFunction(name, args)
	case !k.isNumber() || !args[0].kind.isNumber():
	case len(args) == 1 && unaryOperators[name] != nil:
		operate := unaryOperators[name]
		return unary(k, args[0], func(result, x *value) { operate(&result.n, &x.n) })
	case len(args) == 2 && binaryOperators[name] != nil:
		operate := binaryOperators[name]
		return binaryOf(k, args[0], args[1], func(result, x, y *value) { faultOn(operate(&result.n, &x.n, &y.n)) })
	}
	panic(refusal("the function " + name))
}

func faultOn(err error) {
	if err != nil {
		faultf("%v", err)
	}
}

// unary is an expression that is NULL if its argument is.
func unary(k kind, arg expr, compute func(result, x *value)) expr {
	result := new(value)
	return expr{kind: k, eval: func() *value {
		x := arg.eval()
		if x.null {
			return null
		}
		compute(result, x)
		return k.checked(result)
	}}
}

// binaryOf is an expression that is NULL if either of its arguments is.
func binaryOf(k kind, a, b expr, compute func(result, x, y *value)) expr {
	result := new(value)
	return expr{kind: k, eval: func() *value {
		x := a.eval()
		y := b.eval()
		if x.null || y.null {
			return null
		}
		compute(result, x, y)
		return k.checked(result)
	}}
}

// textFunction compiles a function that gives text. The rewriter has added most of those that it knows.
func textFunction(name string, args []expr) expr {
	switch {
	case exact.Operators[name] != nil:
		return exactOperator(exact.Operators[name], args[0], args[1])

	case name == exact.NumberKeyName:
		return unary(textKind, args[0].exact(), func(result, x *value) {
			result.text = append(result.text[:0], exact.NumberKey(string(x.text))...)
		})

	case name == "lower":
		return unary(textKind, args[0], func(result, x *value) { result.text = bytes.ToLower(x.text) })

	case name == "ltrim" && len(args) == 2:
		return binaryOf(textKind, args[0], args[1], func(result, x, y *value) { result.text = bytes.TrimLeft(x.text, string(y.text)) })

	case name == "||" && len(args) == 2:
		return binaryOf(textKind, args[0], args[1], func(result, x, y *value) {
			result.text = append(result.text[:0], x.text...)
			result.text = append(result.text, y.text...)
		})
	}
	panic(refusal("the function " + name))
}

func exactOperator(operate exact.Operator, a, b expr) expr {
	var left, right big.Int
	return binaryOf(textKind, a, b, func(result, x, y *value) {
		if !exact.ParseInteger(&left, x.text) || !exact.ParseInteger(&right, y.text) {
			faultf("%.100q or %.100q is not an integer", x.text, y.text)
		}
		faultOn(operate(&result.n, &left, &right))
		result.text = result.n.Append(result.text[:0], 10)
	})
}

// extremeOf is greatest if the sign is 1, and least if it is -1. Both pass over NULLs.
func extremeOf(k kind, args []expr, sign int) expr {
	for _, arg := range args {
		arg.ordered()
	}

	return expr{kind: k, eval: func() *value {
		best := null
		for _, arg := range args {
			v := arg.eval()
			if !v.null && (best.null || sign*k.compare(v, best) > 0) {
				best = v
			}
		}
		return best
	}}
}
