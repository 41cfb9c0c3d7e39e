package dataset

import (
	"cmp"
	"context"
	"math"
	"sync"

	"github.com/mynah-indexer/mynah/indexer/env"
	"github.com/mynah-indexer/mynah/indexer/hot"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/segment"
)

// allBlocks is a bound above every block.
const allBlocks = math.MaxInt64

// WriterOptions says how rows reach the segments.
type WriterOptions struct {
	Journal env.Journal
	// ViaHot commits every batch to the hot store, and seals from there.
	ViaHot bool
	// Parallel encodes on several cores, and commits one cut while the next fills.
	Parallel bool
	// Following says that every row comes by PutFinal or PutUnfinal.
	Following bool
}

// Writer adds blocks to a dataset, in order. One of its methods runs at a time, and
// nothing else may change the dataset until Finish has returned.
type Writer struct {
	dataset  *Dataset
	options  WriterOptions
	segments *segment.Writer

	// next is the first block that has not been applied to the entities.
	next uint64
	// hotRows and hotBytes are what Append has put in the hot store and not yet passed to the segments.
	hotRows, hotBytes uint64
}

// NewWriter continues the dataset.
func (d *Dataset) NewWriter(ctx context.Context, o WriterOptions) (*Writer, error) {
	if err := saveRecipes(d.files, d.dir, d.Nest, ""); err != nil {
		return nil, err
	}
	if o.ViaHot || o.Following {
		if err := d.openHot(); err != nil {
			return nil, err
		}
	}

	w := &Writer{dataset: d, options: o}
	return w, w.restart(ctx)
}

// restart resets the writer to the end of what is stored, and brings the entities up to there.
func (w *Writer) restart(ctx context.Context) error {
	d := w.dataset
	w.next = d.Unfinal()
	if d.hot != nil {
		w.next = max(w.next, d.hot.Next)
	}
	w.hotRows = 0
	w.hotBytes = 0

	// A follower's rows come from the hot store, so their answers are durable already.
	journal := w.options.Journal
	if w.options.Following {
		journal = env.NoJournal{}
	}

	segments, err := segment.NewWriter(d.Sealed, journal, d.Nest, w.options.Parallel)
	if err != nil {
		return err
	}
	w.segments = segments
	return d.BuildEntities(ctx)
}

// Append adds a backfill's next final blocks. It keeps no reference to the batch.
func (w *Writer) Append(batch *rows.Batch) error {
	if w.options.ViaHot {
		return w.appendViaHot(batch)
	}

	// An earlier run may have left final blocks in the hot store.
	if err := w.drainHot(batch.To); err != nil {
		return err
	}
	return w.appendToSegments(batch)
}

func (w *Writer) appendViaHot(batch *rows.Batch) error {
	if err := w.options.Journal.Sync(batch.To + 1); err != nil {
		return err
	}

	change := w.dataset.hot.Begin()
	change.Append(batch, true)
	if err := w.commitHot(change, batch, true, false); err != nil {
		return err
	}

	w.hotRows += uint64(batch.Len())
	w.hotBytes += uint64(batch.Size())
	if !w.segments.WouldCut(w.hotRows, w.hotBytes, batch.To) {
		return nil
	}
	return w.SealFinal()
}

// commitHot commits a change that appends a batch. The entities' part goes into
// the same change if storeEntities is set, or if they have gathered much.
func (w *Writer) commitHot(change *hot.Change, batch *rows.Batch, final, storeEntities bool) error {
	d := w.dataset
	if err := d.Sealed.Claim(); err != nil {
		return err
	}

	w.next = batch.To + 1
	var err error
	if final {
		err = d.entities.ApplyFinal(batch, batch.From, batch.To)
	} else {
		err = d.entities.Apply(batch, batch.From, batch.To, 1)
	}
	if err != nil {
		return err
	}

	if storeEntities || d.entities.Due() {
		if err := d.entities.Flush(change, w.next); err != nil {
			return err
		}
	}
	return change.Commit(true)
}

// appendToSegments passes a batch to the segments and to the entities.
func (w *Writer) appendToSegments(batch *rows.Batch) error {
	entities := w.dataset.entities
	w.next = batch.To + 1

	// Entities are stored only at a committed cut, so that no crash leaves them ahead of the rows.
	// So if they are due to be stored, the batch is applied to them in two parts: up to its last cut, and the rest afterwards.
	through := batch.To
	storeEntities := false
	if entities.Due() {
		if cutEnd, cuts := w.segments.LastCut(batch); cuts {
			through = cutEnd
			storeEntities = true
		}
	}

	var applyErr error
	var applying sync.WaitGroup
	apply := func() { applyErr = entities.ApplyFinal(batch, batch.From, through) }
	if w.options.Parallel && w.dataset.hasEntities() {
		applying.Go(apply)
	} else {
		apply()
	}
	appendErr := w.segments.Append(batch)
	applying.Wait()

	err := cmp.Or(appendErr, applyErr)
	if err != nil || !storeEntities {
		return err
	}

	if err := w.segments.Settle(); err != nil {
		return err
	}
	if err := entities.Commit(through + 1); err != nil {
		return err
	}
	return entities.ApplyFinal(batch, through+1, batch.To)
}

// drainHot passes the hot store's final blocks, up to block through, to the segments.
func (w *Writer) drainHot(through uint64) error {
	d := w.dataset
	if d.hot == nil || w.segments.Next() >= min(through+1, d.hot.Unfinal) {
		return nil
	}

	w.hotRows = 0
	w.hotBytes = 0
	return d.hot.Read(d.Nest.Tables, w.segments.Next(), min(through, d.hot.Unfinal-1), w.segments.Append)
}

// SealFinal passes all of the hot store's final blocks to the segments, and drops those that are committed there.
// Blocks that do not yet fill a cut stay in the hot store.
func (w *Writer) SealFinal() error {
	if err := w.drainHot(allBlocks); err != nil {
		return err
	}
	return w.dataset.hot.DropBelow(w.segments.Committed())
}

// Finish ends a backfill. It seals every block up to block through, the last ones as a provisional cut.
func (w *Writer) Finish(through uint64) error {
	drainErr := w.drainHot(through)
	sealErr := w.segments.Finish(drainErr == nil)
	if err := cmp.Or(sealErr, drainErr); err != nil {
		return err
	}
	return w.dataset.entities.Commit(w.next)
}

// Abandon ends the writer with only its whole cuts committed. A follower's other rows stay in the hot store.
func (w *Writer) Abandon() error {
	return w.segments.Finish(false)
}

// Retract is Dataset.Retract for a dataset that is being written. The writer goes on from what is left.
func (w *Writer) Retract(ctx context.Context, from, runFrom uint64) error {
	var err error
	if w.options.Following {
		err = w.Abandon()
	} else {
		err = w.Finish(allBlocks)
	}
	if err != nil {
		return err
	}

	// The tape must say why before the rows are gone.
	if err := w.options.Journal.Sync(w.dataset.Unfinal()); err != nil {
		return err
	}
	if err := w.dataset.Retract(ctx, from, runFrom); err != nil {
		return err
	}
	return w.restart(ctx)
}
