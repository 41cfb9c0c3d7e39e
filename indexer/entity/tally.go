package entity

import (
	"math/big"
	"math/bits"
)

// tally counts the values that are not NULL, and sums them.
type tally struct {
	count int64
	sum   big.Int
}

// delta is a change to a tally. It has no pointers, so millions cost the garbage collector nothing.
type delta struct {
	count int64
	// sum is in two's complement, with a word to spare for the carries of 256-bit values.
	sum [256/bits.UintSize + 64/bits.UintSize]uint
}

// add reports whether the value fitted.
func (d *delta) add(n *big.Int, weight int64) bool {
	words := n.Bits()
	if len(words) > 256/bits.UintSize || weight != 1 && weight != -1 {
		return false
	}
	var flip, carry uint
	if (n.Sign() < 0) != (weight < 0) {
		flip, carry = ^uint(0), 1
	}
	for i := range d.sum {
		word := flip
		if i < len(words) {
			word ^= uint(words[i])
		}
		d.sum[i], carry = bits.Add(d.sum[i], word, carry)
	}
	return true
}

func (d *delta) merge(other *delta) {
	var carry uint
	for i := range d.sum {
		d.sum[i], carry = bits.Add(d.sum[i], other.sum[i], carry)
	}
	d.count += other.count
}

// total sets n to the sum.
func (d *delta) total(n *big.Int) *big.Int {
	words, flip := n.Bits()[:0], uint(int(d.sum[len(d.sum)-1])>>(bits.UintSize-1))
	for _, word := range d.sum {
		words = append(words, big.Word(word^flip))
	}
	if n.SetBits(words); flip != 0 {
		n.Not(n)
	}
	return n
}
