package entity

import (
	"math/big"
	"math/bits"
)

// wordsOfValue is how many machine words hold 256 bits.
const wordsOfValue = 256 / bits.UintSize

// delta is a change to one aggregate of one group. It has no pointers, so millions cost the garbage collector nothing.
type delta struct {
	count int64
	// words holds a sum in two's complement, with 64 bits to spare for the carries of 256-bit values.
	// For a ranking aggregate it holds instead where the best rank is; see rank and setRank.
	words [wordsOfValue + 64/bits.UintSize]uint
}

// add adds a number times a weight to the sum, and reports whether it could.
func (d *delta) add(n *big.Int, weight int64) bool {
	magnitude := n.Bits()
	if len(magnitude) > wordsOfValue || weight != 1 && weight != -1 {
		return false
	}

	// To subtract, add the inverted words and one.
	var flip, carry uint
	if (n.Sign() < 0) != (weight < 0) {
		flip = ^uint(0)
		carry = 1
	}

	for i := range d.words {
		word := flip
		if i < len(magnitude) {
			word ^= uint(magnitude[i])
		}
		d.words[i], carry = bits.Add(d.words[i], word, carry)
	}
	return true
}

func (d *delta) addSum(other *delta) {
	var carry uint
	for i := range d.words {
		d.words[i], carry = bits.Add(d.words[i], other.words[i], carry)
	}
}

// sum sets n to the sum, and returns it.
func (d *delta) sum(n *big.Int) *big.Int {
	// The flip is all ones if the sum is negative. Inverting such a number gives its magnitude less one.
	flip := uint(int(d.words[len(d.words)-1]) >> (bits.UintSize - 1))

	magnitude := n.Bits()[:0]
	for _, word := range d.words {
		magnitude = append(magnitude, big.Word(word^flip))
	}
	n.SetBits(magnitude)

	if flip != 0 {
		n.Not(n)
	}
	return n
}

// rank returns the delta's rank, which is kept in a buffer that many deltas share. It is empty if there is none.
func (d *delta) rank(buffer []byte) []byte { return buffer[d.words[0]:d.words[1]] }

func (d *delta) setRank(start, end int) {
	d.words[0] = uint(start)
	d.words[1] = uint(end)
}
