package entity

import (
	"bytes"
	"encoding/binary"
	"math/big"
)

// tally is the stored state of one aggregate of one group.
type tally struct {
	// count is the number of values that are not NULL.
	count int64
	sum   big.Int

	// best is the best rank of all rows, and settled the best among those that can never be taken back.
	best, settled []byte
}

// groupState is a stored group. It is encoded as the number of its rows, and then for each
// aggregate its count, followed by its sum or by its two ranks. Each rank starts with its length.
type groupState struct {
	rows    int64
	tallies []tally
	// scratch is for decoding.
	scratch value
}

func (s *groupState) encode(dst []byte, aggregates []aggregate) []byte {
	dst = binary.AppendVarint(dst, s.rows)
	for i := range aggregates {
		t := &s.tallies[i]
		dst = binary.AppendVarint(dst, t.count)

		switch aggregates[i].method {
		case summing, averaging:
			dst = encodeNumber(dst, &t.sum)
		case ranking:
			// The best rank is usually the settled one, and is then left out.
			dst = appendRank(dst, t.settled)
			if bytes.Equal(t.best, t.settled) {
				dst = appendRank(dst, nil)
			} else {
				dst = appendRank(dst, t.best)
			}
		case counting:
		}
	}
	return dst
}

func appendRank(dst, rank []byte) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(rank)))
	return append(dst, rank...)
}

// decode reads a stored group, into which the ranks then point. No data gives a group with no rows.
func (s *groupState) decode(data []byte, aggregates []aggregate) {
	s.rows, data = cutVarint(data)
	for i := range aggregates {
		t := &s.tallies[i]
		t.count, data = cutVarint(data)

		switch method := aggregates[i].method; {
		case len(data) == 0:
			t.sum.SetInt64(0)
			t.settled = nil
			t.best = nil
		case method == summing || method == averaging:
			data = s.scratch.decode(data)
			t.sum.Set(&s.scratch.n)
		case method == ranking:
			t.settled, data = cutRank(data)
			t.best, data = cutRank(data)
			if len(t.best) == 0 {
				t.best = t.settled
			}
		}
	}
}

func cutVarint(data []byte) (n int64, rest []byte) {
	n, size := binary.Varint(data)
	return n, data[size:]
}

func cutRank(data []byte) (rank, rest []byte) {
	length, size := binary.Uvarint(data)
	return data[size:][:length], data[size:][length:]
}
