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
func FirstDifference(a, b *segment.Dataset, from, to uint64) (first *Difference, err error) {
	tables := append(a.Schemas(), b.Schemas()...)
	for i, schema := range tables {
		inA, inB := a.Columns[schema.Name], b.Columns[schema.Name]
		if !slices.Equal(inA, inB) {
			return &Difference{Table: schema.Name, Block: from, A: columnList(inA), B: columnList(inB), Diff: cmp.Diff(inA, inB)}, nil
		}
		if i >= len(a.Columns) {
			continue
		}
		found, err := diffTable(newCursor(a, schema, from, to), newCursor(b, schema, from, to))
		if err != nil {
			return nil, err
		}
		if found != nil && (first == nil || found.Block < first.Block) {
			first, to = found, found.Block
		}
	}
	return first, nil
}

func columnList(fields []rows.Field) string {
	if fields == nil {
		return "no such table"
	}
	return fmt.Sprintf("%d columns", len(fields))
}

// cursor walks one table's rows, a segment at a time.
type cursor struct {
	dataset  *segment.Dataset
	rest     []segment.Segment
	table    *rows.Table
	row      int
	from, to uint64
}

func newCursor(d *segment.Dataset, schema *rows.Schema, from, to uint64) *cursor {
	outside := func(s segment.Segment) bool { return s.To < from || s.From > to }
	return &cursor{dataset: d, rest: slices.DeleteFunc(slices.Clone(d.Tables[schema.Name]), outside), table: rows.NewTable(schema), from: from, to: to}
}

func (c *cursor) between() bool { return c.row == c.table.Len() }

// block returns the current row's block, or the highest number at the end.
func (c *cursor) block() (uint64, error) {
	for c.between() && len(c.rest) > 0 {
		c.table.Truncate(0)
		if err := c.dataset.ReadSegment(c.rest[0], c.table); err != nil {
			return 0, err
		}
		c.rest = c.rest[1:]
		c.row, _ = slices.BinarySearch(c.table.Blocks(), c.from)
	}
	if c.between() || c.table.Blocks()[c.row] > c.to {
		return math.MaxUint64, nil
	}
	return c.table.Blocks()[c.row], nil
}

func diffTable(a, b *cursor) (*Difference, error) {
	d := Difference{Table: a.table.Name, Block: math.MaxUint64}
	for ; ; a.row, b.row = a.row+1, b.row+1 {
		blockA, err := a.block()
		if err != nil {
			return nil, err
		}
		blockB, err := b.block()
		block := min(blockA, blockB)
		if err != nil || block == math.MaxUint64 {
			return nil, err
		}
		if d.Row++; block != d.Block {
			d.Block, d.Row = block, 0
		}
		switch {
		case blockA < blockB:
			d.A, d.B, d.Diff = "a row", "none", cmp.Diff(a.table.Row(a.row), map[string]string{})
			return &d, nil
		case blockB < blockA:
			d.A, d.B, d.Diff = "none", "a row", cmp.Diff(map[string]string{}, b.table.Row(b.row))
			return &d, nil
		}
		for i, f := range a.table.Fields {
			if x, y := &a.table.Columns[i], &b.table.Columns[i]; !x.Equal(a.row, y, b.row) {
				d.Column, d.A, d.B = f.Name, x.Format(f.Type, a.row), y.Format(f.Type, b.row)
				d.Diff = cmp.Diff(a.table.Row(a.row), b.table.Row(b.row))
				return &d, nil
			}
		}
	}
}
