package segment

import (
	"cmp"
	"fmt"
	"sync/atomic"

	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// Writer cuts a stream of batches into segments and commits them in order.
// The store must be left alone until Finish has returned.
type Writer struct {
	store   *Store
	journal indexer.Journal
	cutter  cutter
	open    *rows.Batch // the rows since the last cut
	next    uint64
	// tailSealed says that the open rows are the store's provisional tail and no more.
	tailSealed bool

	// spare holds the batches not being encoded, and so bounds those that are.
	spare     chan *rows.Batch
	last      chan struct{} // closed when the latest cut is done with
	failure   atomic.Pointer[error]
	committed atomic.Uint64
}

// NewWriter continues the store. Up to background cuts are encoded while more
// rows arrive; with none, Append returns only when its cuts are committed.
func NewWriter(store *Store, journal indexer.Journal, seal nest.Seal, background int) (*Writer, error) {
	w := &Writer{store: store, journal: journal, cutter: cutter{Seal: seal}, open: rows.NewBatch(store.Schemas()), next: store.Next()}
	w.open.From = w.next
	if n := len(store.Cuts); n > 0 && store.Cuts[n-1].Provisional {
		var err error
		if w.open, err = store.ReadCut(store.Cuts[n-1]); err != nil {
			return nil, err
		}
		w.cutter.rows, w.cutter.bytes, w.tailSealed = uint64(w.open.Len()), uint64(w.open.Size()), true
	}
	w.spare, w.last = make(chan *rows.Batch, background+1), make(chan struct{})
	for range background {
		w.spare <- rows.NewBatch(store.Schemas())
	}
	close(w.last)
	w.committed.Store(w.next)
	return w, nil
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

// Append takes in the next blocks. It keeps no reference to the batch.
func (w *Writer) Append(batch *rows.Batch) error {
	if batch.From != w.next || batch.To < batch.From {
		return fmt.Errorf("internal error: blocks %d to %d arrived where block %d was due", batch.From, batch.To, w.next)
	}
	w.tailSealed = false
	for _, end := range w.cutter.ends(batch) {
		w.open.AddFrom(batch, w.next, end)
		w.next = end + 1
		if w.seal(false); w.err() != nil {
			break
		}
	}
	w.open.AddFrom(batch, w.next, batch.To)
	w.next = batch.To + 1
	return w.err()
}

func (w *Writer) seal(provisional bool) {
	batch, previous, done := w.open, w.last, make(chan struct{})
	batch.To, w.last = w.next-1, done
	go func() {
		cut, err := w.store.stage(batch, provisional)
		if <-previous; w.err() == nil {
			if err == nil {
				err = w.store.add(cut, w.journal)
			}
			w.note(err)
		}
		batch.Reset()
		close(done)
		w.spare <- batch
	}()
	w.open = <-w.spare
	w.open.From = w.next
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
		w.seal(true)
	}
	if <-w.last; w.err() == nil {
		w.note(w.store.commit(w.journal))
	}
	return w.err()
}
