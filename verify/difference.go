package verify

import (
	"fmt"
	"math"
	"slices"

	"github.com/google/go-cmp/cmp"

	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/segment"
)

// Difference is the first place where two datasets disagree.
type Difference struct {
	Table string `json:"table"`
	Block uint64 `json:"block"`
	// Row counts the table's rows in the block from 0.
	Row int `json:"row"`
	// Column is empty if only one side has the row.
	Column string `json:"column,omitempty"`
	A      string `json:"a"`
	B      string `json:"b"`
	// Diff shows the two rows.
	Diff string `json:"diff,omitempty"`
}

// Describe says what differs, given the names of the two sides.
func (d *Difference) Describe(a, b string) string {
	place := fmt.Sprintf("table %s, block %d, row %d", d.Table, d.Block, d.Row)
	if d.Column != "" {
		place += ", column " + d.Column
	}
	return fmt.Sprintf("%s: %s has %.200s, %s has %.200s", place, a, d.A, b, d.B)
}

// FirstDifference compares the rows of two datasets in the blocks from to to,
// wherever each is cut. It returns nil if they are the same.
func FirstDifference(a, b *segment.Dataset, from, to uint64) (*Difference, error) {
	for _, schema := range append(a.Schemas(), b.Schemas()...) {
		inA := a.Columns[schema.Name]
		inB := b.Columns[schema.Name]
		if !slices.Equal(inA, inB) {
			return &Difference{Table: schema.Name, Block: from, A: describeColumns(inA), B: describeColumns(inB), Diff: cmp.Diff(inA, inB)}, nil
		}
	}

	var first *Difference
	for _, schema := range a.Schemas() {
		found, err := firstInTable(newCursor(a, schema, from, to), newCursor(b, schema, from, to))
		if err != nil {
			return nil, err
		}
		if found != nil && (first == nil || found.Block < first.Block) {
			first = found
			// The other tables matter only as far as this block.
			to = found.Block
		}
	}
	return first, nil
}

func describeColumns(fields []rows.Field) string {
	if fields == nil {
		return "no such table"
	}
	return fmt.Sprintf("%d columns", len(fields))
}

// noBlock is where a cursor is after its last row.
const noBlock = math.MaxUint64

// cursor walks one table's rows of the blocks from to to, a segment at a time.
type cursor struct {
	dataset  *segment.Dataset
	from, to uint64
	unread   []segment.Segment

	// table holds the current segment, and row is the current row in it.
	table *rows.Table
	row   int
}

func newCursor(d *segment.Dataset, schema *rows.Schema, from, to uint64) *cursor {
	c := &cursor{dataset: d, from: from, to: to, table: rows.NewTable(schema)}
	for _, s := range d.Tables[schema.Name] {
		if s.To >= from && s.From <= to {
			c.unread = append(c.unread, s)
		}
	}
	return c
}

// block returns the current row's block, after reading the next segment if need be.
func (c *cursor) block() (uint64, error) {
	for c.row == c.table.Len() {
		if len(c.unread) == 0 {
			return noBlock, nil
		}
		c.table.Truncate(0)
		if err := c.dataset.ReadSegment(c.unread[0], c.table); err != nil {
			return 0, err
		}
		c.unread = c.unread[1:]
		c.row, _ = slices.BinarySearch(c.table.Blocks(), c.from)
	}

	if block := c.table.Blocks()[c.row]; block <= c.to {
		return block, nil
	}
	return noBlock, nil
}

func firstInTable(a, b *cursor) (*Difference, error) {
	at := Difference{Table: a.table.Name, Block: noBlock}
	for {
		blockA, err := a.block()
		if err != nil {
			return nil, err
		}
		blockB, err := b.block()
		if err != nil {
			return nil, err
		}
		block := min(blockA, blockB)
		if block == noBlock {
			return nil, nil
		}

		at.Row++
		if block != at.Block {
			at.Block = block
			at.Row = 0
		}
		if blockA != blockB {
			at.describeMissingRow(a, b, blockA < blockB)
			return &at, nil
		}
		if at.findColumn(a, b) {
			return &at, nil
		}
		a.row++
		b.row++
	}
}

// describeMissingRow fills in a difference in which only one side has the row.
func (d *Difference) describeMissingRow(a, b *cursor, onlyInA bool) {
	none := map[string]string{}
	if onlyInA {
		d.A, d.B = "a row", "none"
		d.Diff = cmp.Diff(a.table.Row(a.row), none)
	} else {
		d.A, d.B = "none", "a row"
		d.Diff = cmp.Diff(none, b.table.Row(b.row))
	}
}

// findColumn fills in the first column in which two current rows differ, and reports whether there is one.
func (d *Difference) findColumn(a, b *cursor) bool {
	for i, f := range a.table.Fields {
		inA := &a.table.Columns[i]
		inB := &b.table.Columns[i]
		if inA.Equal(a.row, inB, b.row) {
			continue
		}

		d.Column = f.Name
		d.A = inA.Format(f.Type, a.row)
		d.B = inB.Format(f.Type, b.row)
		d.Diff = cmp.Diff(a.table.Row(a.row), b.table.Row(b.row))
		return true
	}
	return false
}
