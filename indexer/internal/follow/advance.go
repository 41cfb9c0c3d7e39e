package follow

import (
	"errors"
	"fmt"
	"slices"

	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/internal/fetch"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rpc"
)

const (
	// fewBlocks is the most new blocks that are fetched by hash when a range would do.
	fewBlocks = 2
	// stride is the most blocks that are fetched by hash between two looks at the head.
	stride = 64
)

// errForked means that the new blocks do not continue the stored ones.
var errForked = fmt.Errorf("%w: the chain changed while its head was being fetched", rpc.ErrUnsettled)

// advance stores blocks on the way to a head, in the place of those of any other fork.
// It reports whether it has stored blocks by their hashes.
func (f *follower) advance(head evm.Block) (movedByHash bool, err error) {
	if head.Number < f.next {
		if !f.isOfOtherFork(head) {
			return false, nil
		}
		if err := f.findFork(head.Number); err != nil {
			return false, err
		}
	}
	f.lowHeads = 0

	movedByHash, err = f.extend(head)
	if !errors.Is(err, errForked) {
		return movedByHash, err
	}

	if err := f.findFork(head.Number); err != nil {
		return false, err
	}
	return f.extend(head)
}

// extend stores blocks from next on. It fails with errForked if they do not continue the last mark.
func (f *follower) extend(head evm.Block) (byHash bool, err error) {
	if head.Number < f.next {
		return false, nil
	}

	last := f.lastLink()
	hasParent := last == nil || last.Number+1 == f.next
	if f.fetcher.ReadsEveryBlock() || hasParent && head.Number-f.next < fewBlocks {
		return true, f.extendByHash(head)
	}
	return false, f.extendByRange(head)
}

// extendByHash gets the headers first. Their parent links tie all that is fetched to one fork.
func (f *follower) extendByHash(head evm.Block) error {
	last := min(head.Number, f.next+stride-1)
	var numbers []uint64
	for number := f.next; number <= last && number < head.Number; number++ {
		numbers = append(numbers, number)
	}

	headers, err := f.recentHeaders(numbers)
	if err != nil {
		return err
	}
	if last == head.Number {
		headers = append(headers, head)
	}
	if len(headers) == 0 {
		return fmt.Errorf("%w: none has a block from %d to %d", rpc.ErrUnsettled, f.next, last)
	}

	for i := 1; i < len(headers); i++ {
		if headers[i].Parent != headers[i-1].Hash {
			return fmt.Errorf("%w: block %d is not the child of block %d", rpc.ErrUnsettled, headers[i].Number, headers[i-1].Number)
		}
	}
	if parent := f.lastLink(); parent != nil && headers[0].Parent != parent.Hash {
		return errForked
	}

	defer f.fetcher.AtHead(headers)()
	return f.storeUnfinal(headers[len(headers)-1].Number, headers, nil)
}

// extendByRange asks for the logs by number. Nothing ties those to a fork, so before they
// are stored it checks that the chain still has the last mark and, if they give rows, the head.
func (f *follower) extendByRange(head evm.Block) error {
	defer f.fetcher.AtHead(nil)()

	return f.storeUnfinal(head.Number, []evm.Block{head}, func(w *fetch.Window) error {
		var links []evm.Link
		if last := f.lastLink(); last != nil {
			links = append(links, *last)
		}
		if w.Batch.Len() > 0 {
			links = append(links, head.Link())
		}

		onChain, err := f.whichOnChain(links)
		if err == nil && slices.Contains(onChain, false) {
			return errForked
		}
		return err
	})
}

// storeUnfinal fetches and stores the blocks from next to to. headers are those of them that are in
// hand. confirm, if set, may refuse a window.
func (f *follower) storeUnfinal(to uint64, headers []evm.Block, confirm func(*fetch.Window) error) error {
	// Children that were found in blocks that are not stored may be of another fork than the next try's.
	f.forgetChildren(f.next)
	defer func() { f.forgetChildren(f.next) }()
	if err := f.discoverBelow(to + 1); err != nil {
		return err
	}

	return f.fetcher.Rows(f.next, to, nil, func(w *fetch.Window) error {
		if confirm != nil {
			if err := confirm(w); err != nil {
				return err
			}
		}

		var takenBack uint64
		err := f.write(func() (err error) {
			takenBack, err = f.writer.PutUnfinal(f.ctx, w.Batch, f.orphaned > 0)
			return err
		})
		if err != nil {
			return err
		}

		inWindow := slices.DeleteFunc(slices.Clone(headers), func(h evm.Block) bool {
			return h.Number < w.Batch.From || h.Number > w.Batch.To
		})
		f.marks = append(f.marks, fetch.WithHeaders(w.Marks, inWindow)...)

		// Orphans with no rows look the same in the dataset as the blocks in their place.
		takenBack = max(takenBack, f.orphaned)
		f.orphaned = 0
		if takenBack > 0 {
			f.world.Log.Info("reorg", "from_block", w.Batch.From, "blocks_taken_back", takenBack)
		}
		f.noteStored(w, takenBack)
		return nil
	})
}

// catchUp fetches final blocks as a backfill does.
func (f *follower) catchUp(to uint64) error {
	f.forget(f.unfinal)
	f.orphaned = 0
	if err := f.checkAnchor(); err != nil {
		return err
	}
	if err := f.discoverFinal(to + 1); err != nil {
		return err
	}

	progress := fetch.Progress{From: f.unfinal, To: to}
	return f.fetcher.Rows(f.unfinal, to, f.anchor, func(w *fetch.Window) error {
		err := f.write(func() error {
			f.reportFinal(w.Batch.To + 1)
			return f.writer.PutFinal(f.ctx, w.Batch)
		})
		if err != nil {
			return err
		}

		f.unfinal = w.Batch.To + 1
		f.anchored = false
		f.noteStored(w, 0)

		progress.Next = f.next
		progress.Rows += uint64(w.Batch.Len())
		f.reportProgress(progress)
		f.pause()
		return nil
	})
}

// noteStored moves the session past a window that has been stored.
func (f *follower) noteStored(w *fetch.Window, takenBack uint64) {
	batch := w.Batch
	f.next = batch.To + 1

	f.waiting = slices.DeleteFunc(f.waiting, func(u nest.Unresolved) bool { return u.Block >= batch.From })
	f.waiting = append(f.waiting, f.dataset.Nest.Unresolved(batch, batch.From, batch.To)...)
	f.report(Status{Rows: uint64(batch.Len()), Reorged: takenBack})
}
