// Package exact holds the arithmetic on wide numbers that DuckDB lacks.
//
// DuckDB adds, subtracts and compares integers of any size, but turns them into
// floating point for everything else. The functions here fill that gap. SQL
// statements reach them as functions that are registered with DuckDB, and entities
// call them directly, so both give the same answers. They take and give decimal text.
package exact

import (
	"bytes"
	"errors"
	"math/big"
	"math/bits"
	"slices"
)

// MaxBits bounds a result, since a few nested products could otherwise fill any memory.
const MaxBits = 1 << 15

// The errors that an Operator can return.
var (
	ErrDivisionByZero = errors.New("division by zero")
	ErrTooLarge       = errors.New("a result has over 32,768 bits")
	ErrShift          = errors.New("a shift must be from 0 to 32,768 bits")
)

// Operator sets z to the result of an operation on x and y.
type Operator func(z, x, y *big.Int) error

// The names of the operators in SQL.
const (
	Multiply   = "exact_multiply"
	Divide     = "exact_divide"
	Remainder  = "exact_remainder"
	ShiftLeft  = "exact_shift_left"
	ShiftRight = "exact_shift_right"
	And        = "exact_and"
	Or         = "exact_or"
	Xor        = "exact_xor"
)

// Operators holds each operator by name. Division rounds towards zero, as DuckDB's does.
var Operators = map[string]Operator{
	Multiply:   bounded((*big.Int).Mul),
	Divide:     dividing((*big.Int).Quo),
	Remainder:  dividing((*big.Int).Rem),
	ShiftLeft:  shifting((*big.Int).Lsh),
	ShiftRight: shifting((*big.Int).Rsh),
	And:        bounded((*big.Int).And),
	Or:         bounded((*big.Int).Or),
	Xor:        bounded((*big.Int).Xor),
}

func checkSize(n *big.Int) error {
	if n.BitLen() > MaxBits {
		return ErrTooLarge
	}
	return nil
}

func bounded(operate func(z, x, y *big.Int) *big.Int) Operator {
	return func(z, x, y *big.Int) error { return checkSize(operate(z, x, y)) }
}

func dividing(divide func(z, x, y *big.Int) *big.Int) Operator {
	return func(z, x, y *big.Int) error {
		if y.Sign() == 0 {
			return ErrDivisionByZero
		}
		divide(z, x, y)
		return nil
	}
}

func shifting(shift func(z, x *big.Int, n uint) *big.Int) Operator {
	return func(z, x, y *big.Int) error {
		if !y.IsUint64() || y.Uint64() > MaxBits {
			return ErrShift
		}
		return checkSize(shift(z, x, uint(y.Uint64())))
	}
}

// digitsPerWord is how many decimal digits always fit in a machine word.
const digitsPerWord = 9 * bits.UintSize / 32

// ParseInteger sets n to the value of digits with an optional minus sign, and reports
// whether the text was that. Unlike big.Int's own parser, it reuses the memory of n.
func ParseInteger(n *big.Int, text []byte) bool {
	digits, isNegative := bytes.CutPrefix(text, []byte("-"))
	words := n.Bits()[:0]

	for chunk := range slices.Chunk(digits, digitsPerWord) {
		var carry uint
		scale := uint(1)
		for _, character := range chunk {
			digit := character - '0'
			if digit > 9 {
				n.SetInt64(0)
				return false
			}
			carry = 10*carry + uint(digit)
			scale *= 10
		}

		// Multiply the number so far by the chunk's scale, and add the chunk.
		for i, word := range words {
			high, low := bits.Mul(uint(word), scale)
			low, carry = bits.Add(low, carry, 0)
			words[i] = big.Word(low)
			carry += high
		}
		if carry != 0 {
			words = append(words, big.Word(carry))
		}
	}

	n.SetBits(words)
	if isNegative {
		n.Neg(n)
	}
	return len(digits) > 0
}
