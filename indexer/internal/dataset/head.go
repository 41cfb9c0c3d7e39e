package dataset

import (
	"bytes"
	"context"

	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/hot"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// A follower never looks at what is stored. It starts each session from the last final block,
// so it may fetch blocks that the hot store has already. The methods here make the two agree.

// PutFinal stores final blocks in the place of any unfinal ones, and seals them.
func (w *Writer) PutFinal(ctx context.Context, batch *rows.Batch) error {
	if err := w.putHot(batch, true); err != nil {
		return err
	}
	if err := w.SealFinal(); err != nil {
		return err
	}
	return w.dataset.BuildEntities(ctx)
}

// PutUnfinal stores blocks that can still change. Stored blocks that have the same rows are left as
// they are, so that readers see no reorg where there was none. From the first that differs, all
// stored blocks are taken back, in the same commit. It returns how many that was.
//
// If newFork is set, the stored blocks above the batch are taken back even if none in it differs.
func (w *Writer) PutUnfinal(ctx context.Context, batch *rows.Batch, newFork bool) (takenBack uint64, err error) {
	d := w.dataset
	from, err := w.firstDiffering(batch)
	if err != nil {
		return 0, err
	}
	takenBack = d.hot.Next - min(from, d.hot.Next)

	switch {
	case from == batch.From:
		err = w.putHot(batch, false)
	case from <= batch.To:
		err = w.putHot(batch.Slice(from, batch.To), false)
	case newFork && takenBack > 0:
		err = w.dropHot(from)
	default:
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	return takenBack, d.BuildEntities(ctx)
}

// putHot commits a batch to the hot store. The same commit deletes every stored block numbered batch.From or higher.
func (w *Writer) putHot(batch *rows.Batch, final bool) error {
	d := w.dataset
	if err := w.options.Journal.Sync(batch.To + 1); err != nil {
		return err
	}

	change := d.hot.Begin()
	replaces := batch.From < d.hot.Next
	if replaces {
		if err := d.rollBack(change, batch.From); err != nil {
			return err
		}
	}
	change.Append(batch, final)

	// The entities go into this commit if it deletes rows, or a crash would leave them counting those rows.
	// They also go in with every unfinal batch, so that readers at the head see them up to date.
	return w.commitHot(change, batch, final, replaces || !final)
}

func (w *Writer) dropHot(from uint64) error {
	if err := w.options.Journal.Sync(from); err != nil {
		return err
	}

	w.next = from
	return w.dataset.dropHot(from)
}

// dropHot commits the deletion of every unfinal block numbered from or higher.
func (d *Dataset) dropHot(from uint64) error {
	change := d.hot.Begin()
	if err := d.rollBack(change, from); err != nil {
		return err
	}
	if err := d.entities.Flush(change, from); err != nil {
		return err
	}
	return change.Commit(true)
}

// rollBack adds to change the deletion of every hot block numbered from or higher, and takes their rows out of the entities.
func (d *Dataset) rollBack(change *hot.Change, from uint64) error {
	const takeBack = -1
	err := d.hot.Read(d.Nest.Tables, from, d.hot.Next-1, func(batch *rows.Batch) error {
		return d.entities.Apply(batch, batch.From, batch.To, takeBack)
	})

	d.entities.Revive(change, from)
	change.Rollback(from)
	return err
}

// DropUnfinal takes back the blocks that a follower has left and that can still change.
func (d *Dataset) DropUnfinal(ctx context.Context) error {
	if err := d.BuildEntities(ctx); err != nil {
		return err
	}
	if d.hot == nil || d.hot.Unfinal == d.hot.Next {
		return nil
	}

	if err := d.dropHot(d.hot.Unfinal); err != nil {
		return err
	}
	return d.BuildEntities(ctx)
}

// firstDiffering returns the first block of a batch that the hot store lacks or has with other rows, or else the block after the batch.
func (w *Writer) firstDiffering(fresh *rows.Batch) (uint64, error) {
	d := w.dataset
	first := min(fresh.To+1, max(d.hot.Next, fresh.From))
	if first == fresh.From {
		return first, nil
	}

	err := d.hot.Read(d.Nest.Tables, fresh.From, first-1, func(stored *rows.Batch) error {
		if stored.From < first {
			first = min(first, firstDifference(d.Nest, stored, fresh.Slice(stored.From, stored.To), first))
		}
		return nil
	})
	return first, err
}

// firstDifference returns the first block in which two batches of the same blocks differ, or else none.
// A block that differs only by lacking a stored document counts as the same, so that the document is kept.
func firstDifference(n *nest.Nest, stored, fresh *rows.Batch, none uint64) uint64 {
	encoded := map[uint64][]byte{}
	for block := range stored.Blocks() {
		encoded[block.Number] = block.Encode(nil)
	}

	first := none
	var scratch []byte
	for block := range fresh.Blocks() {
		number := block.Number
		scratch = block.Encode(scratch[:0])
		same := bytes.Equal(scratch, encoded[number])
		if !same && encoded[number] != nil {
			same = bytes.Equal(hashOf(stored, number), hashOf(fresh, number)) && losesDocument(n, stored, fresh.Slice(number, number))
		}

		delete(encoded, number)
		if !same {
			first = min(first, number)
		}
	}

	for onlyStored := range encoded {
		first = min(first, onlyStored)
	}
	return first
}

// hashOf returns the hash that a batch's rows give a block, as text.
func hashOf(batch *rows.Batch, block uint64) []byte {
	for _, table := range batch.Tables {
		if row, end := table.Between(block, block); row < end {
			return table.Columns[hashColumn].Text(row)
		}
	}
	return nil
}

// Finalize records that a block and all before it can no longer change, and seals the cuts that they fill.
func (w *Writer) Finalize(block evm.Link) error {
	d := w.dataset
	if err := w.options.Journal.Sync(block.Number + 1); err != nil {
		return err
	}

	change := d.hot.Begin()
	change.Finalize(block)
	if w.next == d.hot.Next && d.entities.Unstored() {
		if err := d.entities.Flush(change, w.next); err != nil {
			return err
		}
	}
	if err := change.Commit(true); err != nil {
		return err
	}
	return w.SealFinal()
}

// Leave ends a follower's writing, after Abandon. It stores the entities, and drops the sealed rows from the hot store.
func (w *Writer) Leave() error {
	d := w.dataset
	if err := d.entities.Commit(d.hot.Next); err != nil {
		return err
	}
	return d.hot.DropBelow(w.segments.Committed())
}
