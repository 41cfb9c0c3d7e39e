package parity

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"

	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/parity/reference"
)

// unspecifiedColumn is the one whose wording no specification fixes, so the reference does not have it.
const unspecifiedColumn = "reason"

// tableComparison compares one table. Both sides follow one specification, so values are not normalized.
func tableComparison(table *rows.Schema) *comparison {
	columns := make([]column, len(table.Fields))
	var key []int
	for i, f := range table.Fields {
		columns[i].name = f.Name
		switch f.Type {
		case rows.JSON:
			columns[i].kind = kindJSON
		case rows.Wide, rows.Uint, rows.Int:
			columns[i].kind = kindNumber
		}
		if slices.Contains([]string{"block_number", "tx_index", "log_index", "trace_address", "element"}, f.Name) {
			key = append(key, i)
		}
	}

	c := newComparison(columns, key, nil)
	c.repeatsAllowed = true
	return c
}

// walk goes through the dataset in step with the reference, which yields one block at a time.
type walk struct {
	comparisons map[string]*comparison
	// next is the first block that has not been compared.
	next uint64

	// pull returns the next batch. Once there is none, readErr says if reading failed.
	pull    func() (*rows.Batch, bool)
	stop    func()
	readErr error
	// batch holds the blocks up to batch.To. Of its tables, withRows has those that are not empty.
	batch    *rows.Batch
	withRows map[string]*rows.Table
}

func newWalk(read batchReader, blocks blockRange, comparisons map[string]*comparison) *walk {
	w := &walk{comparisons: comparisons, next: blocks.from}
	w.pull, w.stop = iter.Pull(func(yield func(*rows.Batch) bool) {
		w.readErr = read(blocks, func(batch *rows.Batch) error {
			if !yield(batch) {
				return errEnough
			}
			return nil
		})
	})
	return w
}

// compareThrough compares every block up to the given one. The reference's rows are all in that block.
func (w *walk) compareThrough(block uint64, theirs map[string][]reference.Row) error {
	for name := range theirs {
		if w.comparisons[name] == nil {
			return fmt.Errorf("the dataset has no table %s", name)
		}
	}

	for w.next <= block {
		if w.batch == nil || w.batch.To < w.next {
			if err := w.nextBatch(); err != nil {
				return err
			}
		}

		end := min(block, w.batch.To)
		var expected map[string][]reference.Row
		if end == block {
			expected = theirs
		}
		if err := w.compareInBatch(end, expected); err != nil {
			return err
		}
		w.next = end + 1
	}
	return nil
}

func (w *walk) nextBatch() error {
	batch, more := w.pull()
	if w.readErr != nil {
		return w.readErr
	}
	if !more || batch.From > w.next || batch.To < w.next {
		return fmt.Errorf("%w: no cut holds block %d", segment.ErrDamaged, w.next)
	}

	w.batch = batch
	w.withRows = map[string]*rows.Table{}
	for _, table := range batch.Tables {
		if table.Len() > 0 {
			w.withRows[table.Name] = table
		}
	}
	return nil
}

// compareInBatch compares the blocks from w.next to end in every table that has rows on either side.
func (w *walk) compareInBatch(end uint64, theirs map[string][]reference.Row) error {
	for name := range theirs {
		if w.withRows[name] == nil {
			i := slices.IndexFunc(w.batch.Tables, func(t *rows.Table) bool { return t.Name == name })
			w.withRows[name] = w.batch.Tables[i]
		}
	}

	for name, table := range w.withRows {
		lo, hi := table.Between(w.next, end)
		if err := compareRows(w.comparisons[name], table, lo, hi, theirs[name]); err != nil {
			return err
		}
	}
	return nil
}

// compareRows compares rows lo to hi-1 of a table with the reference's.
func compareRows(c *comparison, table *rows.Table, lo, hi int, expected []reference.Row) error {
	if identical(table, lo, hi, expected) {
		if hi > lo {
			c.addEqual(hi - lo)
		}
		return nil
	}

	// A parameter may be called reason too, and then the reference has it.
	skipped := table.Index(unspecifiedColumn)
	var theirs [][]string
	for _, row := range expected {
		if _, has := row[unspecifiedColumn]; has {
			skipped = -1
		}
		values, err := referenceValues(table.Schema, row)
		if err != nil {
			return err
		}
		theirs = append(theirs, values)
	}

	var ours [][]string
	for row := lo; row < hi; row++ {
		values := make([]string, len(table.Fields))
		for i, f := range table.Fields {
			values[i] = null
			if i != skipped && !table.Columns[i].IsNull(row) {
				values[i] = table.Columns[i].Format(f.Type, row)
			}
		}
		ours = append(ours, values)
	}
	c.add(ours, theirs)
	return nil
}

// referenceValues puts a row of the reference into the order of a table's columns, which it must have exactly.
func referenceValues(table *rows.Schema, row reference.Row) ([]string, error) {
	values := make([]string, len(table.Fields))
	found := 0
	for i, f := range table.Fields {
		value, has := row[f.Name]
		if !has && f.Name != unspecifiedColumn {
			return nil, fmt.Errorf("%s has a column %s, which the reference does not", table.Name, f.Name)
		}
		if has {
			found++
		}

		values[i] = null
		if value != nil {
			values[i] = *value
		}
	}

	if found != len(row) {
		return nil, fmt.Errorf("%s lacks some of the columns %v", table.Name, slices.Sorted(maps.Keys(row)))
	}
	return values, nil
}

// identical reports whether both sides have the same rows, in the same order and
// spelled the same. That is nearly always so, and is told without allocating.
func identical(table *rows.Table, lo, hi int, expected []reference.Row) bool {
	if hi-lo != len(expected) {
		return false
	}

	for n, row := range expected {
		found := 0
		for i, f := range table.Fields {
			value, has := row[f.Name]
			if !has && f.Name == unspecifiedColumn {
				continue
			}
			if !has || !holds(&table.Columns[i], f.Type, lo+n, value) {
				return false
			}
			found++
		}
		if found != len(row) {
			return false
		}
	}
	return true
}

// holds reports whether a column's row has the given value, where nil is NULL.
func holds(column *rows.Column, t rows.Type, row int, value *string) bool {
	var digits [20]byte
	switch {
	case value == nil || column.IsNull(row):
		return value == nil && column.IsNull(row)
	case t.IsText():
		return string(column.Text(row)) == *value
	case t == rows.Uint:
		return string(strconv.AppendUint(digits[:0], column.Words[row], 10)) == *value
	}
	return column.Format(t, row) == *value
}
