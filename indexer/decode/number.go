package decode

import (
	"math/bits"
	"slices"
	"strconv"

	"github.com/holiman/uint256"
)

// A number is spelled in chunks of the most digits that fit in 64 bits.
const (
	chunkDigits = 19
	chunk       = 1e19
)

// appendNumber appends a 32-byte integer in decimal, with a point before its
// last decimals digits. Unlike uint256's own formatting it does not allocate.
func appendNumber(dst, word []byte, signed bool, decimals int) []byte {
	var n uint256.Int
	n.SetBytes32(word)
	if signed && n.Sign() < 0 {
		n.Neg(&n)
		dst = append(dst, '-')
	}

	start := len(dst)
	dst = appendDigits(dst, n)
	if decimals == 0 {
		return dst
	}

	dst = zeroPad(dst, start, decimals+1)
	return slices.Insert(dst, len(dst)-decimals, '.')
}

func appendDigits(dst []byte, n uint256.Int) []byte {
	if n.IsUint64() {
		return strconv.AppendUint(dst, n[0], 10)
	}

	// Long division by one chunk leaves the last digits as the remainder.
	var remainder uint64
	for i := (n.BitLen() - 1) / 64; i >= 0; i-- {
		n[i], remainder = bits.Div64(remainder, n[i], chunk)
	}

	dst = appendDigits(dst, n)
	start := len(dst)
	dst = strconv.AppendUint(dst, remainder, 10)
	return zeroPad(dst, start, chunkDigits)
}

// zeroPad widens the digits from start onwards to at least width.
func zeroPad(dst []byte, start, width int) []byte {
	for len(dst)-start < width {
		dst = slices.Insert(dst, start, '0')
	}
	return dst
}
