package rows

import (
	"bytes"
	"slices"
	"sort"
	"strconv"

	"github.com/tmthrgd/go-hex"
)

// Column is the values of one field: words, or texts laid end to end.
type Column struct {
	Words []uint64
	// Bytes may be appended to directly; End then closes the value.
	Bytes []byte
	// ends says where in Bytes each text ends.
	ends []uint32
	// nulls lists the rows that are NULL, ascending. Their values are zero or empty.
	nulls []uint32
	text  bool
}

// NewColumn returns an empty column.
func NewColumn(t Type) *Column { return &Column{text: t.IsText()} }

// Len is the number of values.
func (c *Column) Len() int { return len(c.Words) + len(c.ends) }

// AddWord appends an integer, or a bool as 0 or 1.
func (c *Column) AddWord(v uint64) { c.Words = append(c.Words, v) }

// AddBool appends a bool.
func (c *Column) AddBool(v bool) {
	if v {
		c.AddWord(1)
	} else {
		c.AddWord(0)
	}
}

// End closes the text that has been appended to Bytes.
func (c *Column) End() { c.ends = append(c.ends, uint32(len(c.Bytes))) }

// AddText appends a text.
func (c *Column) AddText(v []byte) {
	c.Bytes = append(c.Bytes, v...)
	c.End()
}

// AddString appends a text.
func (c *Column) AddString(v string) {
	c.Bytes = append(c.Bytes, v...)
	c.End()
}

// AddTexts appends the texts that lie in data between each offset and the next.
func (c *Column) AddTexts(data []byte, offsets []uint32) {
	c.addTexts(data, offsets[0], offsets[1:])
}

// addTexts appends texts that lie end to end in data, from start on.
func (c *Column) addTexts(data []byte, start uint32, ends []uint32) {
	if len(ends) == 0 {
		return
	}

	shift := uint32(len(c.Bytes)) - start
	c.ends = slices.Grow(c.ends, len(ends))
	for _, end := range ends {
		c.ends = append(c.ends, end+shift)
	}
	c.Bytes = append(c.Bytes, data[start:ends[len(ends)-1]]...)
}

// Grow makes room for about this many more values, whose texts take this many bytes.
func (c *Column) Grow(values, textBytes int) {
	if !c.text {
		c.Words = slices.Grow(c.Words, values)
		return
	}
	c.ends = slices.Grow(c.ends, values)
	c.Bytes = slices.Grow(c.Bytes, textBytes+textBytes/16)
}

// AddHex appends bytes as 0x hex text.
func (c *Column) AddHex(v []byte) {
	c.Bytes = AppendHex(c.Bytes, v)
	c.End()
}

// AppendHex appends the form that bytes take in every table.
func AppendHex(dst, v []byte) []byte {
	start := len(dst) + len("0x")
	dst = slices.Grow(dst, 2+2*len(v))
	dst = append(dst, '0', 'x')
	dst = dst[:start+2*len(v)]
	hex.Encode(dst[start:], v)
	return dst
}

// AddNull appends a NULL.
func (c *Column) AddNull() {
	c.nulls = append(c.nulls, uint32(c.Len()))
	if c.text {
		c.End()
	} else {
		c.AddWord(0)
	}
}

// IsNull reports whether a row is NULL.
func (c *Column) IsNull(row int) bool { return len(c.nulls) > 0 && len(c.nullsIn(row, row+1)) > 0 }

// Text returns a row's text, without copying it.
func (c *Column) Text(row int) []byte { return c.Bytes[c.offset(row):c.ends[row]] }

// offset returns where in Bytes a row starts.
func (c *Column) offset(row int) uint32 {
	if row == 0 {
		return 0
	}
	return c.ends[row-1]
}

// nullsIn returns those of the rows lo to hi-1 that are NULL.
func (c *Column) nullsIn(lo, hi int) []uint32 {
	first, _ := slices.BinarySearch(c.nulls, uint32(lo))
	end, _ := slices.BinarySearch(c.nulls, uint32(hi))
	return c.nulls[first:end]
}

// AddFrom appends rows lo to hi-1 of a column of the same type.
func (c *Column) AddFrom(src *Column, lo, hi int) {
	for _, row := range src.nullsIn(lo, hi) {
		c.nulls = append(c.nulls, row-uint32(lo)+uint32(c.Len()))
	}
	if !c.text {
		c.Words = append(c.Words, src.Words[lo:hi]...)
		return
	}
	c.addTexts(src.Bytes, src.offset(lo), src.ends[lo:hi])
}

// Repeat appends one row of a column of the same type several times.
func (c *Column) Repeat(src *Column, row, times int) {
	if c.text {
		c.Bytes = slices.Grow(c.Bytes, times*len(src.Text(row)))
		c.ends = slices.Grow(c.ends, times)
	}

	isNull := src.IsNull(row)
	for range times {
		switch {
		case isNull:
			c.AddNull()
		case c.text:
			c.AddText(src.Text(row))
		default:
			c.AddWord(src.Words[row])
		}
	}
}

// Truncate keeps the first rows.
func (c *Column) Truncate(rows int) {
	c.nulls = c.nulls[:len(c.nullsIn(0, rows))]
	if c.text {
		c.Bytes = c.Bytes[:c.offset(rows)]
		c.ends = c.ends[:rows]
	} else {
		c.Words = c.Words[:rows]
	}
}

// Format spells out a value of the given type for people.
func (c *Column) Format(t Type, row int) string {
	switch {
	case c.IsNull(row):
		return "NULL"
	case t == Bool:
		return strconv.FormatBool(c.Words[row] != 0)
	case t == Int:
		return strconv.FormatInt(int64(c.Words[row]), 10)
	case t == Uint:
		return strconv.FormatUint(c.Words[row], 10)
	}
	return string(c.Text(row))
}

// Equal reports whether a row holds the same value as a row of another column.
func (c *Column) Equal(row int, other *Column, otherRow int) bool {
	if c.IsNull(row) != other.IsNull(otherRow) {
		return false
	}
	if c.text {
		return bytes.Equal(c.Text(row), other.Text(otherRow))
	}
	return c.Words[row] == other.Words[otherRow]
}

// Size is the logical size of rows lo to hi-1: 8 bytes for a word, and 4 plus its length for a text.
func (c *Column) Size(lo, hi int) int {
	if c.text {
		return 4*(hi-lo) + int(c.offset(hi)-c.offset(lo))
	}
	return 8 * (hi - lo)
}

// Reaching returns the lowest end for which rows lo to end-1 have at least the given
// logical size. It returns hi if rows lo to hi-1 are smaller than that.
func (c *Column) Reaching(lo, hi, size int) int {
	return lo + sort.Search(hi-lo, func(n int) bool { return c.Size(lo, lo+n) >= size })
}

// Nulls lists the rows that are NULL, ascending.
func (c *Column) Nulls() []uint32 { return c.nulls }

// AppendOffsets appends where in Bytes each text that is not NULL starts, and where the last ends.
func (c *Column) AppendOffsets(dst []uint32) []uint32 {
	dst = append(dst, 0)
	next := uint32(0)
	for _, null := range c.nulls {
		dst = append(dst, c.ends[next:null]...)
		next = null + 1
	}
	return append(dst, c.ends[next:]...)
}

// AppendWords appends the words that are not NULL.
func (c *Column) AppendWords(dst []int64) []int64 {
	nulls := c.nulls
	for row, word := range c.Words {
		if len(nulls) > 0 && nulls[0] == uint32(row) {
			nulls = nulls[1:]
		} else {
			dst = append(dst, int64(word))
		}
	}
	return dst
}
