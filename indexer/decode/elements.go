package decode

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/ethereum/go-ethereum/common"
	"github.com/go-faster/jx"
	hex "github.com/tmthrgd/go-hex"

	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

const notJSON = "not valid JSON"

// elementsToSample is after how many elements the size of the whole table is estimated.
const elementsToSample = 64

// elementParser streams a document's objects into columns.
type elementParser struct {
	document *nest.Document
	walker   objectWalker
	// fields and columns are the declared ones.
	fields  []rows.Field
	columns []rows.Column
	// values holds the current object's raw value for each column.
	values []span
	count  int
}

// parseElements fills the declared columns of an empty table with all of a
// document's rows, or returns the reason why it has none.
func parseElements(d *nest.Document, content []byte, table *rows.Table) (count int, reason string) {
	first := len(nest.PositionFields(d.On))
	p := elementParser{
		document: d,
		walker:   objectWalker{text: content, keys: d.Keys},
		fields:   table.Fields[first:],
		columns:  table.Columns[first:],
		values:   make([]span, len(d.Keys)),
	}
	w := &p.walker

	// A document is an array of objects, or one object.
	isArray := w.take('[')
	more := !isArray || !w.take(']')
	for more {
		if p.count == elementsToSample {
			table.Reserve(float64(len(content)) / float64(w.at))
		}
		if reason := p.addElement(); reason != "" {
			return 0, reason
		}

		more = isArray && !w.take(']')
		if more && !w.take(',') {
			return 0, notJSON
		}
	}

	w.skipSpace()
	if w.at < len(content) {
		return 0, notJSON
	}
	return p.count, ""
}

func (p *elementParser) addElement() (reason string) {
	w := &p.walker
	kind := jx.Raw(w.text[w.at:]).Type()
	if kind != jx.Object && kind != jx.Invalid {
		return fmt.Sprintf("element %d is not an object", p.count)
	}
	if uint64(p.count) == p.document.MaxRows {
		return fmt.Sprintf("more than max_rows (%d) elements", p.document.MaxRows)
	}
	if !w.object(p.values) {
		return notJSON
	}

	for i, value := range p.values {
		t := p.fields[i].Type
		if !addValue(&p.columns[i], t, w.text[value.start:value.end]) {
			return fmt.Sprintf("element %d: %s is not a %s", p.count, p.document.Keys[i], t)
		}
	}
	p.count++
	return ""
}

// addValue appends a valid JSON value to a column, and reports whether it fits the column's type.
func addValue(c *rows.Column, t rows.Type, value []byte) bool {
	if len(value) == 0 || value[0] == 'n' {
		c.AddNull()
		return true
	}

	isString := value[0] == '"'
	if isString {
		value = unquote(value)
	}

	switch t {
	case rows.String:
		c.AddText(value)
		return isString
	case rows.Bool:
		c.AddBool(string(value) == "true")
		return !isString && (value[0] == 't' || value[0] == 'f')
	case rows.Address:
		return isString && addSpelledAddress(c, value)
	default:
	}

	if !isNumber(value, isString) {
		return false
	}
	if t == rows.Decimal {
		c.AddText(value)
		return true
	}
	word, ok := wholeNumber(value, t == rows.Int)
	c.AddWord(word)
	return ok
}

// unquote returns the content of a valid JSON string.
func unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}

	var text string
	_ = json.Unmarshal(quoted, &text) // The walker has validated it.
	return []byte(text)
}

// isNumber reports whether a valid JSON value, or else the content of a string, is a JSON number and nothing more.
func isNumber(value []byte, wasString bool) bool {
	if len(value) == 0 || value[0] != '-' && !isDigit(value[0]) {
		return false
	}
	return !wasString || isDigit(value[len(value)-1]) && jx.Valid(value)
}

func addSpelledAddress(c *rows.Column, text []byte) bool {
	var address common.Address
	if len(text) != len("0x")+2*len(address) || !bytes.EqualFold(text[:2], []byte("0x")) {
		return false
	}

	_, err := hex.Decode(address[:], text[2:])
	c.AddHex(address[:])
	return err == nil
}

// wholeNumber reads a JSON number whose exact value is a 64-bit integer.
func wholeNumber(text []byte, signed bool) (word uint64, ok bool) {
	// So few digits fit either type.
	if len(text) < chunkDigits && digitsEnd(text, 0) == len(text) {
		for _, digit := range text {
			word = 10*word + uint64(digit-'0')
		}
		return word, true
	}

	// An exponent may be too large to compute with, so this works on the digits.
	mantissa, power, _ := strings.Cut(strings.ToLower(string(text)), "e")
	whole, fraction, _ := strings.Cut(strings.TrimPrefix(mantissa, "-"), ".")
	digits := strings.TrimRight(whole+fraction, "0")
	if digits == "" {
		return 0, true
	}

	exponent, err := strconv.ParseInt(cmp.Or(power, "0"), 10, 32)
	zeros := int(exponent) + len(whole) - len(digits)
	if err != nil || zeros < 0 || zeros > chunkDigits {
		return 0, false
	}

	word, err = strconv.ParseUint(digits+strings.Repeat("0", zeros), 10, 64)
	if text[0] == '-' {
		return -word, err == nil && signed && word <= 1<<63
	}
	return word, err == nil && (!signed || word < 1<<63)
}
