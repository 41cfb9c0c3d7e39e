package rewrite

import (
	"math"
	"math/big"
	"regexp"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/query/exact"
)

// nativeDigits is the most digits of a literal that DuckDB always holds exactly, and not as a BIGNUM.
const nativeDigits = 38

var (
	// numberText bounds the exponent and the length, so that parsing one stays cheap.
	numberText = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?$`)
	// hexText matches a whole address, hash or selector.
	hexText = regexp.MustCompile(`^0[xX][0-9a-fA-F]{8,}$`)
)

// parseNumber returns the value of a decimal number, or nil.
func parseNumber(text string) *big.Rat {
	if len(text) > exact.MaxBits/3 || !numberText.MatchString(text) {
		return nil
	}
	number, _ := new(big.Rat).SetString(text)
	return number
}

func (r *rewriter) literal(n node) value {
	literal := n.Child("literal")
	switch literal.Text("kind") {
	case "STRING":
		return r.stringLiteral(n, literal.Text("text"))
	case "INTEGER", "NUMERIC":
		return r.numberLiteral(n, literal.Text("text"))
	case "NULL_LITERAL":
		null := ofType(nullType)
		null.isClosed = true
		null.isNull = true
		return null
	}
	return r.closed(n)
}

// closed returns the value of an expression that refers to no column.
func (r *rewriter) closed(n node) value {
	itself := &operand{node: n, value: value{isClosed: true}}
	return r.later(newProbe([]*operand{itself}, func(nodes []node) node { return nodes[0] }))
}

// stringLiteral puts an address or a hash in lower case, as the tables have them, so that it
// matches by whatever way it reaches a column.
func (r *rewriter) stringLiteral(n node, text string) value {
	v := ofType(textType)
	v.isClosed = true
	v.isLiteral = true
	v.spelling = text
	v.constant = parseNumber(text)

	if hexText.MatchString(text) {
		v.meaning = Hex
		r.respell(n, strings.ToLower(text))
	}
	return v
}

// respell gives a string literal another text.
func (r *rewriter) respell(n node, text string) {
	if n.Child("literal").Text("text") != text {
		r.replace(n, stringNode(text))
	}
}

// parameter puts a parameter's value in its place. The value is a node of the tree, so it can never be read as SQL.
func (r *rewriter) parameter(n node) value {
	name := strings.ToLower(n.Text("identifier"))
	text, isGiven := r.options.Parameters[name]
	if !isGiven {
		r.refuse(n, "the parameter $%s has no value", name)
	}
	delete(r.unused, name)

	r.replace(n, stringNode(text))
	v := r.stringLiteral(n, text)
	v.isParameter = true
	return v
}

// parameterToNumber makes a number of a parameter that spells one.
func (r *rewriter) parameterToNumber(o *operand) {
	if o.isParameter && o.constant != nil {
		// The spelling has matched numberText.
		r.replace(o.node, literalNode("NUMERIC", o.spelling))
		o.value = r.numberLiteral(o.node, o.spelling)
	}
}

func (r *rewriter) numberLiteral(n node, text string) value {
	text = strings.ReplaceAll(text, "_", "")
	digits := strings.TrimLeft(text, "+-")

	v := r.closed(n)
	v.constant = parseNumber(text)
	v.isFloat = strings.ContainsAny(text, "eE") || len(digits) > nativeDigits
	o := &operand{node: n, value: v}

	isLongInteger := len(digits) > nativeDigits && !strings.ContainsAny(digits, ".eE")
	if isLongInteger && v.constant == nil {
		r.refuse(n, "%v", exact.ErrTooLarge)
	}
	if isLongInteger && v.isWhole() || v.losesDigits() {
		r.toBig(o)
	}
	return o.value
}

// losesDigits reports whether the value is a whole constant that floating point would change, such as 2**256-1.
func (v value) losesDigits() bool {
	if !v.isWhole() || !v.isFloat {
		return false
	}
	nearest, _ := v.constant.Float64()
	return math.IsInf(nearest, 0) || exact.FloatValue(nearest).Cmp(v.constant) != 0
}

// fold returns the exact result of an operator on constants, or nil if there is none that is worth knowing.
func fold(operator string, args []*operand) *big.Rat {
	isNumber := func(v value) bool { return v.constant != nil && !v.isLiteral }
	if !allOperands(args, isNumber) {
		return nil
	}

	x := args[0].constant
	if len(args) == 1 {
		return foldUnary(operator, x)
	}
	result := foldBinary(operator, x, args[1].constant)
	if result == nil || max(result.Num().BitLen(), result.Denom().BitLen()) > exact.MaxBits {
		return nil
	}
	return result
}

func foldUnary(operator string, x *big.Rat) *big.Rat {
	switch operator {
	case "+":
		return x
	case "-":
		return new(big.Rat).Neg(x)
	case "abs":
		return new(big.Rat).Abs(x)
	}
	return nil
}

func foldBinary(operator string, x, y *big.Rat) *big.Rat {
	switch operator {
	case "+":
		return new(big.Rat).Add(x, y)
	case "-":
		return new(big.Rat).Sub(x, y)
	case "*":
		return new(big.Rat).Mul(x, y)
	case "/":
		if y.Sign() == 0 {
			return nil
		}
		return new(big.Rat).Quo(x, y)
	case "**":
		return power(x, y)
	}

	var result big.Int
	operate := exact.Operators[exactOperators[operator]]
	if operate == nil || !x.IsInt() || !y.IsInt() || operate(&result, x.Num(), y.Num()) != nil {
		return nil
	}
	return new(big.Rat).SetInt(&result)
}

// power returns an integer to the power of a natural number, or nil if they are not those or it would be too large.
func power(base, exponent *big.Rat) *big.Rat {
	if !base.IsInt() || !exponent.IsInt() || !exponent.Num().IsUint64() {
		return nil
	}
	times := exponent.Num().Uint64()
	if times > exact.MaxBits || uint64(base.Num().BitLen())*times > 2*exact.MaxBits {
		return nil
	}
	return new(big.Rat).SetInt(new(big.Int).Exp(base.Num(), exponent.Num(), nil))
}
