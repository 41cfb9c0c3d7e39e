package exact

import (
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

// The names in SQL of NumberKey and FloatKey.
const (
	NumberKeyName = "exact_number_key"
	FloatKeyName  = "exact_float_key"
)

// Keys holds the functions that make keys, by name.
var Keys = map[string]func(text string) string{NumberKeyName: NumberKey, FloatKeyName: FloatKey}

// The first character of a key puts the classes of values in order.
const (
	negativeInfinityKey = "0"
	negativeClass       = "1"
	zeroKey             = "2"
	positiveClass       = "3"
	infinityKey         = "4"
	notANumberKey       = "5"
	textClass           = "6"
)

// exponentBias makes every exponent of up to nine digits a positive number of ten.
const exponentBias = 5_000_000_000

// decimalNumber captures the sign, whole part, fraction and exponent. JSON may have put the number in quotes.
var decimalNumber = regexp.MustCompile(`^"?([-+]?)(\d*)\.?(\d*)(?:[eE]([-+]?\d{1,9}))?"?$`)

// NumberKey returns a text that compares with other keys as the decimal numbers do,
// whatever their size and spelling. Text that is no number comes after all numbers.
func NumberKey(text string) string {
	parts := decimalNumber.FindStringSubmatch(text)
	if parts == nil || parts[2]+parts[3] == "" {
		return textClass + text
	}
	sign, whole, fraction := parts[1], parts[2], parts[3]
	exponent, _ := strconv.ParseInt(parts[4], 10, 64) // an absent exponent is zero

	// Write the number as 0.digits times a power of ten, with no zero at either end of the digits.
	digits := strings.TrimLeft(whole+fraction, "0")
	exponent += int64(len(digits) - len(fraction))
	digits = strings.TrimRight(digits, "0")
	if digits == "" {
		return zeroKey
	}

	magnitude := fmt.Sprintf("%010d%s", exponent+exponentBias, digits)
	if sign != "-" {
		return positiveClass + magnitude
	}
	// A larger magnitude must come first, and so must a longer one, hence the final character.
	inverted := strings.Map(func(digit rune) rune { return '9' - digit + '0' }, magnitude)
	return negativeClass + inverted + "~"
}

// FloatKey is NumberKey for the text of a DOUBLE, which stands for the number that FloatValue gives.
func FloatKey(text string) string {
	f, _ := strconv.ParseFloat(text, 64) // DuckDB wrote the text
	switch {
	case math.IsNaN(f) || strings.HasSuffix(text, "nan"):
		return notANumberKey
	case math.IsInf(f, 1):
		return infinityKey
	case math.IsInf(f, -1):
		return negativeInfinityKey
	}

	value := FloatValue(f)
	places, _ := value.FloatPrec()
	return NumberKey(value.FloatString(places))
}

// FloatValue returns the number that a finite float stands for. A float keeps 15 decimal
// digits, so one that 15 digits spell, such as 1e30, is that decimal number. Any other,
// such as 2**64, is its own binary value.
func FloatValue(f float64) *big.Rat {
	short := strconv.FormatFloat(f, 'e', 14, 64)
	again, _ := strconv.ParseFloat(short, 64) // out of range, it differs from f
	if again != f {
		return new(big.Rat).SetFloat64(f)
	}

	value, _ := new(big.Rat).SetString(short)
	return value
}
