package dataset

import (
	"cmp"
	"context"
	"slices"

	"github.com/ethereum/go-ethereum/common"

	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
)

// hashColumn is where every table has its block's hash.
const hashColumn = 1

// Anchor returns the latest final block whose hash is known, or nil.
func (d *Dataset) Anchor(ctx context.Context) (*evm.Link, error) {
	unfinal := d.Unfinal()
	if d.hot != nil && d.hot.Anchor != nil && d.hot.Anchor.Number+1 >= unfinal {
		return d.hot.Anchor, nil
	}
	if unfinal == d.Sealed.FromBlock {
		return nil, nil
	}
	return d.LastWithRows(ctx, unfinal-1)
}

// LastWithRows returns the last block up to through that has rows, and so a stored hash. It is nil if there is none.
func (d *Dataset) LastWithRows(ctx context.Context, through uint64) (last *evm.Link, err error) {
	err = d.read(ctx, func(snap *snapshot.Snapshot) (err error) {
		last, err = lastWithRows(snap, through)
		return err
	})
	return last, err
}

// lastWithRows takes a nil snapshot for an empty one.
func lastWithRows(snap *snapshot.Snapshot, through uint64) (*evm.Link, error) {
	if snap == nil {
		return nil, nil
	}

	var last *evm.Link
	note := func(batch *rows.Batch) error { //nolint:unparam // Read's callback may fail.
		for _, table := range batch.Tables {
			row := table.Len() - 1
			if row >= 0 && (last == nil || table.Blocks()[row] > last.Number) {
				hash := common.HexToHash(string(table.Columns[hashColumn].Text(row)))
				last = &evm.Link{Number: table.Blocks()[row], Hash: hash}
			}
		}
		return nil
	}

	err := snap.Read(snap.Unsealed, through, snapshot.AllTables, note)
	if err != nil || last != nil || snap.Sealed == nil {
		return last, err
	}

	for _, cut := range slices.Backward(snap.Sealed.Cuts) {
		if cut.Rows == 0 || cut.From > through {
			continue
		}
		err := snap.Read(cut.From, min(cut.To, through), snapshot.AllTables, note)
		if err != nil || last != nil {
			return last, err
		}
	}
	return nil, nil
}

// Waiting returns the documents that final rows wait for, in order. It stops soon after it has the most that are wanted.
func (d *Dataset) Waiting(ctx context.Context, most int) ([]nest.Unresolved, error) {
	if !d.Nest.HasDocuments() {
		return nil, nil
	}

	var waiting []nest.Unresolved
	note := func(batch *rows.Batch) error { //nolint:unparam // Read's callback may fail.
		waiting = append(waiting, d.Nest.Unresolved(batch, batch.From, batch.To)...)
		return nil
	}

	err := d.read(ctx, func(snap *snapshot.Snapshot) error {
		if snap == nil {
			return nil
		}

		for _, cut := range d.Sealed.Cuts {
			if !cut.Incomplete || len(waiting) >= most {
				continue
			}
			if err := snap.Read(cut.From, cut.To, d.Nest.IsDerived, note); err != nil {
				return err
			}
		}
		if snap.Unsealed >= d.Unfinal() {
			return nil
		}
		return snap.Read(snap.Unsealed, d.Unfinal()-1, snapshot.AllTables, note)
	})

	slices.SortStableFunc(waiting, func(a, b nest.Unresolved) int { return cmp.Compare(a.Block, b.Block) })
	return waiting, err
}

// Summarize returns the number of rows and the digest of some of the dataset's blocks, hot ones too.
// The digest is empty if a row waits for a document.
func (d *Dataset) Summarize(from, to uint64) (count uint64, digest string, err error) {
	var tree rows.Tree
	incomplete := false
	add := func(batch *rows.Batch) {
		count += uint64(batch.Len())
		tree = append(tree, batch.Tree()...)
		incomplete = incomplete || len(d.Nest.Unresolved(batch, batch.From, batch.To)) > 0
	}

	for _, cut := range d.Sealed.Cuts {
		switch {
		case cut.To < from || cut.From > to:
		case from <= cut.From && cut.To <= to:
			count += cut.Rows
			tree = append(tree, cut.Tree...)
			incomplete = incomplete || cut.Incomplete
		default:
			whole, err := d.Sealed.ReadCut(cut)
			if err != nil {
				return 0, "", err
			}
			add(whole.Slice(max(from, cut.From), min(to, cut.To)))
		}
	}

	if unsealed := d.Sealed.Next(); to >= unsealed && d.hot != nil {
		err = d.hot.Read(d.Nest.Tables, max(from, unsealed), to, func(batch *rows.Batch) error {
			add(batch)
			return nil
		})
	}
	if err != nil || incomplete {
		return count, "", err
	}
	return count, tree.Digest(from, to), nil
}
