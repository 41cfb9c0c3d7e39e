package rows

import "slices"

// Table is some rows of one table, in chain order.
type Table struct {
	*Schema
	Columns []Column
}

// NewTable returns an empty table.
func NewTable(schema *Schema) *Table {
	t := &Table{Schema: schema, Columns: make([]Column, len(schema.Fields))}
	for i, f := range schema.Fields {
		t.Columns[i].text = f.Type.IsText()
	}
	return t
}

// Len is the number of rows.
func (t *Table) Len() int { return t.Columns[0].Len() }

// Blocks is the block_number column.
func (t *Table) Blocks() []uint64 { return t.Columns[0].Words }

// Between returns the rows lo to hi-1 that lie in the blocks from to to.
func (t *Table) Between(from, to uint64) (lo, hi int) {
	lo, _ = slices.BinarySearch(t.Blocks(), from)
	hi, _ = slices.BinarySearch(t.Blocks(), to+1)
	return lo, hi
}

// Truncate keeps the first rows, discarding any half-written row too.
func (t *Table) Truncate(rows int) {
	for i := range t.Columns {
		t.Columns[i].Truncate(rows)
	}
}

// AddFrom appends rows lo to hi-1 of a table with the same schema.
func (t *Table) AddFrom(src *Table, lo, hi int) {
	for i := range t.Columns {
		t.Columns[i].AddFrom(&src.Columns[i], lo, hi)
	}
}

// Row spells out a row for people, by column name.
func (t *Table) Row(row int) map[string]string {
	values := make(map[string]string, len(t.Fields))
	for i, f := range t.Fields {
		values[f.Name] = t.Columns[i].Format(f.Type, row)
	}
	return values
}

// Size is the logical size of rows lo to hi-1.
func (t *Table) Size(lo, hi int) int {
	n := 0
	for i := range t.Columns {
		n += t.Columns[i].Size(lo, hi)
	}
	return n
}

// room is the memory that the table holds, in bytes.
func (t *Table) room() int {
	n := 0
	for i := range t.Columns {
		c := &t.Columns[i]
		n += 8*cap(c.Words) + cap(c.Bytes) + 4*cap(c.ends)
	}
	return n
}

// Reserve makes room for the table to become some times as large.
func (t *Table) Reserve(times float64) {
	for i := range t.Columns {
		c := &t.Columns[i]
		c.Words = reserve(c.Words, times)
		c.Bytes = reserve(c.Bytes, times)
		c.ends = reserve(c.ends, times)
	}
}

// reserve adds a little to what is asked for, since that is estimated from a sample.
func reserve[T any](s []T, times float64) []T {
	size := int(times * float64(len(s)))
	if size <= cap(s) {
		return s
	}
	return append(make([]T, 0, size+size/16), s...)
}
