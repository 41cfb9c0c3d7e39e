package parity

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
	"github.com/mynah-indexer/mynah/parity/reference"
	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/tapes"
)

// Builtin decodes the tape again with the reference, and compares every row and
// column of the dataset with that.
func Builtin(ctx context.Context, tape *tapes.Tape, n *nest.Nest, d *segment.Dataset) ([]reports.Check, error) {
	return ofSealed(d).compareCovered(ctx, tape, n, d.FromBlock, d.SealedThrough)
}

// BuiltinSnapshot is Builtin for a dataset that may have final rows in its hot store too. It returns the last block compared.
func BuiltinSnapshot(ctx context.Context, tape *tapes.Tape, n *nest.Nest, snap *snapshot.Snapshot) (checks []reports.Check, last uint64, err error) {
	// A live run's tape may be a little behind its hot store, but never behind what is sealed.
	final := snap.Unfinal
	if covered := tape.Range(); covered != nil {
		final = min(final, max(covered.To+1, snap.Unsealed))
	}
	if final == snap.From {
		return []reports.Check{{Name: "built-in parity", Status: reports.Unclear, Summary: "nothing was compared: no block is final yet"}}, 0, nil
	}
	b := builtin{schemas: snap.Schemas, read: func(from uint64) (*rows.Batch, error) {
		const enough = 16 << 20
		all := rows.NewBatch(snap.Schemas)
		all.From = from
		err := snap.Read(from, final-1, snapshot.AllTables, func(batch *rows.Batch) error {
			if all.AddFrom(batch, batch.From, batch.To); all.Size() > enough {
				all.To = batch.To
				return errEnough
			}
			return nil
		})
		if errors.Is(err, errEnough) {
			return all, nil
		}
		all.To = final - 1
		return all, err
	}}
	checks, err = b.compareCovered(ctx, tape, n, snap.From, final-1)
	return checks, final - 1, err
}

// BuiltinPart is Builtin for one span of many, given by template the children that the spans before it announced.
func BuiltinPart(ctx context.Context, tape *tapes.Tape, n *nest.Nest, d *segment.Dataset, children map[string][]string) ([]reports.Check, error) {
	return ofSealed(d).compare(ctx, tape, n, d.FromBlock, d.SealedThrough, children)
}

var errEnough = errors.New("enough has been read")

const noRow = "nothing was compared: neither side has a row"

// FoundNoRow reports whether a check says that the dataset and the reference are both empty.
func FoundNoRow(check reports.Check) bool { return check.Summary == noRow }

func ofSealed(d *segment.Dataset) *builtin {
	cuts := d.Cuts
	return &builtin{schemas: d.Schemas(), read: func(from uint64) (*rows.Batch, error) {
		for ; len(cuts) > 0; cuts = cuts[1:] {
			if cuts[0].To >= from {
				return d.ReadCut(cuts[0])
			}
		}
		return nil, fmt.Errorf("%w: no cut holds block %d", segment.ErrDamaged, from)
	}}
}

func (b *builtin) compareCovered(ctx context.Context, tape *tapes.Tape, n *nest.Nest, first, last uint64) ([]reports.Check, error) {
	from, to := first, last
	if covered := tape.Range(); covered != nil {
		from, to = max(from, covered.From), min(to, covered.To)
	}
	checks, err := b.compare(ctx, tape, n, from, to, nil)
	if from != first || to != last {
		checks = append(checks, reports.Check{Name: "built-in parity", Status: reports.Unclear,
			Summary: fmt.Sprintf("the dataset has blocks %d to %d, but %s", first, last, tape.Coverage())})
	}
	return checks, err
}

func (b *builtin) compare(ctx context.Context, tape *tapes.Tape, n *nest.Nest, from, to uint64, children map[string][]string) ([]reports.Check, error) {
	files, err := n.Bundle()
	if err != nil {
		return nil, err
	}
	b.next, b.tables = from, map[string]*comparison{}
	for _, table := range b.schemas {
		b.tables[table.Name] = tableComparison(table)
	}
	if from <= to {
		err = reference.Rows(files, newSource(tape), from, to, children, func(block uint64, theirs map[string][]reference.Row) error {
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
	schemas []*rows.Schema
	// read returns some blocks, of which one is the given one.
	read   func(from uint64) (*rows.Batch, error)
	batch  *rows.Batch
	next   uint64 // the first block not yet compared
	tables map[string]*comparison
}

// compareThrough compares up to a block, given the reference's rows, which are all in that block.
func (b *builtin) compareThrough(block uint64, theirs map[string][]reference.Row) (err error) {
	for name := range theirs {
		if b.tables[name] == nil {
			return fmt.Errorf("the dataset has no table %s", name)
		}
	}
	for b.next <= block {
		if b.batch == nil || b.batch.To < b.next {
			if b.batch, err = b.read(b.next); err != nil {
				return err
			}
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
