package rewrite

import (
	"math/big"
	"regexp"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/abi"
)

// Meaning is what a value stands for, where its SQL type does not say.
type Meaning int

const (
	// Ordinary is a value that DuckDB treats rightly as it is.
	Ordinary Meaning = iota
	// Wide is an integer as decimal text, with no plus sign and no leading zero.
	Wide
	// Big is a BIGNUM, or a list, struct or map that holds one.
	Big
	// Narrow is a wide integer in a type of 128 bits, as a _dec column is.
	Narrow
	// Decimal is a number as text, which may have a fraction.
	Decimal
	// Hex is an address, a hash or other bytes as text in lower case.
	Hex
	// Seconds is a time as an integer number of seconds since 1970.
	Seconds
	// Bool is a column of booleans, which a statement may also use as text.
	Bool
	// JSON is an array or a tuple as JSON text, or a list or struct that was made from one.
	JSON
	// Element is text taken from JSON whose ABI type is not known. It may be a number.
	Element
)

// The names of the SQL types that the rules mention.
const (
	bignumType  = "BIGNUM"
	textType    = "VARCHAR"
	doubleType  = "DOUBLE"
	booleanType = "BOOLEAN"
	bigintType  = "BIGINT"
	timeType    = "TIMESTAMP"
	jsonType    = "JSON"
	nullType    = `"NULL"`
	// unknownType is the type of what the rewriter could not resolve.
	unknownType = ""
)

var (
	integerTypes  = regexp.MustCompile(`^(U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|BIGNUM|DECIMAL\(\d+,0\)|"NULL")$`)
	fractionTypes = regexp.MustCompile(`^(FLOAT|DOUBLE|DECIMAL\(\d+,[1-9]\d*\))$`)
	narrowTypes   = regexp.MustCompile(`^(U?HUGEINT|DECIMAL\(38,0\))$`)
	timeTypes     = regexp.MustCompile(`^(DATE|TIMESTAMP[A-Z_ ]*)$`)

	// wideInType matches the wide integers in the name of a type. Its first two branches skip the names of fields.
	wideInType = regexp.MustCompile(`"[^"]*"|'[^']*'|\b(BIGNUM|DECIMAL\(38,0\))($|[\[,)])`)
)

// TextType returns a type in which every BIGNUM and DECIMAL(38,0), at any depth, is VARCHAR instead.
func TextType(sqlType string) string {
	return wideInType.ReplaceAllStringFunc(sqlType, func(match string) string {
		parts := wideInType.FindStringSubmatch(match)
		if parts[1] == "" {
			return match
		}
		return textType + parts[2]
	})
}

// MeaningOfType returns what can be told of a value from its SQL type alone.
func MeaningOfType(sqlType string) Meaning {
	switch {
	case strings.Contains(sqlType, bignumType) && TextType(sqlType) != sqlType:
		return Big
	case sqlType == "DECIMAL(38,0)" || sqlType == "UHUGEINT":
		return Narrow
	}
	return Ordinary
}

// value is what is known of an expression or a column.
type value struct {
	meaning Meaning
	// lookUpType returns the SQL type. It may ask DuckDB, so it is called only when the type matters.
	lookUpType func() string
	abi        *abi.Type
	// origin and companion are as in Column.
	origin    string
	companion bool

	// constant is the exact value of a number that is the same in every row.
	constant *big.Rat
	// isFloat says that DuckDB would compute the constant in floating point.
	isFloat bool
	// isLiteral marks a string literal or a parameter, and spelling is its text as it was given.
	isLiteral   bool
	isParameter bool
	spelling    string
	// isNull marks a bare NULL.
	isNull bool
	// isClosed says that the expression refers to no column, so that it can stand in a probe as it is.
	isClosed bool
}

func typed(meaning Meaning, sqlType string) value {
	return value{meaning: meaning, lookUpType: func() string { return sqlType }}
}

func ofType(sqlType string) value { return typed(MeaningOfType(sqlType), sqlType) }

func (v value) sqlType() string {
	if v.lookUpType == nil {
		return unknownType
	}
	return v.lookUpType()
}

// asColumn returns what is still known of a value when it is read from a subquery, where it may also be NULL.
func (v value) asColumn() value {
	return value{meaning: v.meaning, lookUpType: v.lookUpType, abi: v.abi, origin: v.origin, companion: v.companion}
}

// isWide reports whether the value is one integer of any size.
func (v value) isWide() bool {
	return v.meaning == Wide || v.meaning == Big && v.sqlType() == bignumType
}

// isWhole reports whether the value is a constant with no fraction, however it is spelled.
func (v value) isWhole() bool { return v.constant != nil && v.constant.IsInt() }

// isInteger reports whether the value can become a BIGNUM with no loss.
func (v value) isInteger() bool {
	if v.constant != nil {
		return v.isWhole()
	}
	return v.meaning == Wide || integerTypes.MatchString(v.sqlType())
}

// hasFraction reports whether the value is a number that is not an integer.
func (v value) hasFraction() bool {
	if v.constant != nil {
		return !v.isWhole()
	}
	return fractionTypes.MatchString(v.sqlType())
}

// isText reports whether the value is text that is not known to be a number.
func (v value) isText() bool {
	return v.constant == nil && v.meaning != Wide && v.meaning != Decimal && v.sqlType() == textType
}

// ordersByKey reports whether the value is text that only exact.NumberKey puts in order.
func (v value) ordersByKey() bool { return v.meaning == Decimal || v.meaning == Element }

// operand is an expression in the tree, with what is known of it. Conversions edit both.
type operand struct {
	node node
	value
}

func anyOperand(operands []*operand, test func(value) bool) bool {
	for _, o := range operands {
		if test(o.value) {
			return true
		}
	}
	return false
}

func allOperands(operands []*operand, test func(value) bool) bool {
	return !anyOperand(operands, func(v value) bool { return !test(v) })
}

// means returns a test for a meaning.
func means(meaning Meaning) func(value) bool {
	return func(v value) bool { return v.meaning == meaning }
}
