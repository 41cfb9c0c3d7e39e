package rewrite

import (
	"slices"

	"github.com/mynah-indexer/mynah/indexer/query/exact"
)

// operatorNames gives the one name by which this file knows each spelling of an operator.
var operatorNames = map[string]string{
	"+": "+", "add": "+",
	"-": "-", "subtract": "-",
	"*": "*", "multiply": "*",
	"/":  "/",
	"//": "//", "divide": "//",
	"%": "%", "mod": "%",
	"**": "**", "^": "**", "pow": "**", "power": "**",
	"abs": "abs", "@": "abs",
	"<<": "<<", ">>": ">>", "&": "&", "|": "|", "xor": "xor",
}

// exactOperators names the function that stands in for each operator that DuckDB lacks for a BIGNUM.
var exactOperators = map[string]string{
	"*": exact.Multiply, "//": exact.Divide, "%": exact.Remainder,
	"<<": exact.ShiftLeft, ">>": exact.ShiftRight, "&": exact.And, "|": exact.Or, "xor": exact.Xor,
}

// arithmetic rewrites a call of an operator with one or two operands.
func (r *rewriter) arithmetic(c *call, operator string) value {
	for _, arg := range c.args {
		r.parameterToNumber(arg)
	}

	constant := fold(operator, c.args)
	if constant == nil {
		return r.operate(c, operator)
	}

	result := &operand{node: c.node}
	result.constant = constant
	result.isFloat = operator == "/" || operator == "**" || anyOperand(c.args, func(v value) bool { return v.isFloat })

	// Where DuckDB's integers or floats could not hold the result, the exact constant takes the place of the call.
	isExact := operator != "/" && anyOperand(c.args, means(Big))
	isLarge := !result.isFloat && constant.Num().BitLen() > 31
	switch {
	case result.isWhole() && (isExact || result.losesDigits()):
		r.toBig(result)
		return result.value
	case result.isWhole() && isLarge && allOperands(c.args, value.isWhole) && allOperands(c.args, value.hasIntegerType):
		r.toIntegerLiteral(result)
		return result.value
	}

	computed := r.operate(c, operator)
	computed.constant = constant
	computed.isFloat = result.isFloat
	return computed
}

func (v value) hasIntegerType() bool { return integerTypes.MatchString(v.sqlType()) }

func (r *rewriter) operate(c *call, operator string) value {
	hasWide := anyOperand(c.args, value.isWide)
	givesFloat := operator == "/" || operator == "**"

	switch {
	case anyOperand(c.args, value.ordersByKey):
		r.refuseTextArithmetic(c)
	case !givesFloat && (hasWide || needsPromotion(c.args, operator)) && allOperands(c.args, value.isInteger):
		return r.operateExactly(c, operator)
	case hasWide && (givesFloat || anyOperand(c.args, value.hasFraction)):
		for _, arg := range c.args {
			r.toDouble(arg)
		}
	}

	// Moving a time by some seconds leaves it a time.
	first := c.args[0].meaning
	last := c.args[len(c.args)-1].meaning
	result := r.anyCall(c)
	isMoved := len(c.args) == 2 && first == Seconds && last != Seconds && (operator == "+" || operator == "-")
	if isMoved && result.meaning == Ordinary && result.hasIntegerType() {
		result.meaning = Seconds
	}
	return result
}

func (r *rewriter) refuseTextArithmetic(c *call) {
	r.refuse(c.node, "%s is given a decimal column or a part of JSON, which is text; cast it to the type of number that you want, such as DECIMAL(38,18) or DOUBLE", c.name)
}

// needsPromotion reports whether an operation on a _dec column would become floating point or is likely to overflow.
func needsPromotion(args []*operand, operator string) bool {
	if len(args) != 2 || !anyOperand(args, means(Narrow)) {
		return false
	}

	// DuckDB has no integer type that holds both a UHUGEINT and a signed number.
	bringsFloat := func(v value) bool { return v.isFloat || v.sqlType() == "UHUGEINT" }
	lacksDecimals := !slices.Contains([]string{"+", "-", "*", "%"}, operator)
	return lacksDecimals || anyOperand(args, bringsFloat) || operator == "*" && allOperands(args, means(Narrow))
}

// operateExactly rewrites an operation on integers so that it gives a BIGNUM.
func (r *rewriter) operateExactly(c *call, operator string) value {
	x := c.args[0]
	switch {
	case operator == "abs":
		r.toDigits(x)
		r.replace(c.node, castNode(callNode("ltrim", x.node, stringNode("-")), bignumType))
	case len(c.args) == 1:
		// DuckDB's own negation of a BIGNUM prints rightly, but compares and groups wrongly.
		r.toBig(x)
		r.replace(c.node, operatorNode(operator, callNode(constantMacro, stringNode("0")), x.node))
	case exactOperators[operator] == "":
		r.toBig(x)
		r.toBig(c.args[1])
	default:
		r.toDigits(x)
		r.toDigits(c.args[1])
		r.replace(c.node, castNode(callNode(exactOperators[operator], x.node, c.args[1].node), bignumType))
	}
	return typed(Big, bignumType)
}
