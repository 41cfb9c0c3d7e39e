package rewrite

import (
	"fmt"

	"github.com/mynah-indexer/mynah/indexer/query/duck"
	"github.com/mynah-indexer/mynah/indexer/query/exact"
)

// Rewritten statements call three macros. They are plain casts when a statement runs. When it is
// only planned, they are spelled so that the plan's checker can tell them from DuckDB's own casts.
const (
	constantMacro = "exact_constant"
	textMacro     = "exact_as_text"
	doubleMacro   = "exact_as_double"
)

// Purpose says what a database does with rewritten statements.
type Purpose int

const (
	// ToRun is for the database that has the rows.
	ToRun Purpose = iota
	// ToCheck is for plans in which text that holds a number is marked with a collation.
	ToCheck
	// ToCompile is for the plans of entities.
	ToCompile
)

// Macros returns the statements that define the macros which rewritten statements call.
func Macros(purpose Purpose) string {
	constant := "operand::BIGNUM"
	text := "operand::VARCHAR"
	double := "operand::DOUBLE"

	if purpose != ToRun {
		// DuckDB cannot write a plan that holds a BIGNUM constant as JSON.
		constant = duck.Opaque + "(operand)::BIGNUM"
	}
	if purpose == ToCheck {
		// Going by way of a BLOB drops the collation.
		text = "decode(encode(operand::VARCHAR))"
		double = text + "::DOUBLE"
	}

	const define = "CREATE MACRO %s(operand) AS %s;"
	return fmt.Sprintf(define+define+define, constantMacro, constant, textMacro, text, doubleMacro, double)
}

// toBig makes an integer a BIGNUM. It leaves alone a value whose type is not known.
func (r *rewriter) toBig(o *operand) {
	constant := o.constant
	switch {
	case o.isWhole():
		r.replace(o.node, callNode(constantMacro, stringNode(constant.RatString())))
	case o.meaning == Big || o.sqlType() == unknownType || o.sqlType() == nullType:
		return
	case o.meaning == Wide || o.sqlType()[0] != 'D':
		r.wrapInCast(o.node, bignumType)
	default:
		// DuckDB has no cast from DECIMAL to BIGNUM.
		r.wrapInCast(o.node, textType)
		r.wrapInCast(o.node, bignumType)
	}

	o.value = typed(Big, bignumType)
	o.constant = constant
}

// promote makes a wide integer a BIGNUM if it is text, and leaves anything else as it is.
func (r *rewriter) promote(o *operand) {
	if o.meaning == Wide {
		r.toBig(o)
	}
}

// toDigits makes an integer the text that the exact operators take.
func (r *rewriter) toDigits(o *operand) {
	inner := o.node.Child("child")
	switch {
	case o.isWhole():
		r.replace(o.node, stringNode(o.constant.RatString()))
	case o.meaning == Wide:
	case o.meaning == Big && exact.Operators[functionName(inner)] != nil:
		// The result of one operator goes to the next without becoming a BIGNUM in between.
		r.replace(o.node, inner)
	default:
		r.wrapInCast(o.node, textType)
	}
	o.value = typed(Wide, textType)
}

// toDouble makes a wide integer floating point, and leaves anything else as it is.
func (r *rewriter) toDouble(o *operand) {
	if o.isWide() {
		r.wrapInCall(o.node, doubleMacro)
		o.value = ofType(doubleType)
	}
}

// toText makes a value text. In a list or struct, it makes each wide integer text.
func (r *rewriter) toText(o *operand) {
	if o.meaning == Big && !o.isWide() {
		r.castTo(o, TextType(o.sqlType()))
		return
	}
	r.wrapInCall(o.node, textMacro)
	o.value = ofType(textType)
}

// toKey makes any number a text that compares as the number does.
func (r *rewriter) toKey(o *operand) {
	places, isFinite := 0, false
	if o.constant != nil {
		places, isFinite = o.constant.FloatPrec()
	}

	switch {
	case isFinite:
		r.replace(o.node, stringNode(exact.NumberKey(o.constant.FloatString(places))))
	case o.sqlType() == doubleType || o.sqlType() == "FLOAT":
		r.wrapInCall(o.node, textMacro)
		r.wrapInCall(o.node, exact.FloatKeyName)
	default:
		r.wrapInCall(o.node, textMacro)
		r.wrapInCall(o.node, exact.NumberKeyName)
	}
	o.value = ofType(textType)
}

// toSortable makes a value into one that DuckDB puts in the right order.
func (r *rewriter) toSortable(o *operand) {
	if o.ordersByKey() {
		r.toKey(o)
	}
	r.promote(o)
}

// toTime makes a number of seconds a TIMESTAMP, which is in UTC.
func (r *rewriter) toTime(o *operand) {
	r.wrap(o.node, func(seconds node) node {
		return callNode("make_timestamp", operatorNode("*", castNode(seconds, bigintType), integerNode("1000000")))
	})
	o.value = ofType(timeType)
}

// toIntegerLiteral respells a whole constant such as 1e18 with its digits, so that DuckDB keeps it exact.
func (r *rewriter) toIntegerLiteral(o *operand) {
	digits := o.constant.RatString()
	r.replace(o.node, integerNode(digits))
	o.value = r.numberLiteral(o.node, digits)
}

// castTo casts a value to any type, by DuckDB's name for the type.
func (r *rewriter) castTo(o *operand, sqlType string) {
	rows := r.ask("SELECT json_serialize_sql(?::VARCHAR)::VARCHAR", "SELECT NULL::"+sqlType)
	if rows == nil {
		return
	}
	tree, _ := duck.ParseNode(rows[0][0].Text) // what fails to parse has no statement
	for _, statement := range tree.List("statements") {
		target := statement.Child("node").List("select_list")[0].Child("type_expr")
		r.wrap(o.node, func(inner node) node { return castToNode(inner, target) })
		o.value = ofType(sqlType)
	}
}
