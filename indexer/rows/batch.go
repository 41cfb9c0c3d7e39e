package rows

// Batch is every row of the blocks From to To, inclusive, for all of a nest's
// tables in the order of their names.
type Batch struct {
	From, To uint64
	Tables   []*Table
	// leaves is what Leaves returned, once it has been called.
	leaves Tree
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

// keptRoom is the memory in bytes that a batch may keep for reuse, however little of it is used.
const keptRoom = 8 << 20

// Reset empties the batch for reuse. In a large batch, a table gives up its memory if
// most of it went unused, so that tables which are busy in turn do not all stay large.
func (b *Batch) Reset() {
	b.leaves = nil
	room := 0
	for _, t := range b.Tables {
		room += t.room()
	}

	for i, t := range b.Tables {
		if room > keptRoom && cap(t.Blocks()) > 4*t.Len()+1024 {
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
