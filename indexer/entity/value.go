package entity

import (
	"bytes"
	"encoding/binary"
	"math/big"
)

// value is a NULL, a text or a number. A bool is 0 or 1, a decimal is its digits,
// a date is its days and a time its microseconds since 1970, and an average is its text.
type value struct {
	null bool
	n    big.Int
	text []byte
}

// These are shared, and must not be changed.
var (
	null = &value{null: true}
	no   = &value{}
	yes  = &value{n: *big.NewInt(1)}
)

func truth(b bool) *value {
	if b {
		return yes
	}
	return no
}

func (v *value) isTrue() bool { return !v.null && v.n.Sign() != 0 }

// An encoded value shows its own end, and sorts by its bytes as the values of its type do. It is a tag and then:
//
//	nullTag, lastNullTag  nothing
//	numberTag             the length of the magnitude in four bytes, and the magnitude
//	negativeTag           the same with every bit inverted
//	textTag               the text with each 0x00 as 0x00 0xff, and then 0x00 0x01
const (
	nullTag = iota
	negativeTag
	numberTag
	textTag
	// lastNullTag is for a NULL that must sort after everything, as it does within a row in DuckDB.
	lastNullTag
)

const lengthSize = 4

var (
	zeroByte    = []byte{0}
	escapedZero = []byte{0, 0xff}
	endOfText   = []byte{0, 1}
)

// encode appends a value's encoding.
func (k kind) encode(dst []byte, v *value) []byte {
	switch {
	case v.null:
		return append(dst, nullTag)
	case !k.isText():
		return encodeNumber(dst, &v.n)
	}

	text := v.text
	if bytes.IndexByte(text, 0) >= 0 {
		text = bytes.ReplaceAll(text, zeroByte, escapedZero)
	}
	dst = append(dst, textTag)
	dst = append(dst, text...)
	return append(dst, endOfText...)
}

func encodeNumber(dst []byte, n *big.Int) []byte {
	start := len(dst)
	size := (n.BitLen() + 7) / 8

	dst = append(dst, numberTag)
	dst = binary.BigEndian.AppendUint32(dst, uint32(size))
	dst = append(dst, make([]byte, size)...)
	n.FillBytes(dst[len(dst)-size:])

	if n.Sign() < 0 {
		dst[start] = negativeTag
		invert(dst[start+1:])
	}
	return dst
}

func invert(data []byte) {
	for i := range data {
		data[i] = ^data[i]
	}
}

// decode reads a value off the front of data, and returns the rest.
func (v *value) decode(data []byte) []byte {
	tag := data[0]
	data = data[1:]
	v.null = tag == nullTag || tag == lastNullTag

	switch tag {
	case numberTag:
		end := lengthSize + binary.BigEndian.Uint32(data)
		v.n.SetBytes(data[lengthSize:end])
		return data[end:]

	case negativeTag:
		end := lengthSize + ^binary.BigEndian.Uint32(data)
		magnitude := bytes.Clone(data[lengthSize:end])
		invert(magnitude)
		v.n.SetBytes(magnitude)
		v.n.Neg(&v.n)
		return data[end:]

	case textTag:
		text, rest, _ := bytes.Cut(data, endOfText)
		v.text = append(v.text[:0], text...)
		if bytes.IndexByte(text, 0) >= 0 {
			v.text = bytes.ReplaceAll(text, escapedZero, zeroByte)
		}
		return rest
	}
	return data
}
