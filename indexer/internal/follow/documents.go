package follow

import (
	"slices"
	"time"

	"github.com/mynah-indexer/mynah/indexer/ipfs"
	"github.com/mynah-indexer/mynah/indexer/nest"
)

// seekEvery is the pause between two rounds of asking for unresolved documents.
const seekEvery = time.Minute

// seekDocuments is the task that asks again for the documents that final rows wait for.
func (f *follower) seekDocuments() {
	isFinal := func(u nest.Unresolved) bool { return u.Block < f.unfinal }
	neverFull := func() bool { return false }

	for {
		f.loop.Until(func() bool { return len(f.waiting) > 0 && isFinal(f.waiting[0]) })
		due := slices.DeleteFunc(slices.Clone(f.waiting), func(u nest.Unresolved) bool { return !isFinal(u) })

		// A failure that matters, such as the tape's, stops the follower's own task too.
		_ = f.loop.Each(len(due), max(1, f.watch.Concurrency/2), func(i int) error {
			name, _ := ipfs.ParsePath(due[i].CID) // It was parsed before it was stored.
			document, err := f.fetcher.Clients.Gateways.Get(name, f.dataset.Nest.LargestDocument(), neverFull)
			document.Release()

			if document.Status != ipfs.Unresolved && isFinal(due[i]) {
				f.arrived = append(f.arrived, due[i].Block)
			}
			return err
		})
		f.loop.Sleep(seekEvery)
	}
}

// completeBlocks fetches again the blocks whose documents have been found, as many as fit in memory, and stores them.
func (f *follower) completeBlocks() error {
	if len(f.arrived) == 0 {
		return nil
	}

	slices.Sort(f.arrived)
	numbers := slices.Compact(f.arrived)
	f.arrived = nil

	// After a failure, the next round finds the documents again.
	blocks, rest, err := f.fetcher.Completed(numbers, f.waiting)
	if err != nil {
		return err
	}
	f.arrived = append(f.arrived, rest...)

	for _, fresh := range blocks {
		// A block that lacks a document which was stored is not taken, so it goes on waiting.
		still := f.dataset.Nest.Unresolved(fresh, fresh.From, fresh.To)
		isNewlyLacking := func(u nest.Unresolved) bool { return !slices.Contains(f.waiting, u) }
		if !slices.ContainsFunc(still, isNewlyLacking) {
			f.waiting = slices.DeleteFunc(f.waiting, func(u nest.Unresolved) bool { return u.Block == fresh.From && !slices.Contains(still, u) })
		}
	}

	return f.write(func() error {
		if err := f.writer.Replace(f.ctx, blocks); err != nil {
			return err
		}
		return f.writer.SealFinal()
	})
}
