package decode

import (
	"encoding/binary"
	"slices"
	"unicode/utf8"

	"github.com/go-faster/jx"

	"github.com/mynah-indexer/mynah/indexer/abi"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

var be = binary.BigEndian

// reader decodes the values of one row. Each value is given as the data from
// its start onwards, which for a static type is known to be long enough.
type reader struct {
	Flaws
	budget int
}

// locate finds the value whose head is at the given offset of its tuple or array.
func locate(t *abi.Type, frame []byte, offset int) ([]byte, error) {
	if len(frame) < offset+t.HeadSize {
		return nil, errShort
	}
	if !t.Dynamic {
		return frame[offset:], nil
	}
	start, err := size(frame[offset:], len(frame))
	return frame[start:], err
}

// size reads an offset or a length that may be no greater than most.
func size(data []byte, most int) (int, error) {
	if len(data) < 32 || !filled(data[:24], 0) || be.Uint64(data[24:]) > uint64(max(most, 0)) {
		return 0, errOffset
	}
	return int(be.Uint64(data[24:])), nil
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
	switch pad := 32 - t.Size/8; t.Kind {
	case abi.Uint:
		return filled(word[:pad], 0)
	case abi.Int:
		return filled(word[:pad], byte(int8(word[pad])>>7))
	case abi.Bool:
		return filled(word[:31], 0) && word[31] <= 1
	case abi.FixedBytes:
		return filled(word[t.Size:32], 0)
	default:
		return true
	}
}

func (r *reader) store(s *step, value []byte, c *rows.Column) (err error) {
	switch s.column {
	case rows.Uint, rows.Int, rows.Bool:
		if !fits(s.t, value) {
			return errRange
		}
		c.AddWord(be.Uint64(value[24:]))
		return nil
	case rows.JSON:
		w := jx.Writer{Buf: c.Bytes}
		err = r.json(&w, s.t, value)
		c.Bytes = w.Buf
	default:
		c.Bytes, err = r.text(c.Bytes, s.t, value)
	}
	c.End()
	return err
}

// text appends a value that is neither a bool, an array nor a tuple.
func (r *reader) text(dst []byte, t *abi.Type, value []byte) ([]byte, error) {
	if !fits(t, value) {
		return dst, errRange
	}
	switch t.Kind {
	case abi.Uint, abi.Int:
		return appendNumber(dst, value[:32], t.Kind == abi.Int, t.Decimals), nil
	case abi.Address:
		r.DirtyAddress = r.DirtyAddress || be.Uint64(value)|be.Uint64(value[4:]) != 0
		return rows.AppendHex(dst, value[12:32]), nil
	case abi.FixedBytes:
		return rows.AppendHex(dst, value[:t.Size]), nil
	default:
	}
	// Old compilers leave out the padding after the last value, so none is required.
	length, err := size(value, len(value)-32)
	if err != nil {
		return dst, err
	}
	if r.budget -= length; r.budget < 0 {
		return dst, errExpansion
	}
	content := value[32 : 32+length]
	if t.Kind == abi.Bytes {
		return rows.AppendHex(dst, content), nil
	}
	if !utf8.Valid(content) {
		r.InvalidUTF8 = true
		return append(dst, string([]rune(string(content)))...), nil
	}
	return append(dst, content...), nil
}

func (r *reader) json(w *jx.Writer, t *abi.Type, value []byte) (err error) {
	if r.budget -= 32; r.budget < 0 {
		return errExpansion
	}
	switch t.Kind {
	case abi.Tuple:
		return r.tuple(w, t, value)
	case abi.Array:
		return r.array(w, t.Elem, t.Size, value)
	case abi.Slice:
		length, err := size(value, len(value))
		if err != nil {
			return err
		}
		return r.array(w, t.Elem, length, value[32:])
	case abi.Bool:
		if !fits(t, value) {
			return errRange
		}
		w.Bool(value[31] == 1)
	case abi.String:
		var text []byte
		text, err = r.text(nil, t, value)
		w.ByteStr(text)
	default:
		w.Buf, err = r.text(append(w.Buf, '"'), t, value)
		w.Buf = append(w.Buf, '"')
	}
	return err
}

// member appends the element of a tuple or an array whose head is at offset.
func (r *reader) member(w *jx.Writer, t *abi.Type, frame []byte, offset int) error {
	value, err := locate(t, frame, offset)
	if err != nil {
		return err
	}
	return r.json(w, t, value)
}

func (r *reader) array(w *jx.Writer, elem *abi.Type, length int, frame []byte) error {
	w.ArrStart()
	for i := range length {
		if i > 0 {
			w.Comma()
		}
		if err := r.member(w, elem, frame, i*elem.HeadSize); err != nil {
			return err
		}
	}
	w.ArrEnd()
	return nil
}

func (r *reader) tuple(w *jx.Writer, t *abi.Type, frame []byte) error {
	brackets := "{}"
	if len(t.Fields) == 0 || slices.ContainsFunc(t.Fields, func(f abi.Param) bool { return f.Name == "" }) {
		brackets = "[]"
	}
	w.Buf = append(w.Buf, brackets[0])
	offset := 0
	for i, f := range t.Fields {
		if i > 0 {
			w.Comma()
		}
		if brackets == "{}" {
			w.FieldStart(f.Name)
		}
		if err := r.member(w, f.Type, frame, offset); err != nil {
			return err
		}
		offset += f.Type.HeadSize
	}
	w.Buf = append(w.Buf, brackets[1])
	return nil
}
