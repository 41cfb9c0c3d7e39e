package reference

import (
	"bytes"
	"encoding/binary"
)

const maxExpansion = 16

// layoutCheck walks encoded data before go-ethereum does, which would follow
// overlapping offsets without limit and ignores the high bits of some offsets.
type layoutCheck struct {
	budget int // bytes that may still be read
}

func layoutFits(types []*valueType, data []byte) bool {
	check := layoutCheck{budget: maxExpansion * len(data)}
	return check.members(&valueType{kind: kindTuple, fields: types}, len(types), data)
}

func (c *layoutCheck) members(t *valueType, count int, data []byte) bool {
	at := 0
	for i := range count {
		member := t.member(i)
		if at+member.headSize > len(data) || !c.spend(max(member.headSize, wordSize)) {
			return false
		}
		if member.dynamic {
			offset, ok := smallWord(data[at:], len(data))
			if !ok || !c.tail(member, data[offset:]) {
				return false
			}
		}
		at += member.headSize
	}
	return true
}

func (c *layoutCheck) tail(t *valueType, data []byte) bool {
	if t.kind == kindTuple {
		return c.members(t, len(t.fields), data)
	}
	if t.kind == kindArray {
		return c.members(t, t.size, data)
	}
	length, ok := smallWord(data, len(data)-wordSize)
	if !ok || !c.spend(wordSize) {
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
