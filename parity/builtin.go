package parity

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/mynah-indexer/mynah/indexer/evm"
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
	return BuiltinWithCalls(ctx, tape, n, d, nil)
}

// BuiltinPart is Builtin for one span of many. It is given, by template, the children that the spans before it announced.
func BuiltinPart(ctx context.Context, tape *tapes.Tape, n *nest.Nest, d *segment.Dataset, children map[string][]string) ([]reports.Check, error) {
	b := ofSealed(tape, n, d)
	b.children = children
	return b.compare(ctx, blockRange{from: d.FromBlock, to: d.SealedThrough})
}

// BuiltinSnapshot is Builtin for a dataset that may have final rows in its hot store too. It returns the last block compared.
func BuiltinSnapshot(ctx context.Context, tape *tapes.Tape, n *nest.Nest, snap *snapshot.Snapshot) (checks []reports.Check, last uint64, err error) {
	// A live run's tape may be a little behind its hot store, but never behind what is sealed.
	end := snap.Unfinal
	if covered := tape.Range(); covered != nil {
		end = min(end, max(covered.To+1, snap.Unsealed))
	}
	if end == snap.From {
		return []reports.Check{builtinUnclear("nothing was compared: no block is final yet")}, 0, nil
	}

	b := builtin{tape: tape, nest: n, schemas: snap.Schemas}
	b.read = func(blocks blockRange, take func(*rows.Batch) error) error {
		return snap.Read(blocks.from, blocks.to, snapshot.AllTables, take)
	}
	if snap.Sealed != nil {
		b.cuts = snap.Sealed.Cuts
	}
	checks, err = b.compareCovered(ctx, blockRange{from: snap.From, to: end - 1})
	return checks, end - 1, err
}

const noRow = "nothing was compared: neither side has a row"

// FoundNoRow reports whether a check says that the dataset and the reference are both empty.
func FoundNoRow(check reports.Check) bool { return check.Summary == noRow }

func builtinUnclear(summary string) reports.Check {
	return reports.Check{Name: "built-in parity", Status: reports.Unclear, Summary: summary}
}

// blockRange is the blocks from to to, inclusive.
type blockRange struct{ from, to uint64 }

// batchReader passes on, in order, batches that cover a range of blocks. They may reach beyond it.
type batchReader func(blocks blockRange, take func(*rows.Batch) error) error

// builtin compares a dataset with the reference's decoding of its tape.
type builtin struct {
	tape     *tapes.Tape
	nest     *nest.Nest
	children map[string][]string
	// provenCalls has the results of the contract calls whose answers the tape lacks.
	provenCalls map[evm.Call]evm.CallResult

	schemas []*rows.Schema
	read    batchReader
	// cuts tells where the rows lie, so that the work can be shared out evenly.
	cuts []segment.Cut
}

func ofSealed(tape *tapes.Tape, n *nest.Nest, d *segment.Dataset) *builtin {
	read := func(blocks blockRange, take func(*rows.Batch) error) error {
		for _, cut := range d.Cuts {
			if cut.To < blocks.from || cut.From > blocks.to {
				continue
			}
			batch, err := d.ReadCut(cut)
			if err != nil {
				return err
			}
			if err := take(batch); err != nil {
				return err
			}
		}
		return nil
	}
	return &builtin{tape: tape, nest: n, schemas: d.Schemas(), read: read, cuts: d.Cuts}
}

// compareCovered compares those of the dataset's blocks that the tape covers. If that is not all, it does not pass.
func (b *builtin) compareCovered(ctx context.Context, held blockRange) ([]reports.Check, error) {
	blocks := held
	if covered := b.tape.Range(); covered != nil {
		blocks = blockRange{from: max(held.from, covered.From), to: min(held.to, covered.To)}
	}

	checks, err := b.compare(ctx, blocks)
	if blocks != held {
		checks = append(checks, builtinUnclear(fmt.Sprintf("the dataset has blocks %d to %d, but %s", held.from, held.to, b.tape.Coverage())))
	}
	return checks, err
}

// compare returns a check for each table that has rows on either side.
func (b *builtin) compare(ctx context.Context, blocks blockRange) ([]reports.Check, error) {
	files, err := b.nest.Bundle()
	if err != nil {
		return nil, err
	}
	tables := map[string]*comparison{}
	for _, schema := range b.schemas {
		tables[schema.Name] = tableComparison(schema)
	}

	// The reference finds a factory's children itself, and must see every earlier block for that.
	parts := workers()
	if len(b.nest.Factories) > 0 {
		parts = 1
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, part := range divide(blocks, b.cuts, parts) {
		group.Go(func() error { return b.comparePart(ctx, files, part, tables) })
	}
	if err := group.Wait(); err != nil {
		return nil, fmt.Errorf("built-in parity: %w", err)
	}

	var checks []reports.Check
	for _, name := range slices.Sorted(maps.Keys(tables)) {
		if check := tables[name].check("parity of " + name); check.Status != reports.Unclear {
			checks = append(checks, check)
		}
	}
	if len(checks) == 0 {
		checks = append(checks, builtinUnclear(noRow))
	}
	return checks, nil
}

func (b *builtin) comparePart(ctx context.Context, files nest.Bundle, part blockRange, tables map[string]*comparison) error {
	w := newWalk(b.read, part, tables)
	defer w.stop()

	source := withCalls{Source: newSource(b.tape), proven: b.provenCalls}
	err := reference.Rows(files, source, part.from, part.to, b.children, func(block uint64, theirs map[string][]reference.Row) error {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return w.compareThrough(block, theirs)
	})
	if err != nil {
		return err
	}

	// The dataset may have rows after the reference's last.
	return w.compareThrough(part.to, nil)
}

// divide splits a range into at most count parts with about equally many rows. The
// parts always cover the whole range, whatever the cuts say. An empty range has none.
func divide(blocks blockRange, cuts []segment.Cut, count int) (parts []blockRange) {
	if blocks.from > blocks.to {
		return nil
	}
	var total uint64
	for _, cut := range cuts {
		total += cut.Rows
	}

	from := blocks.from
	for i := 1; i < count; i++ {
		end := blockOfRow(cuts, total*uint64(i)/uint64(count))
		if from <= end && end < blocks.to {
			parts = append(parts, blockRange{from: from, to: end})
			from = end + 1
		}
	}
	return append(parts, blockRange{from: from, to: blocks.to})
}

// blockOfRow estimates which block holds a row, as if rows were spread evenly in each cut.
func blockOfRow(cuts []segment.Cut, row uint64) uint64 {
	for _, cut := range cuts {
		if row < cut.Rows {
			return cut.From + uint64(float64(cut.To-cut.From)*float64(row)/float64(cut.Rows))
		}
		row -= cut.Rows
	}
	return 0
}
