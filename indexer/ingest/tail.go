package ingest

import (
	"cmp"
	"context"
	"slices"

	"github.com/mynah-indexer/mynah/indexer/env"
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/segment"
)

// tail stores what a follower fetches. The follower never looks at what is stored, and
// starts each session from the last final block; the tail makes the two agree. That
// is what lets one tape of a long recording be repeated without those before it.
type tail struct {
	*sink
	ctx context.Context
}

// put stores blocks in place of any others at their heights, and returns how many it
// took back. If they can still change, links places each of them.
func (t *tail) put(batch *rows.Batch, links []evm.Link) (reorged uint64, err error) {
	for len(links) > 0 && links[0].Number < t.hot.Next {
		if keep, err := t.keeps(links[0]); err != nil {
			return 0, err
		} else if !keep {
			break
		}
		if links = links[1:]; len(links) == 0 {
			return 0, nil
		}
	}
	if len(links) > 0 && links[0].Number > batch.From {
		batch = batch.Slice(links[0].Number, batch.To)
	}
	if err := t.journal.Sync(batch.To + 1); err != nil {
		return 0, err
	}
	change, replaces := t.hot.Begin(), batch.From < t.hot.Next
	if replaces {
		if len(links) > 0 {
			reorged = t.hot.Next - batch.From
		}
		if err := t.rollback(change, batch.From); err != nil {
			return 0, err
		}
	}
	change.Append(batch, links)
	if err := t.commit(change, batch, links != nil || replaces); err != nil { // stored entities must not outlast rows that they have had
		return 0, err
	}
	if links == nil {
		if err := t.sealFinal(); err != nil {
			return reorged, err
		}
	}
	return reorged, t.BuildEntities(t.ctx, t.entities.Log)
}

// keeps reports whether a stored block is the given one, and has all its documents.
func (t *tail) keeps(link evm.Link) (keep bool, err error) {
	if keep, err = t.hot.Holds(link); !keep || !t.nest.HasDocuments() {
		return keep, err
	}
	err = t.hot.Read(t.nest.Tables, link.Number, link.Number, func(stored *rows.Batch) error {
		keep = len(t.nest.Unresolved(stored, link.Number, link.Number)) == 0
		return nil
	})
	return keep, err
}

// finalize lets the blocks up to one be sealed.
func (t *tail) finalize(block evm.Link) error {
	if err := t.journal.Sync(block.Number + 1); err != nil {
		return err
	}
	change := t.hot.Begin()
	if change.Finalize(block); t.next == t.hot.Next && t.entities.Unstored() {
		if err := t.entities.Flush(change, t.next); err != nil {
			return err
		}
	}
	if err := change.Commit(true); err != nil {
		return err
	}
	return t.sealFinal()
}

// mend replaces final blocks, given in order, with ones that have more of their documents.
func (t *tail) mend(blocks []*rows.Batch) error {
	blocks = slices.DeleteFunc(blocks, func(b *rows.Batch) bool { return b.From < t.Sealed.FromBlock })
	if len(blocks) == 0 {
		return nil
	}
	if err := t.journal.Sync(t.hot.Unfinal); err != nil {
		return err
	} else if err := t.writer.Finish(false); err != nil {
		return err
	}
	err := t.revise(blocks[0].From, func() (err error) {
		for len(blocks) > 0 && blocks[0].From < t.Sealed.Next() && err == nil {
			blocks, err = t.mendSpan(blocks)
		}
		change := t.hot.Begin()
		for _, fresh := range blocks {
			err = cmp.Or(err, t.hot.Read(t.nest.Tables, fresh.From, fresh.To, func(stored *rows.Batch) error {
				if !losesDocument(t.nest, stored, fresh) {
					change.Replace(fresh)
				}
				return nil
			}))
		}
		if err != nil {
			return err
		}
		return change.Commit(true)
	})
	if err != nil {
		return err
	}
	if t.writer, err = segment.NewWriter(t.Sealed, env.NoJournal{}, t.nest, t.path == Pipelined); err != nil {
		return err
	}
	if err := t.sealFinal(); err != nil {
		return err
	}
	return t.BuildEntities(t.ctx, t.entities.Log)
}

// mendSpan seals anew the span of the first of the blocks, and returns those after it.
func (t *tail) mendSpan(blocks []*rows.Batch) ([]*rows.Batch, error) {
	cuts, old, writer := t.rewriter(slices.IndexFunc(t.Sealed.Cuts, func(c segment.Cut) bool { return c.To >= blocks[0].From }), env.NoJournal{})
	for _, cut := range cuts {
		stored, err := old.ReadCut(cut)
		if err != nil {
			return nil, err
		}
		mended, next := rows.NewBatch(t.nest.Tables), cut.From
		for mended.From, mended.To = cut.From, cut.To; len(blocks) > 0 && blocks[0].From <= cut.To; blocks = blocks[1:] {
			if fresh := blocks[0]; !losesDocument(t.nest, stored, fresh) {
				if fresh.From > next {
					mended.AddFrom(stored, next, fresh.From-1)
				}
				mended.AddFrom(fresh, fresh.From, fresh.To)
				next = fresh.To + 1
			}
		}
		if mended.AddFrom(stored, next, cut.To); writer.Append(mended) != nil {
			break // Finish tells
		}
	}
	return blocks, writer.Finish(true)
}
