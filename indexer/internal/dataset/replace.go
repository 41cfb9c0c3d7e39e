package dataset

import (
	"context"
	"slices"

	"github.com/mynah-indexer/mynah/indexer/env"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/segment"
)

// Replace puts final blocks in the place of stored ones that wait for documents. Each batch is
// one block, and they are in order. A block that lacks a document which is stored is not taken.
//
// A backfill must call it before its first Append.
func (w *Writer) Replace(ctx context.Context, blocks []*rows.Batch) error {
	d := w.dataset
	blocks = slices.DeleteFunc(slices.Clone(blocks), func(b *rows.Batch) bool { return b.From < d.Sealed.FromBlock })
	if len(blocks) == 0 {
		return nil
	}

	if err := w.Abandon(); err != nil {
		return err
	}
	if err := w.options.Journal.Sync(d.Unfinal()); err != nil {
		return err
	}

	err := d.revise(blocks[0].From, func() (err error) {
		for len(blocks) > 0 && blocks[0].From < d.Sealed.Next() {
			blocks, err = d.resealSpan(blocks)
			if err != nil {
				return err
			}
		}
		return d.replaceHot(blocks)
	})
	if err != nil {
		return err
	}
	return w.restart(ctx)
}

// revise makes a change to the final rows that come with documents. The entities that read
// those rows are dropped first, so that no crash leaves one that has had other rows.
func (d *Dataset) revise(from uint64, change func() error) error {
	if d.hasEntities() {
		drop := d.hot.Begin()
		d.entities.Reset(drop, d.Nest.IsDerived)
		if err := drop.Commit(true); err != nil {
			return err
		}
	}
	return d.Source.Revise(from, change)
}

// resealSpan seals anew the span that has the first of the blocks, from that block's cut on,
// because rows that are added to a cut can move the later ones. It returns the blocks after the span.
func (d *Dataset) resealSpan(blocks []*rows.Batch) ([]*rows.Batch, error) {
	span := d.Nest.Seal.Span
	first := blocks[0].From
	cuts := slices.DeleteFunc(slices.Clone(d.Sealed.Cuts), func(c segment.Cut) bool {
		return c.To < first || c.From/span != first/span
	})

	// The writer replaces the manifest's entries long before their files, so the old cuts are read from a copy of it.
	old := d.Sealed.Snapshot()
	writer := segment.NewRewriter(d.Sealed, env.NoJournal{}, d.Nest, cuts[0].From)

	for _, cut := range cuts {
		stored, err := old.ReadCut(cut)
		if err != nil {
			return nil, err
		}

		inCut := 0
		for inCut < len(blocks) && blocks[inCut].From <= cut.To {
			inCut++
		}
		if writer.Append(d.spliced(stored, blocks[:inCut])) != nil {
			break // Finish returns the error.
		}
		blocks = blocks[inCut:]
	}
	return blocks, writer.Finish(true)
}

// spliced returns stored rows with some of their blocks replaced.
func (d *Dataset) spliced(stored *rows.Batch, blocks []*rows.Batch) *rows.Batch {
	all := rows.NewBatch(d.Nest.Tables)
	all.From = stored.From
	all.To = stored.To

	next := stored.From
	for _, fresh := range blocks {
		if losesDocument(d.Nest, stored, fresh) {
			continue
		}
		if fresh.From > next {
			all.AddFrom(stored, next, fresh.From-1)
		}
		all.AddFrom(fresh, fresh.From, fresh.To)
		next = fresh.To + 1
	}

	all.AddFrom(stored, next, stored.To)
	return all
}

func (d *Dataset) replaceHot(blocks []*rows.Batch) error {
	if len(blocks) == 0 {
		return nil
	}

	change := d.hot.Begin()
	for _, fresh := range blocks {
		err := d.hot.Read(d.Nest.Tables, fresh.From, fresh.To, func(stored *rows.Batch) error {
			if !losesDocument(d.Nest, stored, fresh) {
				change.Replace(fresh)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return change.Commit(true)
}

// losesDocument reports whether a block that was fetched again lacks a document that is stored.
func losesDocument(n *nest.Nest, stored, fresh *rows.Batch) bool {
	waiting := n.Unresolved(stored, fresh.From, fresh.To)
	return slices.ContainsFunc(n.Unresolved(fresh, fresh.From, fresh.To), func(lacking nest.Unresolved) bool {
		return !slices.Contains(waiting, lacking) && namesDocument(n, stored, lacking)
	})
}

// namesDocument reports whether a batch has a row for a document in its block.
func namesDocument(n *nest.Nest, batch *rows.Batch, document nest.Unresolved) bool {
	for _, derived := range n.Derived {
		if derived.Document == nil {
			continue
		}

		table := batch.Tables[n.TableIndex(derived.Document.Table)]
		cids := &table.Columns[table.Index("cid")]
		for row, end := table.Between(document.Block, document.Block); row < end; row++ {
			if string(cids.Text(row)) == document.CID {
				return true
			}
		}
	}
	return false
}
