package decode

import (
	"encoding/binary"
	"unicode/utf8"

	"github.com/go-faster/jx"

	"github.com/mynah-indexer/mynah/indexer/abi"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

const (
	wordSize = abi.WordSize
	// addressStart and uint64Start are where in a word an address and a 64-bit number begin.
	addressStart = wordSize - 20
	uint64Start  = wordSize - 8
)

// reader decodes the values of one row. Each value is given as the data from
// its start onwards, which for a static type is known to be long enough.
type reader struct {
	flaws Flaws
	// budget is how many more bytes the row may take.
	budget int
}

// spend takes bytes from the budget, and reports whether it had them.
func (r *reader) spend(bytes int) bool {
	r.budget -= bytes
	return r.budget >= 0
}

// locate finds the value whose head is at an offset in its frame, which is the encoding of a tuple or an array.
func locate(t *abi.Type, frame []byte, offset int) ([]byte, error) {
	if len(frame) < offset+t.HeadSize {
		return nil, errShort
	}
	if !t.Dynamic {
		return frame[offset:], nil
	}

	start, err := readSize(frame[offset:], len(frame))
	return frame[start:], err
}

// readSize reads an offset or a length that may be no greater than most.
func readSize(data []byte, most int) (int, error) {
	if len(data) < wordSize || !filled(data[:uint64Start], 0) {
		return 0, errOffset
	}

	size := binary.BigEndian.Uint64(data[uint64Start:])
	if size > uint64(max(most, 0)) {
		return 0, errOffset
	}
	return int(size), nil
}

// elementsOf returns the number of an array's elements, and their frame.
func elementsOf(t *abi.Type, value []byte) (length int, frame []byte, err error) {
	if t.Kind == abi.Array {
		return t.Size, value, nil
	}

	length, err = readSize(value, len(value))
	if err != nil {
		return 0, nil, err
	}
	return length, value[wordSize:], nil
}

func filled(data []byte, with byte) bool {
	for _, b := range data {
		if b != with {
			return false
		}
	}
	return true
}

// fits reports whether a word is a value of its type.
func fits(t *abi.Type, word []byte) bool {
	padding := wordSize - t.Size/8
	switch t.Kind {
	case abi.Uint:
		return filled(word[:padding], 0)
	case abi.Int:
		sign := byte(int8(word[padding]) >> 7)
		return filled(word[:padding], sign)
	case abi.Bool:
		return filled(word[:wordSize-1], 0) && word[wordSize-1] <= 1
	case abi.FixedBytes:
		return filled(word[t.Size:wordSize], 0)
	default:
		return true
	}
}

// store appends a parameter's value to its column.
func (r *reader) store(p *param, value []byte, column *rows.Column) error {
	var err error
	switch p.column {
	case rows.Uint, rows.Int, rows.Bool:
		if !fits(p.abiType, value) {
			return errRange
		}
		column.AddWord(binary.BigEndian.Uint64(value[uint64Start:]))
		return nil

	case rows.JSON:
		w := jx.Writer{Buf: column.Bytes}
		err = r.writeJSON(&w, p.abiType, value)
		column.Bytes = w.Buf

	default:
		column.Bytes, err = r.appendText(column.Bytes, p.abiType, value)
	}

	column.End()
	return err
}

// appendText appends a value that is neither a bool, an array nor a tuple.
func (r *reader) appendText(dst []byte, t *abi.Type, value []byte) ([]byte, error) {
	if !fits(t, value) {
		return dst, errRange
	}

	switch t.Kind {
	case abi.Uint, abi.Int:
		return appendNumber(dst, value[:wordSize], t.Kind == abi.Int, t.Decimals), nil
	case abi.Address:
		// Two loads that overlap cover the twelve bytes above the address.
		if binary.BigEndian.Uint64(value)|binary.BigEndian.Uint64(value[addressStart-8:]) != 0 {
			r.flaws.DirtyAddress = true
		}
		return rows.AppendHex(dst, value[addressStart:wordSize]), nil
	case abi.FixedBytes:
		return rows.AppendHex(dst, value[:t.Size]), nil
	default:
		return r.appendContent(dst, t, value)
	}
}

// appendContent appends a string or bytes.
func (r *reader) appendContent(dst []byte, t *abi.Type, value []byte) ([]byte, error) {
	// Old compilers leave out the padding after the last value, so none is required.
	length, err := readSize(value, len(value)-wordSize)
	if err != nil {
		return dst, err
	}
	if !r.spend(length) {
		return dst, errExpansion
	}

	content := value[wordSize : wordSize+length]
	switch {
	case t.Kind == abi.Bytes:
		return rows.AppendHex(dst, content), nil
	case utf8.Valid(content):
		return append(dst, content...), nil
	default:
		// The way through runes turns each invalid byte into U+FFFD.
		r.flaws.InvalidUTF8 = true
		return append(dst, string([]rune(string(content)))...), nil
	}
}

// writeJSON writes an array, a tuple or a value within one.
func (r *reader) writeJSON(w *jx.Writer, t *abi.Type, value []byte) error {
	if !r.spend(wordSize) {
		return errExpansion
	}

	switch t.Kind {
	case abi.Tuple:
		return r.writeTuple(w, t, value)

	case abi.Array, abi.Slice:
		return r.writeArray(w, t, value)

	case abi.Bool:
		if !fits(t, value) {
			return errRange
		}
		w.Bool(value[wordSize-1] == 1)
		return nil

	case abi.String:
		text, err := r.appendText(nil, t, value)
		w.ByteStr(text)
		return err

	default:
		// Digits and hex need no escapes.
		text, err := r.appendText(append(w.Buf, '"'), t, value)
		text = append(text, '"')
		w.Buf = text
		return err
	}
}

// writeMember writes the element of a tuple or an array whose head is at offset.
func (r *reader) writeMember(w *jx.Writer, t *abi.Type, frame []byte, offset int) error {
	value, err := locate(t, frame, offset)
	if err != nil {
		return err
	}
	return r.writeJSON(w, t, value)
}

func (r *reader) writeArray(w *jx.Writer, t *abi.Type, value []byte) error {
	length, frame, err := elementsOf(t, value)
	if err != nil {
		return err
	}

	w.ArrStart()
	for i := range length {
		if i > 0 {
			w.Comma()
		}
		if err := r.writeMember(w, t.Elem, frame, i*t.Elem.HeadSize); err != nil {
			return err
		}
	}
	w.ArrEnd()
	return nil
}

func (r *reader) writeTuple(w *jx.Writer, t *abi.Type, frame []byte) error {
	brackets := "[]"
	if t.Keyed {
		brackets = "{}"
	}

	w.Buf = append(w.Buf, brackets[0])
	offset := 0
	for i, field := range t.Fields {
		if i > 0 {
			w.Comma()
		}
		if t.Keyed {
			w.FieldStart(field.Name)
		}
		if err := r.writeMember(w, field.Type, frame, offset); err != nil {
			return err
		}
		offset += field.Type.HeadSize
	}
	w.Buf = append(w.Buf, brackets[1])
	return nil
}
