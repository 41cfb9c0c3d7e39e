package ingest

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ethereum/go-ethereum/common"

	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/rpc"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
)

// ErrFinalChanged means that the chain no longer has a block that was stored as final.
var ErrFinalChanged = errors.New("a final block has changed")

// maxWaiting bounds the documents that a session starts with. Later sessions seek the rest.
const maxWaiting = 1000

// ResumeLive is Resume with what a run against endpoints needs besides.
func (d *Dataset) ResumeLive(ctx context.Context) (r Resume, err error) {
	if r = d.Resume(); d.hot != nil {
		r.Anchor = d.hot.Anchor
	}
	if r.Next == r.First {
		return r, nil
	}
	err = d.read(ctx, func(snap *snapshot.Snapshot) (err error) {
		if snap == nil {
			return nil
		}
		if r.Anchor == nil || r.Anchor.Number+1 < r.Next {
			if r.Anchor, err = lastWithRows(snap, r.Next-1); err != nil {
				return err
			}
		}
		note := func(batch *rows.Batch) error {
			r.Waiting = append(r.Waiting, d.nest.Unresolved(batch, batch.From, batch.To)...)
			return nil
		}
		for _, cut := range d.Sealed.Cuts {
			if cut.Incomplete && len(r.Waiting) < maxWaiting && err == nil {
				err = snap.Read(cut.From, cut.To, d.nest.IsDerived, note)
			}
		}
		if d.nest.HasDocuments() && err == nil && snap.Unsealed < r.Next {
			err = snap.Read(snap.Unsealed, r.Next-1, snapshot.AllTables, note)
		}
		return err
	})
	return r, err
}

// LastWithRows returns the last final block that has rows, or nil.
func (d *Dataset) LastWithRows(ctx context.Context) (*evm.Link, error) {
	r := d.Resume()
	if r.Next == r.First {
		return nil, nil
	}
	return d.lastWithRowsThrough(ctx, r.Next-1)
}

func (d *Dataset) lastWithRowsThrough(ctx context.Context, through uint64) (last *evm.Link, err error) {
	err = d.read(ctx, func(snap *snapshot.Snapshot) (err error) {
		if snap != nil {
			last, err = lastWithRows(snap, through)
		}
		return err
	})
	return last, err
}

// lastWithRows returns the last block up to one that has rows, and so a stored hash.
func lastWithRows(snap *snapshot.Snapshot, through uint64) (last *evm.Link, err error) {
	note := func(batch *rows.Batch) error { //nolint:unparam // Read's callback may fail
		for _, t := range batch.Tables {
			if row := t.Len() - 1; row >= 0 && (last == nil || t.Blocks()[row] > last.Number) {
				last = &evm.Link{Number: t.Blocks()[row], Hash: common.HexToHash(string(t.Columns[1].Text(row)))}
			}
		}
		return nil
	}
	if err = snap.Read(snap.Unsealed, through, snapshot.AllTables, note); snap.Sealed == nil {
		return last, err
	}
	for _, cut := range slices.Backward(snap.Sealed.Cuts) {
		if last == nil && err == nil && cut.Rows > 0 && cut.From <= through {
			err = snap.Read(cut.From, min(cut.To, through), snapshot.AllTables, note)
		}
	}
	return last, err
}

// ground makes the last final block the anchor, so that the first unfinal one can be linked to it.
func (w *follower) ground() error {
	if w.grounded || w.unfinal == w.settings.Resume.First {
		return nil
	}
	if err := w.checkAnchor(); err != nil {
		return err
	}
	if w.anchor == nil || w.anchor.Number+1 < w.unfinal {
		fetched, err := w.client.Blocks([]uint64{w.unfinal - 1}, false, 0)
		if err != nil {
			return err
		}
		w.anchor = new(fetched.Values[0].Link())
		if err := w.store(func() error { return w.tail.finalize(*w.anchor) }); err != nil {
			return err
		}
	}
	w.grounded = true
	return nil
}

// onChain reports whether any endpoint has a block. One that is on a stale fork must not stop the run.
func (f *fetcher) onChain(block evm.Link) (bool, error) {
	for range 2 + 2*len(f.settings.Endpoints) {
		fetched, err := f.client.Blocks([]uint64{block.Number}, false, 0)
		if err != nil || fetched.Values[0].Hash == block.Hash {
			return true, err
		}
		if _, err := f.client.Latest(); err != nil { // which moves on to the next endpoint
			return true, err
		}
	}
	return false, nil
}

// finalInDoubt is the error for a fork that starts at or below the last final block.
func (w *follower) finalInDoubt() error {
	if err := w.checkAnchor(); err != nil {
		return err
	}
	return fmt.Errorf("%w: one has a fork that starts below final block %d", rpc.ErrUnsettled, w.unfinal-1)
}

func (w *follower) checkAnchor() error { return w.tail.checkAnchor(w.tail.ctx, w.fetcher, w.anchor) }

// checkAnchor stops a run if a final block has left the chain, and says how far back to go.
func (d *Dataset) checkAnchor(ctx context.Context, f *fetcher, anchor *evm.Link) error {
	if anchor == nil {
		return nil
	}
	if still, err := f.onChain(*anchor); still {
		return err
	}
	remedy, first := "no stored block is on the chain any more, so check the endpoints, or start again in a new --data folder", f.settings.Resume.First
	for probe, step := anchor, uint64(1); probe.Number > first; step *= 2 {
		below := probe.Number - min(step, probe.Number-first)
		if err := f.loop.Do(func() (err error) { probe, err = d.lastWithRowsThrough(ctx, below); return err }); err != nil || probe == nil {
			break
		}
		if still, err := f.onChain(*probe); err != nil {
			return err
		} else if still {
			remedy = fmt.Sprintf("if the endpoints are right, run `mynah rewind --to %d` and start again", probe.Number)
			break
		}
	}
	return fmt.Errorf("%w: block %d is no longer %s; %s", ErrFinalChanged, anchor.Number, anchor.Hash, remedy)
}
