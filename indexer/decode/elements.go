package decode

import (
	"bytes"
	"cmp"
	"strconv"
	"strings"

	"encoding/json"
	"fmt"

	"github.com/ethereum/go-ethereum/common"
	"github.com/go-faster/jx"
	hex "github.com/tmthrgd/go-hex"

	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// elements streams a document's objects into columns.
type elements struct {
	*nest.Document
	members
	// fields and columns are the declared ones.
	fields  []rows.Field
	columns []rows.Column
	count   int
	// values holds the current object's raw value for each column.
	values []span
}

const notJSON = "not valid JSON"

// parseElements fills the declared columns of an empty table with all of a
// document's rows, or returns the reason why it has none.
func parseElements(d *nest.Document, content []byte, table *rows.Table) (count int, reason string) {
	first := len(nest.PositionFields(d.On))
	e := elements{
		Document: d, members: members{text: content, keys: d.Keys},
		fields: table.Fields[first:], columns: table.Columns[first:], values: make([]span, len(d.Keys)),
	}
	isArray := e.take('[')
	for more := !isArray || !e.take(']'); more; {
		if e.count == 64 {
			table.Reserve(float64(len(content)) / float64(e.at))
		}
		if reason := e.element(); reason != "" {
			return 0, reason
		}
		if more = isArray && !e.take(']'); more && !e.take(',') {
			return 0, notJSON
		}
	}
	if e.peek(); e.at < len(content) {
		return 0, notJSON
	}
	return e.count, ""
}

func (e *elements) element() (reason string) {
	if kind := jx.Raw(e.text[e.at:]).Type(); kind != jx.Object && kind != jx.Invalid {
		return fmt.Sprintf("element %d is not an object", e.count)
	} else if uint64(e.count) == e.MaxRows {
		return fmt.Sprintf("more than max_rows (%d) elements", e.MaxRows)
	} else if !e.take('{') || !e.object(e.values) {
		return notJSON
	}
	for i, value := range e.values {
		if t := e.fields[i].Type; !addValue(&e.columns[i], t, e.text[value.start:value.end]) {
			return fmt.Sprintf("element %d: %s is not a %s", e.count, e.Keys[i], t)
		}
	}
	e.count++
	return ""
}

func addValue(c *rows.Column, t rows.Type, value []byte) bool {
	if len(value) == 0 || value[0] == 'n' {
		c.AddNull()
		return true
	}
	isString := value[0] == '"'
	if isString && bytes.IndexByte(value, '\\') < 0 {
		value = value[1 : len(value)-1]
	} else if isString {
		var text string
		_ = json.Unmarshal(value, &text) // it has been validated
		value = []byte(text)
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
	if len(value) == 0 || value[0] != '-' && value[0]-'0' > 9 || isString && (value[len(value)-1]-'0' > 9 || !jx.Valid(value)) {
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

func addSpelledAddress(c *rows.Column, text []byte) bool {
	var address common.Address
	if len(text) != 2+2*len(address) || !bytes.EqualFold(text[:2], []byte("0x")) {
		return false
	}
	_, err := hex.Decode(address[:], text[2:])
	c.AddHex(address[:])
	return err == nil
}

// wholeNumber reads a JSON number whose exact value is a 64-bit integer.
func wholeNumber(text []byte, signed bool) (word uint64, ok bool) {
	if len(text) < 19 && digitsEnd(text, 0) == len(text) {
		for _, digit := range text {
			word = 10*word + uint64(digit-'0')
		}
		return word, true
	}
	mantissa, power, _ := strings.Cut(strings.ToLower(string(text)), "e")
	whole, fraction, _ := strings.Cut(strings.TrimPrefix(mantissa, "-"), ".")
	digits := strings.TrimRight(whole+fraction, "0")
	if digits == "" {
		return 0, true
	}
	exponent, err := strconv.ParseInt(cmp.Or(power, "0"), 10, 32)
	zeros := int(exponent) + len(whole) - len(digits)
	if err != nil || zeros < 0 || zeros >= len("18446744073709551615") {
		return 0, false
	}
	word, err = strconv.ParseUint(digits+strings.Repeat("0", zeros), 10, 64)
	if text[0] == '-' {
		return -word, err == nil && signed && word <= 1<<63
	}
	return word, err == nil && (!signed || word < 1<<63)
}
