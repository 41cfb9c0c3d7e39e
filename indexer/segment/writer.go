package segment

import (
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
	// commitAtFinish holds every cut back until Finish, which commits them together.
	commitAtFinish bool

	cutter cutter
	open   *openCut
	next   uint64
	// openIsSealed says that the open cut holds the store's provisional tail and nothing more.
	openIsSealed bool

	// lastSealed is closed when the latest cut has been staged and, if that was due, committed.
	lastSealed chan struct{}
	failure    atomic.Pointer[error]
	committed  atomic.Uint64
}

// NewWriter continues the store. If parallel, it encodes on several cores and
// commits one cut while the next fills. Otherwise Append waits for its commits.
func NewWriter(store *Store, journal env.Journal, n *nest.Nest, parallel bool) (*Writer, error) {
	w := newWriter(store, journal, n, store.Next())
	w.parallel = parallel

	last := len(store.Cuts) - 1
	if last >= 0 && store.Cuts[last].Provisional {
		if err := w.reopen(store.Cuts[last]); err != nil {
			return nil, err
		}
	}
	return w, nil
}

// NewRewriter seals blocks anew, from the start of one cut to the end of its span
// or of the store. Finish commits them all at once; without it the store must be closed.
func NewRewriter(store *Store, journal env.Journal, n *nest.Nest, from uint64) *Writer {
	w := newWriter(store, journal, n, from)
	w.commitAtFinish = true
	return w
}

func newWriter(store *Store, journal env.Journal, n *nest.Nest, from uint64) *Writer {
	w := &Writer{
		store:      store,
		journal:    journal,
		nest:       n,
		cutter:     cutter{limits: n.Seal},
		open:       newOpenCut(from),
		next:       from,
		lastSealed: make(chan struct{}),
	}
	close(w.lastSealed)
	w.committed.Store(from)
	return w
}

// reopen reads a provisional tail back into the open cut, so that the next cut
// falls where it would have if the earlier run had not stopped.
func (w *Writer) reopen(cut Cut) error {
	tail, err := w.store.ReadCut(cut)
	if err != nil {
		return err
	}

	w.open = newOpenCut(tail.From)
	w.next = tail.From
	w.take(tail, tail.To)
	w.cutter.rows, w.cutter.bytes = uint64(tail.Len()), uint64(tail.Size())
	w.openIsSealed = true
	return nil
}

// Next is the block at which the next batch must start.
func (w *Writer) Next() uint64 { return w.next }

// Committed is the first block that a crash would lose. It is safe to call at any time.
func (w *Writer) Committed() uint64 { return w.committed.Load() }

// WouldCut reports whether appending this many rows and bytes, up to block through, would end a cut.
func (w *Writer) WouldCut(rows, bytes, through uint64) bool {
	return w.cutter.fullWith(rows, bytes) || w.cutter.spanEnd(w.next) <= through
}

// LastCut returns the last block of the last cut that appending a batch would end.
func (w *Writer) LastCut(batch *rows.Batch) (block uint64, ends bool) {
	copied := w.cutter
	all := copied.ends(batch)
	if len(all) == 0 {
		return 0, false
	}
	return all[len(all)-1], true
}

// Append takes in the next blocks. It keeps no reference to the batch.
func (w *Writer) Append(batch *rows.Batch) error {
	if batch.From != w.next || batch.To < batch.From {
		return fmt.Errorf("internal error: blocks %d to %d arrived where block %d was due", batch.From, batch.To, w.next)
	}
	w.openIsSealed = false

	for _, end := range w.cutter.ends(batch) {
		w.take(batch, end)
		w.seal()
		if err := w.err(); err != nil {
			return err
		}
	}
	if w.next <= batch.To {
		w.take(batch, batch.To)
	}
	return w.err()
}

// take adds a batch's next blocks, up to block through, to the open cut.
func (w *Writer) take(batch *rows.Batch, through uint64) {
	w.open.add(batch, w.next, through, w.parallel)
	if !w.open.cut.Incomplete {
		w.open.cut.Incomplete = len(w.nest.Unresolved(batch, w.next, through)) > 0
	}
	w.next = through + 1
}

// seal ends the open cut, and stages and commits it in the background.
func (w *Writer) seal() {
	ended := w.open
	ended.cut.To = w.next - 1
	w.open = newOpenCut(w.next)

	previous := w.lastSealed
	done := make(chan struct{})
	w.lastSealed = done
	go func() {
		defer close(done)
		staged, err := w.store.stage(ended)

		// Cuts are staged side by side, but committed in order.
		<-previous
		if w.err() != nil {
			return
		}
		if err != nil {
			w.fail(err)
			return
		}
		w.store.add(staged)
		if w.store.commitDue() && !w.commitAtFinish {
			w.commit()
		}
	}()

	// Waiting for the cut before this one bounds the memory that ended cuts hold.
	<-previous
	if !w.parallel {
		<-done
	}
}

func (w *Writer) commit() {
	if err := w.store.commit(w.journal); err != nil {
		w.fail(err)
		return
	}
	w.committed.Store(w.store.Next())
}

func (w *Writer) fail(err error) { w.failure.Store(&err) }

// err returns the failure that has stopped the writer, if there is one.
func (w *Writer) err() error {
	if failure := w.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// Finish commits every whole cut. With tail, it commits the remaining blocks too, as a provisional cut.
func (w *Writer) Finish(tail bool) error {
	hasNewBlocks := w.next > w.open.cut.From && !w.openIsSealed
	if tail && hasNewBlocks && w.err() == nil {
		w.open.cut.Provisional = true
		w.seal()
	}
	return w.Settle()
}

// Settle commits every whole cut so far.
func (w *Writer) Settle() error {
	<-w.lastSealed
	if w.err() == nil {
		w.commit()
	}
	return w.err()
}
