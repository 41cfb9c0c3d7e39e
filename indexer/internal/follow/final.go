package follow

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/internal/dataset"
	"github.com/mynah-indexer/mynah/indexer/internal/fetch"
	"github.com/mynah-indexer/mynah/indexer/loop"
	"github.com/mynah-indexer/mynah/indexer/rpc"
)

// maxNullRounds is the longest run of heights without a block that is looked across.
const maxNullRounds = 64

// ErrFinalChanged means that the chain no longer has a block that was stored as final.
var ErrFinalChanged = errors.New("a final block has changed")

// finalize lets the blocks that have become final be sealed.
func (f *follower) finalize(head evm.Block) error {
	unfinal, tagged, err := f.fetcher.Unfinal(head.Number)
	if err != nil {
		return err
	}

	// The witness is the block that makes others final: the one with the finalized tag, or else the head.
	// It says nothing about the stored blocks unless they reach it and are of its fork.
	witness := head
	if tagged != nil {
		witness = *tagged
	}
	if unfinal <= f.unfinal || witness.Number >= f.next {
		return nil
	}
	hash, known := f.hashAt(witness.Number)
	if known && hash != witness.Hash {
		return f.findFork(witness.Number)
	}
	if !known && tagged == nil {
		return nil
	}

	agreed, err := f.verify(f.unfinal, unfinal-1)
	if err != nil || !agreed {
		return err
	}

	last, err := f.linkAtOrBelow(unfinal-1, witness)
	if err != nil || last.Number < f.unfinal {
		return err
	}
	return f.commitFinal(last)
}

func (f *follower) commitFinal(last evm.Link) error {
	err := f.write(func() error {
		f.reportFinal(last.Number + 1)
		if err := f.writer.Finalize(last); err != nil {
			return err
		}
		return f.saveChildren(saveChildrenEvery)
	})
	if err != nil {
		return err
	}

	finalMarks, _ := fetch.SearchMarks(f.marks, last.Number+1)
	f.marks = slices.Delete(f.marks, 0, finalMarks)
	f.unfinal = last.Number + 1
	f.anchor = &last
	return nil
}

// linkAtOrBelow returns the block at a final height or, after a null round, the last one below it.
// inHand is a header that may be that block.
func (f *follower) linkAtOrBelow(height uint64, inHand evm.Block) (evm.Link, error) {
	for below := range min(height+1, maxNullRounds) {
		number := height - below
		if inHand.Number == number && inHand.Hash != (evm.Hash{}) {
			return inHand.Link(), nil
		}
		if hash, known := f.hashAt(number); known {
			return evm.Link{Number: number, Hash: hash}, nil
		}

		header, err := f.fetcher.Clients.Chain.Header(number)
		if err != nil {
			return evm.Link{}, err
		}
		if header != nil {
			return header.Link(), nil
		}
	}
	return evm.Link{}, fmt.Errorf("%w: none has a block at or just below %d", rpc.ErrUnsettled, height)
}

// setAnchor makes the last final block the anchor, so that the first unfinal one can be linked to it.
func (f *follower) setAnchor() error {
	if f.anchored || f.unfinal == f.watch.Resume.First {
		return nil
	}
	if err := f.checkAnchor(); err != nil {
		return err
	}

	last, err := f.linkAtOrBelow(f.unfinal-1, evm.Block{})
	if err != nil {
		return err
	}
	if f.anchor == nil || *f.anchor != last {
		if err := f.write(func() error { return f.writer.Finalize(last) }); err != nil {
			return err
		}
	}

	f.anchor = &last
	f.anchored = true
	return nil
}

// finalInDoubt is the error for a fork that starts at or below the last final block.
func (f *follower) finalInDoubt() error {
	if err := f.checkAnchor(); err != nil {
		return err
	}
	return fmt.Errorf("%w: one has a fork that starts below final block %d", rpc.ErrUnsettled, f.unfinal-1)
}

func (f *follower) checkAnchor() error {
	return CheckAnchor(f.ctx, f.loop, f.fetcher, f.dataset, f.anchor)
}

// FinalChangedError is the ErrFinalChanged of one block.
type FinalChangedError struct {
	Block evm.Link
	// Intact is a stored block that is still on the chain, or nil if none was found.
	Intact *evm.Link
}

func (e *FinalChangedError) Error() string {
	changed := fmt.Sprintf("%v: block %d is no longer %s", ErrFinalChanged, e.Block.Number, e.Block.Hash)
	if e.Intact == nil {
		return changed + ", and no stored block is on the chain any more"
	}
	return fmt.Sprintf("%s, but block %d is still on the chain", changed, e.Intact.Number)
}

func (e *FinalChangedError) Unwrap() error { return ErrFinalChanged }

// CheckAnchor fails if a dataset's final block has left the chain, and then finds out how far back to go.
func CheckAnchor(ctx context.Context, l *loop.Loop, fetcher *fetch.Fetcher, d *dataset.Dataset, anchor *evm.Link) error {
	if anchor == nil {
		return nil
	}
	onChain, err := fetcher.OnChain(*anchor)
	if err != nil || onChain {
		return err
	}

	changed := &FinalChangedError{Block: *anchor}
	first := d.Sealed.FromBlock
	for probe, step := anchor, uint64(1); probe.Number > first; step *= 2 {
		below := probe.Number - min(step, probe.Number-first)
		err := l.Do(func() (err error) {
			probe, err = d.LastWithRows(ctx, below)
			return err
		})
		if err != nil || probe == nil {
			break
		}

		onChain, err := fetcher.OnChain(*probe)
		if err != nil {
			return err
		}
		if onChain {
			changed.Intact = probe
			break
		}
	}
	return changed
}
