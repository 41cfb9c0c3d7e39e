package fetch

import (
	"errors"
	"fmt"
	"slices"

	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/proof"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/rpc"
	"github.com/mynah-indexer/mynah/indexer/source"
)

// maxBrokenLinks is how often a run fetches two windows again because the second does not continue the first.
const maxBrokenLinks = 5

// Window is the rows of a range of blocks.
type Window struct {
	Batch  *rows.Batch
	Counts source.Counts
	// Marks is set for blocks that can still change.
	Marks []Mark

	// first and last are the headers at its ends, if every block was read.
	first, last *evm.Block
	evidence    *evidence
}

// Rows fetches the blocks from to to, and delivers their rows in order. The children that are
// announced up to block to must be known. A window's batch is reused once deliver has returned.
//
// before, if set, is a block below the range. If it is the one just below, the range must continue it.
func (f *Fetcher) Rows(from, to uint64, before *evm.Link, deliver func(*Window) error) error {
	var previous *Window
	if before != nil && before.Number+1 != from {
		before = nil
	}
	previousFrom := from

	s := newScan[*Window](f, f.sources.OnlyLogs())
	s.fetch = f.window
	s.deliver = func(_ uint64, w *Window) error {
		if err := f.checkLink(before, previousFrom, w); err != nil {
			return err
		}
		if w.evidence != nil {
			var earlier *evidence
			if previous != nil {
				earlier = previous.evidence
			}
			if err := f.Findings.take(earlier, w.evidence, to, true); err != nil {
				return err
			}
		}

		if w.last != nil {
			before = new(w.last.Link())
			previousFrom = w.Batch.From
		}
		previous = w

		if err := deliver(w); err != nil {
			return err
		}
		f.recycle(w.Batch)
		return nil
	}
	return s.run(from, to)
}

// checkLink fails unless a window continues the block before it. Either of the two may be
// the wrong one, so the blocks from retryFrom on are retracted, a bounded number of times.
func (f *Fetcher) checkLink(before *evm.Link, retryFrom uint64, w *Window) error {
	if before == nil || w.first == nil || w.first.IsChildOf(before.Hash) {
		return nil
	}
	if f.options.Strict {
		return proof.Wrong(w.first.Number, "it is not the child of block %d, %s", before.Number, before.Hash)
	}

	broken := fmt.Sprintf("block %d is not the child of block %d, %s", w.first.Number, before.Number, before.Hash)
	f.brokenLinks++
	if f.atHead || f.brokenLinks > maxBrokenLinks {
		f.brokenLinks = 0
		return fmt.Errorf("%s; %w %s", broken, rpc.ErrUnsettled, aboutFinal)
	}
	return &rpc.Retraction{From: retryFrom, Reason: broken}
}

// Completed fetches again the final blocks whose rows wait for documents, in order, as many as fit in
// memory. It returns those that have gained a document, and what is left of the blocks to fetch.
func (f *Fetcher) Completed(numbers []uint64, waiting []nest.Unresolved) (gained []*rows.Batch, rest []uint64, err error) {
	for size := 0; len(numbers) > 0 && size < source.WindowBudget; {
		group := numbers[:min(len(numbers), f.options.Settings.Concurrency)]
		numbers = numbers[len(group):]

		batches := make([]*rows.Batch, len(group))
		err := f.loop.Each(len(group), len(group), func(i int) error {
			w, _, err := f.window(group[i], group[i])
			if err == nil {
				batches[i] = w.Batch
			}
			return err
		})
		if err != nil {
			return nil, nil, err
		}

		for _, batch := range batches {
			still := f.nest.Unresolved(batch, batch.From, batch.To)
			arrived := func(u nest.Unresolved) bool { return u.Block == batch.From && !slices.Contains(still, u) }
			if slices.ContainsFunc(waiting, arrived) {
				gained = append(gained, batch)
				size += batch.Size()
			}
		}
	}

	if retraction := f.Clients.Chain.TakeRetraction(); retraction != nil {
		return nil, nil, retraction
	}
	return gained, numbers, nil
}

// MayPass reports whether a failure is the endpoints', and so may be gone at the next try.
func MayPass(err error) bool {
	if errors.Is(err, rpc.ErrWrongChain) || errors.Is(err, rpc.ErrUnreliable) || errors.Is(err, proof.ErrUnknownRules) {
		return false
	}
	if _, exhausted := errors.AsType[*rpc.ExhaustedError](err); exhausted {
		return !errors.Is(err, proof.ErrWrong)
	}
	return errors.Is(err, rpc.ErrUnsettled)
}
