package decode

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/big"
	"slices"
	"strconv"

	"github.com/ethereum/go-ethereum/common"
	"github.com/go-faster/jx"

	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// elements streams a document's objects into columns.
type elements struct {
	*nest.Document
	table *rows.Table
	count int
	// values holds the current object's raw value for each column.
	values [][]byte
	// order is the keys of the last object with their columns; objects tend to be alike.
	order   []orderedKey
	problem string
}

type orderedKey struct {
	key    string
	column int
}

// parseElements returns all of a document's rows, or the reason why it has none.
func parseElements(d *nest.Document, content []byte) (table *rows.Table, count int, reason string) {
	first := len(nest.PositionFields(d.On))
	e := elements{Document: d, table: rows.NewTable(&rows.Schema{Fields: d.Rows.Fields[first : first+len(d.Keys)]}), values: make([][]byte, len(d.Keys))}
	decoder := jx.DecodeBytes(content)
	var err error
	if decoder.Next() == jx.Array {
		err = decoder.Arr(func(decoder *jx.Decoder) error {
			if e.count == 64 {
				e.table.Reserve(min(len(content)/64, 1+len(content)/max(1, e.table.Size(0, e.count))/2))
			}
			return e.object(decoder)
		})
	} else {
		err = e.object(decoder)
	}
	switch {
	case e.problem != "":
		return nil, 0, e.problem
	case err != nil || !errors.Is(decoder.Skip(), io.EOF):
		return nil, 0, "not valid JSON"
	}
	return e.table, e.count, ""
}

var errMisfit = errors.New("the document does not fit")

func (e *elements) refuse(format string, args ...any) error {
	e.problem = fmt.Sprintf(format, args...)
	return errMisfit
}

func (e *elements) object(decoder *jx.Decoder) error {
	if kind := decoder.Next(); kind != jx.Object && kind != jx.Invalid {
		return e.refuse("element %d is not an object", e.count)
	} else if uint64(e.count) == e.MaxRows {
		return e.refuse("more than max_rows (%d) elements", e.MaxRows)
	}
	clear(e.values)
	n := 0
	err := decoder.ObjBytes(func(decoder *jx.Decoder, key []byte) error {
		if n >= len(e.order) || e.order[n].key != string(key) {
			e.order = append(e.order[:n], orderedKey{string(key), slices.Index(e.Keys, string(key))})
		}
		decoder.Next() // skips white space, which Raw would keep
		value, err := decoder.Raw()
		if column := e.order[n].column; column >= 0 {
			e.values[column] = value
		}
		n++
		return err
	})
	for i := 0; err == nil && i < len(e.values); i++ {
		if t := e.table.Fields[i].Type; !e.add(&e.table.Columns[i], t, e.values[i]) {
			return e.refuse("element %d: %s is not a %s", e.count, e.Keys[i], t)
		}
	}
	e.count++
	return err
}

func (e *elements) add(c *rows.Column, t rows.Type, value []byte) bool {
	if value == nil || value[0] == 'n' {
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
		c.AddHex(common.FromHex(string(value)))
		return isString && len(value) == 2+2*common.AddressLength && common.IsHexAddress(string(value))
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

// wholeNumber reads a JSON number whose exact value is a 64-bit integer.
func wholeNumber(text []byte, signed bool) (word uint64, ok bool) {
	if n, err := strconv.ParseUint(string(text), 10, 63); err == nil {
		return n, true
	}
	if e := bytes.IndexAny(text, "eE"); len(text) > 1000 || e >= 0 && len(text)-e > len("e-0000") {
		return 0, false
	}
	n, ok := new(big.Rat).SetString(string(text))
	if !ok || !n.IsInt() {
		return 0, false
	} else if signed {
		return uint64(n.Num().Int64()), n.Num().IsInt64()
	}
	return n.Num().Uint64(), n.Num().IsUint64()
}
