package rewrite

import (
	"strings"
)

var equalities = setOf("COMPARE_EQUAL", "COMPARE_NOTEQUAL", "COMPARE_IN", "COMPARE_NOT_IN", "COMPARE_DISTINCT_FROM", "COMPARE_NOT_DISTINCT_FROM")

// compare converts values that are compared with each other, so that the comparison is of what they stand for.
func (r *rewriter) compare(comparison string, operands []*operand) {
	isEquality := equalities[comparison]
	isNumber := func(v value) bool { return v.constant != nil && !v.isLiteral }

	switch {
	case anyOperand(operands, value.isWide):
		r.compareWide(operands, isEquality)
	case anyOperand(operands, means(Hex)):
		r.compareHex(operands)
	case anyOperand(operands, means(Decimal)):
		if !isEquality || !anyOperand(operands, value.isText) {
			r.compareByKeys(operands)
		}
	case anyOperand(operands, means(Element)):
		if !isEquality || anyOperand(operands, isNumber) {
			r.compareByKeys(operands)
		}
	case anyOperand(operands, means(Seconds)) && anyOperand(operands, value.isTime):
		r.compareTimes(operands)
	default:
		r.compareOrdinary(operands)
	}
}

func (r *rewriter) compareWide(operands []*operand, isEquality bool) {
	isDigits := func(v value) bool { return v.meaning == Wide || v.isWhole() }
	isUnknown := func(v value) bool { return v.sqlType() == unknownType }

	switch {
	case isEquality && allOperands(operands, isDigits):
		// Equal integers have equal text, and DuckDB can look for a text without reading every row.
		for _, o := range operands {
			r.toDigits(o)
		}
	case allOperands(operands, value.isInteger):
		for _, o := range operands {
			r.toBig(o)
		}
	case isEquality && anyOperand(operands, value.isText):
		r.wideToText(operands)
	case anyOperand(operands, isUnknown):
		for _, o := range operands {
			r.promote(o)
		}
	default:
		r.compareByKeys(operands)
	}
}

func (r *rewriter) wideToText(operands []*operand) {
	for _, o := range operands {
		if o.isWide() {
			r.toText(o)
		}
	}
}

func (r *rewriter) compareByKeys(operands []*operand) {
	for _, o := range operands {
		r.toKey(o)
	}
}

// compareHex puts in lower case whatever text meets an address or a hash.
func (r *rewriter) compareHex(operands []*operand) {
	hasWords := anyOperand(operands, value.isWords)
	for _, o := range operands {
		switch {
		case o.meaning == Hex || o.isWords():
		case o.isLiteral:
			r.respell(o.node, strings.ToLower(o.spelling))
		case o.sqlType() != textType:
		case hasWords:
			// In x IN ('0xab…', 'Other'), the case of x still matters for the second.
			r.wrap(o.node, lowerIfHex)
		default:
			r.wrapInCall(o.node, "lower")
		}
	}
}

// isWords reports whether the value is a literal that is not hex of any length.
func (v value) isWords() bool {
	return v.isLiteral && !strings.HasPrefix(strings.ToLower(v.spelling), "0x")
}

func lowerIfHex(text node) node {
	lowered := callNode("lower", text.Clone())
	startsAsHex := node{"class": "BETWEEN", "type": "COMPARE_BETWEEN", "input": lowered.Clone(), "lower": stringNode("0x"), "upper": stringNode("0xg")}
	return choiceNode(startsAsHex, lowered, text)
}

// compareOrdinary keeps a constant such as 1e18 from making DuckDB compare integers in floating point.
func (r *rewriter) compareOrdinary(operands []*operand) {
	isNumeric := func(v value) bool { return !v.isLiteral && (v.hasIntegerType() || v.hasFraction()) }
	isParameter := func(v value) bool { return v.isParameter && v.constant != nil }
	if anyOperand(operands, isParameter) && anyOperand(operands, isNumeric) {
		for _, o := range operands {
			r.parameterToNumber(o)
		}
	}

	isFloat := func(v value) bool { return v.isFloat }
	if anyOperand(operands, isFloat) && allOperands(operands, value.isInteger) {
		r.floatsToIntegers(operands)
	}

	switch {
	case anyOperand(operands, value.isWide):
		// A constant has turned out to be too large for DuckDB's integers.
		r.compareWide(operands, false)
	case anyOperand(operands, means(Narrow)) && anyOperand(operands, value.hasFraction):
		r.compareByKeys(operands)
	}
}

func (r *rewriter) floatsToIntegers(operands []*operand) {
	for _, o := range operands {
		if o.isFloat {
			r.toIntegerLiteral(o)
		}
	}
}

// isTime reports whether a value that meets a number of seconds is meant as a time.
func (v value) isTime() bool {
	return v.constant == nil && v.meaning != Seconds && (v.isLiteral || timeTypes.MatchString(v.sqlType()))
}

// compareTimes compares seconds with times. Times that are literals become seconds, because
// segments are skipped only where block_timestamp itself is compared with a constant.
func (r *rewriter) compareTimes(operands []*operand) {
	seconds := map[*operand]string{}
	allAreLiterals := true
	for _, o := range operands {
		if o.isTime() {
			seconds[o] = r.secondsOf(o)
			allAreLiterals = allAreLiterals && seconds[o] != ""
		}
	}

	for _, o := range operands {
		switch {
		case allAreLiterals && o.isTime():
			r.replace(o.node, integerNode(seconds[o]))
		case allAreLiterals:
		case !o.isTime():
			r.toTime(o)
		case o.isLiteral:
			// A cast to TIMESTAMP would drop the literal's offset from UTC.
			r.wrapInCast(o.node, "TIMESTAMPTZ")
		}
	}
}

// secondsOf returns the time that a literal names, or "" if it is no literal or no whole second since 1970.
func (r *rewriter) secondsOf(o *operand) string {
	literal := o.node
	if literal.Text("class") == "CAST" {
		literal = literal.Child("child")
	}
	if literal.Text("class") != "CONSTANT" {
		return ""
	}

	microseconds := callNode("epoch_us", castNode(o.node, "TIMESTAMPTZ"))
	const ask = "SELECT (t // 1000000)::VARCHAR FROM query(json_deserialize_sql(?::VARCHAR)) AS q(t) WHERE t >= 0 AND t % 1000000 = 0"
	rows := r.ask(ask, encode(selectNode(nil, microseconds)))
	if len(rows) == 0 {
		return ""
	}
	return rows[0][0].Text
}
