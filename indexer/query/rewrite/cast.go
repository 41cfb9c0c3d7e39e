package rewrite

import (
	"maps"
	"strings"
)

// cast rewrites a cast that the statement asks for.
func (r *rewriter) cast(n node, from *operand) value {
	if from.meaning == JSON || from.meaning == Element {
		return r.partOfJSON(n, r.later(castProbe(n, from)), from.abi)
	}

	// The type's name decides without a probe whether an ordinary value needs any care.
	name := strings.ToUpper(n.Child("type_expr").Text("type_name"))
	mayBeBig := name == bignumType || name == "VARINT" || name == "LIST" || name == "ARRAY" || name == "STRUCT" || name == "MAP"
	mayBeFloat := name == doubleType || name == "FLOAT"
	if from.meaning == Ordinary && from.constant == nil && !mayBeBig && !mayBeFloat {
		return r.later(castProbe(n, from))
	}

	target := r.later(castProbe(n, &operand{value: ofType(nullType)})).sqlType()
	switch {
	case target == bignumType && from.isWhole():
		r.toBig(from)
		r.replace(n, from.node)
		return from.value
	case integerTypes.MatchString(target):
		return r.castToInteger(n, from, target)
	case target == textType:
		return r.castToText(from)
	}

	r.prepareCast(n, from, target)
	result := ofType(target)
	result.isClosed = from.isClosed && result.meaning == Ordinary
	return result
}

func castProbe(n node, from *operand) probe {
	return newProbe([]*operand{from}, func(nodes []node) node {
		cast := maps.Clone(n)
		cast["child"] = nodes[0]
		return cast
	})
}

func (r *rewriter) castToInteger(n node, from *operand, target string) value {
	result := ofType(target)
	wasWide := from.isWide() || from.meaning == Narrow
	if from.isWhole() && !n.Flag("try_cast") {
		result.constant = from.constant
		result.isClosed = result.meaning == Ordinary
	}

	switch {
	case target == bignumType && from.meaning == Big:
	case from.isWhole() && from.isFloat:
		r.toDigits(from)
	case from.isWide() || target == bignumType && from.meaning == Narrow:
		// DuckDB casts a BIGNUM to other numbers wrongly, and a DECIMAL to a BIGNUM not at all.
		r.toDigits(from)
	case target == bignumType && from.isClosed:
		// DuckDB would make a constant of the cast, and could then not write the plan.
		r.replace(n, callNode(constantMacro, castNode(from.node, textType)))
	case target == bignumType && strings.HasPrefix(from.sqlType(), "DECIMAL"):
		r.wrapInCast(from.node, textType)
	case from.meaning == Seconds:
		result.meaning = Seconds
	}

	if wasWide && narrowTypes.MatchString(target) {
		result.meaning = Narrow
	}
	return result
}

// castToText takes the statement at its word: the result is text, and is ordered as text.
func (r *rewriter) castToText(from *operand) value {
	result := ofType(textType)
	switch {
	case from.isLiteral:
		r.respell(from.node, from.spelling)
		result.isClosed = true
	case from.meaning == Hex:
		result.meaning = Hex
	case from.meaning == Wide || from.meaning == Decimal:
		r.toText(from)
	}
	return result
}

// prepareCast readies a value for a cast to a type that is neither an integer nor text.
func (r *rewriter) prepareCast(n node, from *operand, target string) {
	isFloat := target == doubleType || target == "FLOAT"
	switch {
	case from.meaning == Seconds && (timeTypes.MatchString(target) || target == "TIME"):
		r.toTime(from)
	case isFloat && from.meaning == Big && !n.Flag("try_cast"):
		r.toDouble(from)
	case isFloat && from.meaning == Ordinary && from.lookUpType == nil && !n.Flag("try_cast"):
		// The name could not be resolved and may be a BIGNUM. The macro tells the plan's checker that a float is wanted.
		r.wrapInCall(from.node, doubleMacro)
	case from.meaning == Big && MeaningOfType(target) != Big, from.meaning == Wide, from.meaning == Decimal:
		r.toText(from)
	}
}
