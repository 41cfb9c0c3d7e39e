package rows

import (
	"iter"
	"math"
	"slices"
)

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

// Batch is every row of the blocks From to To, inclusive, for all of a nest's
// tables in the order of their names.
type Batch struct {
	From, To uint64
	Tables   []*Table
	leaves   Tree
}

// NewBatch returns an empty batch.
func NewBatch(schemas []*Schema) *Batch {
	b := &Batch{Tables: make([]*Table, len(schemas))}
	for i, s := range schemas {
		b.Tables[i] = NewTable(s)
	}
	return b
}

// Len is the number of rows in all tables.
func (b *Batch) Len() int {
	n := 0
	for _, t := range b.Tables {
		n += t.Len()
	}
	return n
}

// Size is the logical size of all rows.
func (b *Batch) Size() int {
	n := 0
	for _, t := range b.Tables {
		n += t.Size(0, t.Len())
	}
	return n
}

// Reset empties the batch for reuse. A table gives up its memory if most of it
// went unused, so that tables which are busy in turn do not all stay large.
func (b *Batch) Reset() {
	b.leaves = nil
	for i, t := range b.Tables {
		if cap(t.Blocks()) > 4*t.Len()+1024 {
			b.Tables[i] = NewTable(t.Schema)
		} else {
			t.Truncate(0)
		}
	}
}

// AddFrom appends the rows that src has in the blocks from to to.
func (b *Batch) AddFrom(src *Batch, from, to uint64) {
	for i, t := range src.Tables {
		if lo, hi := t.Between(from, to); lo < hi {
			b.Tables[i].AddFrom(t, lo, hi)
		}
	}
}

// Block is a view of one block's rows in a batch.
type Block struct {
	Number uint64
	runs   []run
}

type run struct {
	table  *Table
	lo, hi int
}

// Blocks yields the blocks that have rows. The view is reused between them.
func (b *Batch) Blocks() iter.Seq[*Block] {
	return func(yield func(*Block) bool) {
		var rest []run
		for _, t := range b.Tables {
			if t.Len() > 0 {
				rest = append(rest, run{t, 0, t.Len()})
			}
		}
		var block Block
		for len(rest) > 0 {
			block.Number, block.runs = math.MaxUint64, block.runs[:0]
			for _, r := range rest {
				block.Number = min(block.Number, r.table.Blocks()[r.lo])
			}
			for i := range rest {
				r, lo := &rest[i], rest[i].lo
				for numbers := r.table.Blocks(); r.lo < r.hi && numbers[r.lo] == block.Number; {
					r.lo++
				}
				if r.lo > lo {
					block.runs = append(block.runs, run{r.table, lo, r.lo})
				}
			}
			if !yield(&block) {
				return
			}
			rest = slices.DeleteFunc(rest, func(r run) bool { return r.lo == r.hi })
		}
	}
}

// Len is the number of rows in the block.
func (b *Block) Len() int {
	n := 0
	for _, r := range b.runs {
		n += r.hi - r.lo
	}
	return n
}

// Size is the logical size of the block's rows.
func (b *Block) Size() int {
	n := 0
	for _, r := range b.runs {
		n += r.table.Size(r.lo, r.hi)
	}
	return n
}

// Size is the logical size of rows lo to hi-1.
func (t *Table) Size(lo, hi int) int {
	n := 0
	for i := range t.Columns {
		n += t.Columns[i].Size(lo, hi)
	}
	return n
}

// Slice copies the blocks from to to into a batch of their own.
func (b *Batch) Slice(from, to uint64) *Batch {
	part := &Batch{From: from, To: to}
	for _, t := range b.Tables {
		part.Tables = append(part.Tables, NewTable(t.Schema))
	}
	part.AddFrom(b, from, to)
	return part
}

// Reserve is Table.Reserve for each table.
func (b *Batch) Reserve(times float64) {
	for _, t := range b.Tables {
		t.Reserve(times)
	}
}

// Reserve makes room for the table to become some times as large.
func (t *Table) Reserve(times float64) {
	for i := range t.Columns {
		c := &t.Columns[i]
		c.Words, c.Bytes, c.ends = reserve(c.Words, times), reserve(c.Bytes, times), reserve(c.ends, times)
	}
}

// reserve adds a little, since the estimate is from a sample.
func reserve[T any](s []T, times float64) []T {
	if size := int(times * float64(len(s))); size > cap(s) {
		return append(make([]T, 0, size+size/16), s...)
	}
	return s
}
