package decode

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/go-faster/jx"
)

// members walks JSON objects. A document's objects tend to be alike, so the text
// between two values is parsed only where it differs from the last object's.
// It works with offsets, which unlike slices cost the garbage collector nothing.
type members struct {
	text    []byte
	at      int
	keys    []string
	leads   []lead
	decoder jx.Decoder
}

// span is a part of the text. An empty one stands for no value.
type span struct{ start, end int }

// lead is the text before a value, with the place of its key in keys or -1.
type lead struct {
	span
	column int
	closes bool
	// last is the string that followed it most recently.
	last span
}

// peek returns the next byte that is not white space, or zero at the end.
func (m *members) peek() byte {
	for ; m.at < len(m.text); m.at++ {
		if c := m.text[m.at]; c > ' ' || c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return c
		}
	}
	return 0
}

func (m *members) take(b byte) bool {
	if m.peek() != b {
		return false
	}
	m.at++
	return true
}

// repeats takes text that is the same as an earlier part.
func (m *members) repeats(earlier span) bool {
	if earlier.start == earlier.end || !bytes.HasPrefix(m.text[m.at:], m.text[earlier.start:earlier.end]) {
		return false
	}
	m.at += earlier.end - earlier.start
	return true
}

// digitsEnd returns the end of the digits from an offset on, looking at eight at a time.
func digitsEnd(text []byte, at int) int {
	const ones = 0x0101010101010101
	for ; at+8 <= len(text); at += 8 {
		word := binary.LittleEndian.Uint64(text[at:]) ^ '0'*ones
		if others := (word + (0x80-10)*ones | word) & (0x80 * ones); others != 0 {
			return at + bits.TrailingZeros64(others)/8
		}
	}
	for at < len(text) && text[at]-'0' <= 9 {
		at++
	}
	return at
}

// plainNumber takes digits with an optional fraction, the commonest of values.
func (m *members) plainNumber() bool {
	text, start := m.text, m.at
	end := digitsEnd(text, start)
	if end == start || end == len(text) || text[start] == '0' && end > start+1 {
		return false
	}
	if text[end] == '.' {
		if end = digitsEnd(text, end+1); text[end-1] == '.' || end == len(text) {
			return false
		}
	}
	if text[end] != ',' && text[end] != '}' {
		return false
	}
	m.at = end
	return true
}

// value takes the next value, or returns an empty span if that is not valid JSON.
func (m *members) value() span {
	m.peek()
	start := m.at
	if !m.plainNumber() {
		m.decoder.ResetBytes(m.text[start:])
		raw, _ := m.decoder.Raw()
		m.at += len(raw)
	}
	return span{start, m.at}
}

// object fills values, by key, from an object whose opening brace has been taken.
func (m *members) object(values []span) (valid bool) {
	clear(values)
	for n := 0; ; n++ {
		if (n == len(m.leads) || !m.repeats(m.leads[n].span)) && !m.learnLead(n) {
			return false
		}
		l, value := &m.leads[n], span{start: m.at}
		if l.closes {
			return true
		}
		if m.repeats(l.last) {
			value.end = m.at
		} else if value = m.value(); value.start == value.end {
			return false
		} else if m.text[value.start] == '"' {
			l.last = value
		}
		if l.column >= 0 {
			values[l.column] = value
		}
	}
}

func (m *members) learnLead(n int) (valid bool) {
	l := lead{span: span{start: m.at}}
	if l.closes = m.take('}'); !l.closes {
		if n > 0 && !m.take(',') {
			return false
		}
		name := m.value()
		key, err := jx.DecodeBytes(m.text[name.start:name.end]).Str()
		if err != nil || !m.take(':') {
			return false
		}
		m.peek()
		l.column = slices.Index(m.keys, key)
	}
	l.end = m.at
	m.leads = append(m.leads[:n], l)
	return true
}
