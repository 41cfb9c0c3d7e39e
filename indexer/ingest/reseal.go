package ingest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/env"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/rpc"
	"github.com/mynah-indexer/mynah/indexer/segment"
)

// ErrUnresolved means that a range is sealed, but some of its documents are not in it yet.
var ErrUnresolved = errors.New("documents are unresolved")

// sealWaiting seals the hot rows if any waits for a document, so that reseal finds it.
func (d *Dataset) sealWaiting() error {
	if d.hot == nil || !d.nest.HasDocuments() || d.hot.Next <= d.Sealed.Next() {
		return nil
	}
	waits := false
	if err := d.hot.Read(d.nest.Tables, d.Sealed.Next(), d.hot.Next-1, func(batch *rows.Batch) error {
		waits = waits || len(d.nest.Unresolved(batch, batch.From, batch.To)) > 0
		return nil
	}); err != nil || !waits {
		return err
	}
	out, err := d.newSink(env.NoJournal{}, Direct) // their answers are durable already
	if err != nil {
		return err
	}
	if err := out.finish(true, MaxBlock); err != nil {
		return err
	}
	return d.hot.DropBelow(d.Sealed.Next())
}

// reseal asks again for the documents that sealed rows wait for.
func (d *Dataset) reseal(f *fetcher, journal env.Journal, discard []nest.Unresolved) error {
	for next := uint64(0); ; {
		first := slices.IndexFunc(d.Sealed.Cuts, func(c segment.Cut) bool { return c.Incomplete && c.From >= next })
		if first < 0 {
			return nil
		}
		cuts, old, writer := d.rewriter(first, journal)
		for _, cut := range cuts {
			if err := f.rewrite(old, cut, writer, discard); err != nil {
				return err
			}
		}
		if err := f.loop.Do(func() error { return d.revise(cuts[0].From, func() error { return writer.Finish(true) }) }); err != nil {
			return err
		}
		next = cuts[len(cuts)-1].To + 1
	}
}

// rewriter prepares to seal a span anew from one of its cuts on, because rows that are added to that can move the later ones.
// It returns the dataset as it was, since the writer's additions replace the manifest's entries long before its files.
func (d *Dataset) rewriter(first int, journal env.Journal) ([]segment.Cut, *segment.Dataset, *segment.Writer) {
	span := d.Sealed.Cuts[first].From / d.nest.Seal.Span
	cuts := slices.DeleteFunc(slices.Clone(d.Sealed.Cuts[first:]), func(c segment.Cut) bool { return c.From/d.nest.Seal.Span != span })
	return cuts, d.Sealed.Snapshot(), segment.NewRewriter(d.Sealed, journal, d.nest, cuts[0].From)
}

// revise makes a change to the final rows that come with documents. The entities
// that read those are dropped first, so that no crash leaves one that has had other rows.
func (d *Dataset) revise(from uint64, change func() error) error {
	if len(d.nest.Entities) > 0 {
		drop := d.hot.Begin()
		d.entities.Reset(drop, d.nest.IsDerived)
		if err := drop.Commit(true); err != nil {
			return err
		}
	}
	return d.Source.Revise(from, change)
}

func (f *fetcher) rewrite(old *segment.Dataset, cut segment.Cut, writer *segment.Writer, discard []nest.Unresolved) error {
	var stored *rows.Batch
	if err := f.loop.Do(func() (err error) { stored, err = old.ReadCut(cut); return err }); err != nil {
		return err
	}
	s := newScan[*rows.Batch](f)
	s.ahead, s.limit = f.settings.Concurrency, func() uint64 { return MaxBlock }
	s.deliver = func(_ uint64, batch *rows.Batch) error {
		return f.loop.Do(func() error { return writer.Append(batch) })
	}
	s.fetch = func(from, to uint64) (*rows.Batch, int, error) {
		waiting := f.nest.Unresolved(stored, from, to)
		if len(waiting) == 0 {
			return stored.Slice(from, to), 0, nil
		} else if from < to { // a block that waits is a window by itself
			block := slices.MinFunc(waiting, func(a, b nest.Unresolved) int { return cmp.Compare(a.Block, b.Block) }).Block
			return nil, 0, &rpc.NarrowError{To: max(from+1, block) - 1}
		}
		fresh, bytes, err := f.window(from, to)
		if err != nil {
			return nil, 0, err
		}
		still := f.nest.Unresolved(fresh.batch, from, to)
		discarded := slices.ContainsFunc(waiting, func(u nest.Unresolved) bool { return !slices.Contains(still, u) && slices.Contains(discard, u) })
		if discarded || losesDocument(f.nest, stored, fresh.batch) {
			return stored.Slice(from, to), 0, nil
		}
		return fresh.batch, bytes, nil
	}
	return s.run(cut.From, cut.To)
}

// losesDocument reports whether a block that was fetched again lacks a document that is stored.
func losesDocument(n *nest.Nest, stored, fresh *rows.Batch) bool {
	waiting := n.Unresolved(stored, fresh.From, fresh.To)
	return slices.ContainsFunc(n.Unresolved(fresh, fresh.From, fresh.To), func(still nest.Unresolved) bool {
		return !slices.Contains(waiting, still) && holdsDocument(n, stored, still)
	})
}

func holdsDocument(n *nest.Nest, batch *rows.Batch, document nest.Unresolved) bool {
	return slices.ContainsFunc(n.Derived, func(derived nest.Derived) bool {
		if derived.Document == nil {
			return false
		}
		table := batch.Tables[n.TableIndex(derived.Document.Table)]
		for row, end := table.Between(document.Block, document.Block); row < end; row++ {
			if string(table.Columns[table.Index("cid")].Text(row)) == document.CID {
				return true
			}
		}
		return false
	})
}

// unresolvedError names what the dataset still waits for, if anything.
func (d *Dataset) unresolvedError() error {
	const most = 10
	var names []string
	for _, cut := range d.Sealed.Cuts {
		if !cut.Incomplete || len(names) > most {
			continue
		}
		batch, err := d.Sealed.ReadCut(cut)
		if err != nil {
			return err
		}
		for _, u := range d.nest.Unresolved(batch, cut.From, cut.To) {
			names = append(names, fmt.Sprintf("%s (block %d)", u.CID, u.Block))
		}
	}
	if names == nil {
		return nil
	} else if len(names) > most {
		names = append(names[:most], "and more")
	}
	return fmt.Errorf("blocks %d to %d are sealed, but %w: %s. Run the backfill again, perhaps with another --ipfs or a longer --ipfs-deadline",
		d.Sealed.FromBlock, d.Sealed.SealedThrough, ErrUnresolved, strings.Join(names, ", "))
}
