package parity

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/parity/reference"
	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/tapes"
)

// Builtin decodes the tape again with the reference, and compares every row and
// column of the dataset with that.
func Builtin(ctx context.Context, tape *tapes.Tape, n *nest.Nest, d *segment.Dataset) ([]reports.Check, error) {
	from, to := d.FromBlock, d.SealedThrough
	if covered := tape.Range(); covered != nil {
		from, to = max(from, covered.From), min(to, covered.To)
	}
	checks, err := builtinRange(ctx, tape, n, d, from, to, nil)
	if from != d.FromBlock || to != d.SealedThrough {
		checks = append(checks, reports.Check{Name: "built-in parity", Status: reports.Unclear,
			Summary: fmt.Sprintf("the dataset has blocks %d to %d, but %s", d.FromBlock, d.SealedThrough, tape.Coverage())})
	}
	return checks, err
}

// BuiltinPart is Builtin for one span of many, given by template the children that the spans before it announced.
func BuiltinPart(ctx context.Context, tape *tapes.Tape, n *nest.Nest, d *segment.Dataset, children map[string][]string) ([]reports.Check, error) {
	return builtinRange(ctx, tape, n, d, d.FromBlock, d.SealedThrough, children)
}

const noRow = "nothing was compared: neither side has a row"

// FoundNoRow reports whether a check says that the dataset and the reference are both empty.
func FoundNoRow(check reports.Check) bool { return check.Summary == noRow }

func builtinRange(ctx context.Context, tape *tapes.Tape, n *nest.Nest, d *segment.Dataset, from, to uint64, children map[string][]string) ([]reports.Check, error) {
	files, err := n.Bundle()
	if err != nil {
		return nil, err
	}
	b := builtin{dataset: d, cuts: d.Cuts, next: from, batch: rows.NewBatch(nil), tables: map[string]*comparison{}}
	for _, table := range d.Schemas() {
		b.tables[table.Name] = tableComparison(table)
	}
	if from <= to {
		err = reference.Rows(files, NewSource(tape), from, to, children, func(block uint64, theirs map[string][]reference.Row) error {
			return cmp.Or(context.Cause(ctx), b.compareThrough(block, theirs))
		})
		if err = cmp.Or(err, b.compareThrough(to, nil)); err != nil {
			return nil, fmt.Errorf("built-in parity: %w", err)
		}
	}
	var checks []reports.Check
	for _, name := range slices.Sorted(maps.Keys(b.tables)) {
		if check := b.tables[name].check("parity of " + name); check.Status != reports.Unclear {
			checks = append(checks, check)
		}
	}
	if len(checks) == 0 {
		checks = append(checks, reports.Check{Name: "built-in parity", Status: reports.Unclear, Summary: noRow})
	}
	return checks, nil
}

func tableComparison(table *rows.Schema) *comparison {
	columns := make([]column, len(table.Fields))
	var key []int
	for i, f := range table.Fields {
		// Both sides follow one specification, so there are no spellings to allow for.
		columns[i] = column{name: f.Name, kind: map[rows.Type]kind{rows.JSON: kindJSON, rows.Wide: kindNumber, rows.Uint: kindNumber, rows.Int: kindNumber}[f.Type]}
		if slices.Contains([]string{"block_number", "tx_index", "log_index", "element"}, f.Name) {
			key = append(key, i)
		}
	}
	c := newComparison(columns, key, nil)
	c.repeatsAllowed = true
	return c
}

// builtin walks the dataset in step with the reference.
type builtin struct {
	dataset *segment.Dataset
	cuts    []segment.Cut
	batch   *rows.Batch
	next    uint64 // the first block not yet compared
	tables  map[string]*comparison
}

// compareThrough compares up to a block, given the reference's rows, which are all in that block.
func (b *builtin) compareThrough(block uint64, theirs map[string][]reference.Row) (err error) {
	for name := range theirs {
		if b.tables[name] == nil {
			return fmt.Errorf("the dataset has no table %s", name)
		}
	}
	for b.next <= block {
		for len(b.batch.Tables) == 0 || b.batch.To < b.next {
			if len(b.cuts) == 0 {
				return fmt.Errorf("%w: no cut holds block %d", segment.ErrDamaged, b.next)
			}
			if b.cuts[0].To >= b.next {
				if b.batch, err = b.dataset.ReadCut(b.cuts[0]); err != nil {
					return err
				}
			}
			b.cuts = b.cuts[1:]
		}
		end := min(block, b.batch.To)
		for _, table := range b.batch.Tables {
			var expected []reference.Row
			if end == block {
				expected = theirs[table.Name]
			}
			if err := compareTable(b.tables[table.Name], table, b.next, end, expected); err != nil {
				return err
			}
		}
		b.next = end + 1
	}
	return nil
}

func compareTable(c *comparison, table *rows.Table, from, to uint64, expected []reference.Row) error {
	lo, hi := table.Between(from, to)
	ours, theirs := make([][]string, hi-lo), make([][]string, len(expected))
	for n := range ours {
		ours[n] = make([]string, len(table.Fields))
		for i, f := range table.Fields {
			if ours[n][i] = table.Columns[i].Format(f.Type, lo+n); table.Columns[i].IsNull(lo + n) {
				ours[n][i] = null
			}
		}
	}
	for n, row := range expected {
		theirs[n] = make([]string, len(table.Fields))
		found := 0
		for i, f := range table.Fields {
			value, has := row[f.Name]
			if theirs[n][i] = *cmp.Or(value, new(null)); has {
				found++
			} else if c.columns[i].ignored = f.Name == "reason"; !c.columns[i].ignored {
				return fmt.Errorf("%s has a column %s, which the reference does not", table.Name, f.Name)
			}
		}
		if found != len(row) {
			return fmt.Errorf("%s lacks some of the columns %v", table.Name, slices.Sorted(maps.Keys(row)))
		}
	}
	if len(ours)+len(theirs) > 0 {
		c.add(ours, theirs)
	}
	return nil
}
