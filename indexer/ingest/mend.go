package ingest

import (
	"slices"
	"time"

	"github.com/mynah-indexer/mynah/indexer/ipfs"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// seekEvery is the pause between two rounds of asking for unresolved documents.
const seekEvery = time.Minute

// seekDocuments asks again, beside the follower, for the documents that final rows wait for.
func (w *follower) seekDocuments() {
	for {
		w.loop.Until(func() bool { return len(w.waiting) > 0 && w.waiting[0].Block < w.unfinal })
		due := slices.DeleteFunc(slices.Clone(w.waiting), func(u nest.Unresolved) bool { return u.Block >= w.unfinal })
		// A failure that matters, such as the tape's, stops the follower too.
		_ = w.loop.Each(len(due), max(1, w.settings.Concurrency/2), func(i int) error {
			name, _ := ipfs.ParsePath(due[i].CID) // it was parsed before it was stored
			document, err := w.documents.Get(name, w.nest.LargestDocument(), func() bool { return false })
			if document.Release(); document.Status != ipfs.Unresolved {
				w.arrived = append(w.arrived, due[i].Block)
			}
			return err
		})
		w.loop.Sleep(seekEvery)
	}
}

// mend fetches again the blocks whose documents have been found, as many as fit in memory, and stores them.
func (w *follower) mend() error {
	slices.Sort(w.arrived)
	numbers := slices.Compact(w.arrived)
	w.arrived = nil
	var blocks []*rows.Batch
	for size := 0; len(numbers) > 0 && size < WindowBudget; numbers = numbers[1:] {
		fresh, bytes, err := w.window(numbers[0], numbers[0])
		if err != nil {
			return err // the next round finds them again
		}
		blocks, size = append(blocks, fresh.batch), size+bytes
	}
	w.arrived = append(w.arrived, numbers...)
	for _, fresh := range blocks {
		// A block that lacks a document which was stored is not taken, so it goes on waiting.
		still, before := w.nest.Unresolved(fresh, fresh.From, fresh.To), slices.Clone(w.waiting)
		if !slices.ContainsFunc(still, func(u nest.Unresolved) bool { return !slices.Contains(before, u) }) {
			w.waiting = slices.DeleteFunc(w.waiting, func(u nest.Unresolved) bool { return u.Block == fresh.From && !slices.Contains(still, u) })
		}
	}
	return w.store(func() error { return w.tail.mend(blocks) })
}
