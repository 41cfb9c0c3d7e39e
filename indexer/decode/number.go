package decode

import (
	"math/bits"
	"slices"
	"strconv"

	"github.com/holiman/uint256"
)

// appendNumber appends a 32-byte integer in decimal, with a point before its
// last decimals digits. Unlike uint256's own formatting it does not allocate.
func appendNumber(dst, word []byte, signed bool, decimals int) []byte {
	var n uint256.Int
	if n.SetBytes32(word); signed && n.Sign() < 0 {
		n.Neg(&n)
		dst = append(dst, '-')
	}
	start := len(dst)
	dst = appendDigits(dst, n)
	if decimals > 0 {
		dst = slices.Insert(zeroPad(dst, start, decimals+1), max(len(dst)-decimals, start+1), '.')
	}
	return dst
}

func appendDigits(dst []byte, n uint256.Int) []byte {
	if n.IsUint64() {
		return strconv.AppendUint(dst, n[0], 10)
	}
	var low uint64
	for i := (n.BitLen() - 1) / 64; i >= 0; i-- {
		n[i], low = bits.Div64(low, n[i], 1e19)
	}
	dst = appendDigits(dst, n)
	return zeroPad(strconv.AppendUint(dst, low, 10), len(dst), 19)
}

// zeroPad widens the digits from start onwards to at least width.
func zeroPad(dst []byte, start, width int) []byte {
	for len(dst)-start < width {
		dst = slices.Insert(dst, start, '0')
	}
	return dst
}
