package entity

import (
	"bytes"
	"math/big"
	"regexp"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/query/exact"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// conversion sets result to a value in another type, and reports whether it could.
type conversion func(result, v *value) bool

func cast(from expr, to kind, isTry bool) expr {
	if from.kind.id == "NULL" || from.kind.sameAs(to) {
		from.kind = to
		return from
	}

	// If a spelling that DuckDB reads were missed here, a plain cast would fault, but this one would be NULL in silence.
	if isTry && from.kind.isText() && !from.isNumberColumn() && !from.spellsNumber {
		refuse("TRY_CAST of text that is not a column of numbers")
	}

	convert := conversionOf(from, to)
	result := new(value)
	e := expr{kind: to, spellsNumber: to.isText() && from.kind.isNumber()}
	e.eval = func() *value {
		v := from.eval()
		if v.null {
			return null
		}

		isRead := convert(result, v)
		switch {
		case isTry && (!isRead || !to.holds(&result.n)):
			return null
		case !isRead:
			faultf("%.100q cannot be read as a %s", v.text, to.id)
		}
		return to.checked(result)
	}
	return e.folded(from)
}

func conversionOf(from expr, to kind) conversion {
	switch {
	case to.isText():
		return func(result, v *value) bool {
			result.text = from.kind.format(result.text[:0], v)
			return true
		}
	case from.kind.isTime() && to.isTime():
		return betweenTimes(from.kind, to)
	case from.kind.isText() && to.isTime() && from.isConstant:
		return textToTime(to)
	case from.kind.isText() && to.isNumber():
		return textToNumber(from, to)
	case from.kind.isTime() || to.isTime() || from.kind.isText() || from.kind.id == "BIGNUM":
		refuse("this cast of a %s to %s", from.kind.id, to.id)
	case to.id == "BOOLEAN":
		return func(result, v *value) bool {
			result.n.Set(&truth(v.isTrue()).n)
			return true
		}
	}
	return betweenNumbers(from.kind, to)
}

func betweenNumbers(from, to kind) conversion {
	up := power(10, max(0, to.scale-from.scale))
	down := power(10, max(0, from.scale-to.scale))

	return func(result, v *value) bool {
		result.n.Mul(&v.n, up)
		if from.scale > to.scale {
			divideRounding(&result.n, &result.n, down)
		}
		return true
	}
}

// divideRounding sets z to x/y, with halves rounded away from zero. y is positive.
func divideRounding(z, x, y *big.Int) {
	var rest big.Int
	z.QuoRem(x, y, &rest)

	rest.Lsh(&rest, 1)
	if rest.CmpAbs(y) >= 0 {
		z.Add(z, big.NewInt(int64(rest.Sign())))
	}
}

// maxNumberText bounds the text that is read as a number, since the time that takes grows with its square.
const maxNumberText = exact.MaxBits / 3

// These are the spellings of numbers that DuckDB reads.
var (
	// A BIGNUM has neither spaces, underscores nor an exponent.
	bignumText  = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)$`)
	decimalText = regexp.MustCompile(`^[-+]?(\d(_?\d)*\.?(\d(_?\d)*)?|\.\d(_?\d)*)([eE][-+]?\d{1,3})?$`)
	// Only the integer types of a fixed size take hex and binary.
	basedText = regexp.MustCompile(`^0([xX][0-9a-fA-F](_?[0-9a-fA-F])*|[bB][01](_?[01])*)$`)
)

func textToNumber(from expr, to kind) conversion {
	takesHex := to.id != "BIGNUM" && to.id != "DECIMAL"
	isHex := from.content == rows.Hex || from.content == rows.Address
	if isHex && !takesHex || from.content == rows.JSON {
		refuse("a cast of %s to %s, which no row could pass,", from.content, to.id)
	}

	scale := power(10, to.scale)
	return func(result, v *value) bool {
		switch {
		case len(v.text) > maxNumberText:
			return false
		case exact.ParseInteger(&result.n, v.text):
			if to.scale > 0 {
				result.n.Mul(&result.n, scale)
			}
			return true
		case to.id == "BIGNUM" && !bignumText.Match(v.text):
			return false
		}

		text := bytes.Trim(v.text, " \t\n\v\f\r")
		if !decimalText.Match(text) && (!takesHex || !basedText.Match(text)) {
			return false
		}
		number, isRead := new(big.Rat).SetString(strings.ReplaceAll(string(text), "_", ""))
		if isRead {
			result.n.Mul(number.Num(), scale)
			divideRounding(&result.n, &result.n, number.Denom())
		}
		return isRead
	}
}
