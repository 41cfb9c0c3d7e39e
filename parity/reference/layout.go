package reference

import (
	"bytes"
	"encoding/binary"
)

// A row may take maxExpansion times the size of its data, and expansionSlack bytes more.
const (
	maxExpansion   = 16
	expansionSlack = 4096
)

// layoutCheck walks encoded data before go-ethereum does, which would follow
// overlapping offsets without limit and ignores the high bits of some offsets.
//
// A string or bytes costs its length. Every array and tuple, and every value inside one, costs a word.
type layoutCheck struct {
	budget int
}

func layoutFits(types []*valueType, data []byte) bool {
	check := layoutCheck{budget: maxExpansion*len(data) + expansionSlack}

	// The parameters are laid out as a tuple, but the plain ones among them cost no word.
	for _, t := range types {
		if !t.isComposite() {
			check.budget += wordSize
		}
	}
	return check.members(&valueType{kind: kindTuple, fields: types}, len(types), data)
}

func (c *layoutCheck) members(t *valueType, count int, data []byte) bool {
	at := 0
	for i := range count {
		member := t.member(i)
		if at+member.headSize > len(data) || !c.spend(wordSize) {
			return false
		}

		start := at
		if member.dynamic {
			offset, ok := smallWord(data[at:], len(data))
			if !ok {
				return false
			}
			start = offset
		}
		if !c.value(member, data[start:]) {
			return false
		}
		at += member.headSize
	}
	return true
}

func (c *layoutCheck) value(t *valueType, data []byte) bool {
	switch {
	case t.kind == kindTuple:
		return c.members(t, len(t.fields), data)
	case t.kind == kindArray:
		return c.members(t, t.size, data)
	case !t.dynamic:
		return true
	}

	length, ok := smallWord(data, len(data)-wordSize)
	if !ok {
		return false
	}
	if t.kind == kindSlice {
		return c.members(t, length, data[wordSize:])
	}
	return c.spend(length)
}

func (c *layoutCheck) spend(size int) bool {
	c.budget -= size
	return c.budget >= 0
}

// smallWord reads the first word of data, if it is no greater than limit.
func smallWord(data []byte, limit int) (int, bool) {
	if len(data) < wordSize || !allZero(data[:wordSize-4]) {
		return 0, false
	}
	value := int(binary.BigEndian.Uint32(data[wordSize-4:]))
	return value, value <= limit
}

func allZero(data []byte) bool {
	return bytes.Count(data, []byte{0}) == len(data)
}
