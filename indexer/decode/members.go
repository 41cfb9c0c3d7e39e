package decode

import (
	"bytes"
	"slices"

	"github.com/go-faster/jx"
)

// members walks JSON objects. A document's objects tend to be alike, so the text
// between two values is parsed only where it differs from the last object's.
type members struct {
	rest    []byte
	keys    []string
	leads   []lead
	decoder jx.Decoder
}

// lead is the text before a value, with the place of its key in keys or -1.
type lead struct {
	text   []byte
	column int
	closes bool
}

// peek returns the next byte that is not white space, or zero at the end.
func (m *members) peek() byte {
	if len(m.rest) > 0 && m.rest[0] <= ' ' {
		m.rest = bytes.TrimLeft(m.rest, " \t\r\n")
	}
	if len(m.rest) == 0 {
		return 0
	}
	return m.rest[0]
}

func (m *members) take(b byte) bool {
	if m.peek() != b {
		return false
	}
	m.rest = m.rest[1:]
	return true
}

// value returns the next value's text, or nil if that is not valid JSON.
func (m *members) value() []byte {
	m.peek()
	m.decoder.ResetBytes(m.rest)
	raw, _ := m.decoder.Raw()
	m.rest = m.rest[len(raw):]
	return raw
}

// object fills values, by key, from an object whose opening brace has been taken.
func (m *members) object(values [][]byte) (valid bool) {
	clear(values)
	for n := 0; ; n++ {
		if n < len(m.leads) && bytes.HasPrefix(m.rest, m.leads[n].text) {
			m.rest = m.rest[len(m.leads[n].text):]
		} else if !m.learnLead(n) {
			return false
		}
		l := &m.leads[n]
		if l.closes {
			return true
		}
		if value := m.value(); value == nil {
			return false
		} else if l.column >= 0 {
			values[l.column] = value
		}
	}
}

func (m *members) learnLead(n int) (valid bool) {
	start := m.rest
	l := lead{closes: m.take('}')}
	if !l.closes {
		if n > 0 && !m.take(',') {
			return false
		}
		key, err := jx.DecodeBytes(m.value()).Str()
		if err != nil || !m.take(':') {
			return false
		}
		m.peek()
		l.column = slices.Index(m.keys, key)
	}
	l.text = start[:len(start)-len(m.rest)]
	m.leads = append(m.leads[:n], l)
	return true
}
