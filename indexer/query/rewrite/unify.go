package rewrite

import (
	"reflect"

	"github.com/mynah-indexer/mynah/indexer/abi"
)

// unify converts values that end up in one column, as the branches of a CASE or a UNION do, and describes that column.
func (r *rewriter) unify(all []*operand) value {
	var operands []*operand
	for _, o := range all {
		if !o.isNull {
			operands = append(operands, o)
		}
	}
	if len(operands) == 0 {
		return ofType(nullType)
	}
	if len(operands) == 1 {
		return operands[0].asColumn()
	}

	first := operands[0]
	isAlike := allOperands(operands, means(first.meaning))
	if isAlike && first.meaning == Wide {
		return first.asColumn()
	}

	isFloat := func(v value) bool { return v.isFloat }
	if anyOperand(operands, means(Narrow)) && anyOperand(operands, isFloat) && allOperands(operands, value.isInteger) {
		r.floatsToIntegers(operands)
	}
	if anyOperand(operands, value.isWide) {
		r.unifyWide(operands)
	}

	result := r.resultOf(newProbe(operands, func(nodes []node) node {
		return node{"class": "OPERATOR", "type": "OPERATOR_COALESCE", "children": anyList(nodes)}
	}))
	result.isClosed = false
	if isAlike {
		result.origin = first.origin
		result.companion = first.companion
	}
	if result.meaning == Ordinary {
		result.meaning, result.abi = sharedMeaning(operands)
	}
	return result
}

func (r *rewriter) unifyWide(operands []*operand) {
	areIntegers := allOperands(operands, value.isInteger)
	hasText := anyOperand(operands, func(v value) bool { return v.isText() || v.ordersByKey() })
	hasFraction := anyOperand(operands, value.hasFraction)

	for _, o := range operands {
		switch {
		case areIntegers:
			r.toBig(o)
		case hasText && o.isWide():
			r.toText(o)
		case hasFraction:
			r.toDouble(o)
		default:
			r.promote(o)
		}
	}
}

// sharedMeaning returns the meaning that all the values have, literals and constants aside.
func sharedMeaning(operands []*operand) (Meaning, *abi.Type) {
	var shared *operand
	for _, o := range operands {
		switch {
		case o.meaning == Ordinary && (o.isLiteral || o.constant != nil):
		case shared == nil:
			shared = o
		case shared.meaning != o.meaning:
			return Ordinary, nil
		case !reflect.DeepEqual(shared.abi, o.abi):
			return JSON, nil
		}
	}

	if shared == nil || shared.meaning == Big || shared.meaning == Narrow {
		return Ordinary, nil
	}
	if shared.meaning == Hex && anyOperand(operands, value.isWords) {
		// A column of addresses and labels is plain text.
		return Ordinary, nil
	}
	return shared.meaning, shared.abi
}
