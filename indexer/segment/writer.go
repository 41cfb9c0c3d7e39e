package segment

import (
	"cmp"
	"fmt"
	"sync/atomic"

	"github.com/mynah-indexer/mynah/indexer/env"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// Writer cuts a stream of batches into segments and commits them in order.
// The store must be left alone until Finish has returned.
type Writer struct {
	store    *Store
	journal  env.Journal
	nest     *nest.Nest
	parallel bool
	// atOnce keeps every cut from being committed before Finish.
	atOnce bool
	cutter cutter
	open   *openCut
	next   uint64
	// tailSealed says that the open cut is the store's provisional tail and no more.
	tailSealed bool

	last      chan struct{} // closed when the latest cut is done with
	failure   atomic.Pointer[error]
	committed atomic.Uint64
}

// NewWriter continues the store. If parallel, it encodes on several cores and
// commits one cut while the next fills; else Append returns with its cuts committed.
func NewWriter(store *Store, journal env.Journal, n *nest.Nest, parallel bool) (*Writer, error) {
	w := NewRewriter(store, journal, n, store.Next())
	w.parallel, w.atOnce = parallel, false
	if n := len(store.Cuts); n > 0 && store.Cuts[n-1].Provisional {
		tail, err := store.ReadCut(store.Cuts[n-1])
		if err != nil {
			return nil, err
		}
		w.open, w.next = newOpenCut(tail.From), tail.From
		w.take(tail, tail.To)
		w.cutter.rows, w.cutter.bytes, w.tailSealed = uint64(tail.Len()), uint64(tail.Size()), true
	}
	return w, nil
}

// NewRewriter seals blocks anew, from the start of one cut to the end of its span
// or of the store. Finish commits them all at once; without it the store must be closed.
func NewRewriter(store *Store, journal env.Journal, n *nest.Nest, from uint64) *Writer {
	w := &Writer{store: store, journal: journal, nest: n, atOnce: true, cutter: cutter{Seal: n.Seal}, open: newOpenCut(from), next: from, last: make(chan struct{})}
	close(w.last)
	w.committed.Store(from)
	return w
}

// Next is the block at which the next batch must start.
func (w *Writer) Next() uint64 { return w.next }

// Committed is the first block that a crash would lose. It is safe to call at any time.
func (w *Writer) Committed() uint64 { return w.committed.Load() }

// WouldCut reports whether appending this much, up to a block, would end a cut.
func (w *Writer) WouldCut(rows, bytes, through uint64) bool {
	c := w.cutter
	return c.rows+rows >= c.Rows || c.bytes+bytes >= c.Bytes || c.spanEnd(w.next) <= through
}

// LastCut returns the last block of the last cut that appending a batch would end.
func (w *Writer) LastCut(batch *rows.Batch) (block uint64, ends bool) {
	if all := new(w.cutter).ends(batch); len(all) > 0 {
		return all[len(all)-1], true
	}
	return 0, false
}

// Append takes in the next blocks. It keeps no reference to the batch.
func (w *Writer) Append(batch *rows.Batch) error {
	if batch.From != w.next || batch.To < batch.From {
		return fmt.Errorf("internal error: blocks %d to %d arrived where block %d was due", batch.From, batch.To, w.next)
	}
	w.tailSealed = false
	for _, end := range w.cutter.ends(batch) {
		w.take(batch, end)
		if w.seal(); w.err() != nil {
			return w.err()
		}
	}
	if w.next <= batch.To {
		w.take(batch, batch.To)
	}
	return w.err()
}

func (w *Writer) take(batch *rows.Batch, through uint64) {
	w.open.add(batch, w.next, through, w.parallel)
	w.open.Incomplete = w.open.Incomplete || len(w.nest.Unresolved(batch, w.next, through)) > 0
	w.next = through + 1
}

func (w *Writer) seal() {
	open, previous, done := w.open, w.last, make(chan struct{})
	open.To, w.open, w.last = w.next-1, newOpenCut(w.next), done
	go func() {
		defer close(done)
		cut, err := w.store.stage(open)
		if <-previous; w.err() == nil {
			if err == nil && w.store.add(cut) && !w.atOnce {
				err = w.store.commit(w.journal)
			}
			w.note(err)
		}
	}()
	if <-previous; !w.parallel {
		<-done
	}
}

func (w *Writer) note(err error) {
	if err != nil {
		w.failure.Store(&err)
	} else if w.store.uncommitted == 0 {
		w.committed.Store(w.store.Next())
	}
}

func (w *Writer) err() error { return *cmp.Or(w.failure.Load(), new(error)) }

// Finish commits every whole cut and, if asked, the rest as a provisional tail.
func (w *Writer) Finish(tail bool) error {
	if tail && w.next > w.open.From && !w.tailSealed && w.err() == nil {
		w.open.Provisional = true
		w.seal()
	}
	return w.Settle()
}

// Settle commits every whole cut so far.
func (w *Writer) Settle() error {
	if <-w.last; w.err() == nil {
		w.note(w.store.commit(w.journal))
	}
	return w.err()
}
