package rows

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/tmthrgd/go-hex"
)

// Column is the values of one field: words, or texts laid end to end.
type Column struct {
	Words []uint64
	// Bytes may be appended to directly; End then closes the value.
	Bytes []byte
	ends  []uint32
	// nulls lists the rows that are NULL, ascending. Their values are zero or empty.
	nulls []uint32
	text  bool
}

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

// AddHex appends bytes as 0x hex text.
func (c *Column) AddHex(v []byte) {
	c.Bytes = AppendHex(c.Bytes, v)
	c.End()
}

// AppendHex appends the form that bytes take in every table.
func AppendHex(dst, v []byte) []byte {
	start := len(dst) + len("0x")
	dst = append(slices.Grow(dst, 2+2*len(v)), '0', 'x')[:start+2*len(v)]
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

func (c *Column) offset(row int) uint32 {
	if row == 0 {
		return 0
	}
	return c.ends[row-1]
}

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
	c.ends = slices.Grow(c.ends, hi-lo)
	shift := uint32(len(c.Bytes)) - src.offset(lo)
	for _, end := range src.ends[lo:hi] {
		c.ends = append(c.ends, end+shift)
	}
	c.Bytes = append(c.Bytes, src.Bytes[src.offset(lo):src.offset(hi)]...)
}

// Repeat appends one row of a column of the same type several times.
func (c *Column) Repeat(src *Column, row, times int) {
	if c.text {
		c.Bytes, c.ends = slices.Grow(c.Bytes, times*len(src.Text(row))), slices.Grow(c.ends, times)
	}
	for isNull := src.IsNull(row); times > 0; times-- {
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

func (c *Column) truncate(rows int) {
	c.nulls = c.nulls[:len(c.nullsIn(0, rows))]
	if c.text {
		c.Bytes, c.ends = c.Bytes[:c.offset(rows)], c.ends[:rows]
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
