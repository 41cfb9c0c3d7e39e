package decode

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/go-faster/jx"
)

// objectWalker picks the values of some keys out of JSON objects.
//
// A document's objects tend to be alike. So the walker remembers the text
// between the values of the last object, and parses that text only where the next
// object differs. It works with offsets, which unlike slices cost the garbage
// collector nothing. BenchmarkObjectWalker holds it against plain use of jx.
type objectWalker struct {
	text []byte
	at   int
	keys []string
	// leads are those of the last object, in order.
	leads   []lead
	decoder jx.Decoder
}

// span is a part of the text. An empty one stands for no value.
type span struct{ start, end int }

func (s span) empty() bool { return s.start == s.end }

// lead is the text before a value, such as `, "name": `, or the text that closes an object.
type lead struct {
	text   span
	closes bool
	// column is the place of its key in keys, or -1.
	column int
	// lastString is the string that followed it most recently.
	lastString span
}

// object takes an object, and fills values with what it has under each of the keys.
func (w *objectWalker) object(values []span) (valid bool) {
	if !w.take('{') {
		return false
	}

	clear(values)
	for n := 0; ; n++ {
		known := n < len(w.leads) && w.takeRepeat(w.leads[n].text)
		if !known && !w.learnLead(n) {
			return false
		}
		lead := &w.leads[n]
		if lead.closes {
			return true
		}

		value := span{start: w.at}
		if w.takeRepeat(lead.lastString) {
			value.end = w.at
		} else {
			value = w.value()
			if value.empty() {
				return false
			}
			if w.text[value.start] == '"' {
				lead.lastString = value
			}
		}

		if lead.column >= 0 {
			values[lead.column] = value
		}
	}
}

// learnLead parses an object's nth lead, which replaces the remembered ones from there on.
func (w *objectWalker) learnLead(n int) (valid bool) {
	next := lead{text: span{start: w.at}}
	next.closes = w.take('}')
	if !next.closes {
		if n > 0 && !w.take(',') {
			return false
		}

		name := w.value()
		key, err := jx.DecodeBytes(w.text[name.start:name.end]).Str()
		if err != nil || !w.take(':') {
			return false
		}
		w.skipSpace()
		next.column = slices.Index(w.keys, key)
	}

	next.text.end = w.at
	w.leads = append(w.leads[:n], next)
	return true
}

func (w *objectWalker) skipSpace() {
	for w.at < len(w.text) {
		c := w.text[w.at]
		if c > ' ' || c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return
		}
		w.at++
	}
}

// take takes a byte, if it is the next one after any white space.
func (w *objectWalker) take(b byte) bool {
	w.skipSpace()
	if w.at == len(w.text) || w.text[w.at] != b {
		return false
	}
	w.at++
	return true
}

// takeRepeat takes text that is the same as an earlier part.
func (w *objectWalker) takeRepeat(earlier span) bool {
	if earlier.empty() || !bytes.HasPrefix(w.text[w.at:], w.text[earlier.start:earlier.end]) {
		return false
	}
	w.at += earlier.end - earlier.start
	return true
}

// value takes the next value, or returns an empty span if that is not valid JSON.
func (w *objectWalker) value() span {
	w.skipSpace()
	start := w.at
	if !w.takePlainNumber() {
		w.decoder.ResetBytes(w.text[start:])
		raw, _ := w.decoder.Raw()
		w.at += len(raw)
	}
	return span{start: start, end: w.at}
}

// takePlainNumber takes digits with an optional fraction, the commonest of values.
// It leaves to the library every number that it is not sure of.
func (w *objectWalker) takePlainNumber() bool {
	text := w.text
	start := w.at
	end := digitsEnd(text, start)
	if end == start || end == len(text) || text[start] == '0' && end > start+1 {
		return false
	}

	if text[end] == '.' {
		end = digitsEnd(text, end+1)
		if text[end-1] == '.' || end == len(text) {
			return false
		}
	}

	if text[end] != ',' && text[end] != '}' {
		return false
	}
	w.at = end
	return true
}

// digitsEnd returns the end of the digits from an offset on. It looks at eight bytes at a time.
func digitsEnd(text []byte, at int) int {
	const ones = 0x0101010101010101
	for ; at+8 <= len(text); at += 8 {
		// Digits become 0 to 9. Adding 118 then sets the top bit of every other byte that lacks it.
		word := binary.LittleEndian.Uint64(text[at:]) ^ '0'*ones
		others := (word + (0x80-10)*ones | word) & (0x80 * ones)
		if others != 0 {
			return at + bits.TrailingZeros64(others)/8
		}
	}

	for at < len(text) && isDigit(text[at]) {
		at++
	}
	return at
}

func isDigit(c byte) bool { return c-'0' <= 9 }
