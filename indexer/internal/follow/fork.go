package follow

import (
	"slices"

	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/internal/fetch"
	"github.com/mynah-indexer/mynah/indexer/rpc"
)

// lowHeadPolls is how many polls in a row a head below the stored blocks must last before it is
// taken for a shorter fork. A node that lags gives such a head too, but not for long.
const lowHeadPolls = 3

// hashAt returns the hash that the session has for a block, if it has one.
func (f *follower) hashAt(number uint64) (evm.Hash, bool) {
	if i, found := fetch.SearchMarks(f.marks, number); found {
		return f.marks[i].Hash, true
	}
	if f.anchor != nil && f.anchor.Number == number {
		return f.anchor.Hash, true
	}
	return evm.Hash{}, false
}

// lastLink returns the highest block whose hash the session has, or nil.
func (f *follower) lastLink() *evm.Link {
	if len(f.marks) > 0 {
		return &f.marks[len(f.marks)-1].Link
	}
	return f.anchor
}

// isOfOtherFork reports whether a head that is no higher than the stored blocks replaces some of them.
func (f *follower) isOfOtherFork(head evm.Block) bool {
	if hash, known := f.hashAt(head.Number); known {
		f.lowHeads = 0
		return hash != head.Hash
	}

	f.lowHeads++
	return f.lowHeads >= lowHeadPolls
}

// findFork searches down the marks from a height for the last one that is on the chain, and forgets all above it.
func (f *follower) findFork(height uint64) error {
	end, _ := fetch.SearchMarks(f.marks, height+1)
	for count := 4; end > 0; count *= 4 {
		start := max(0, end-count)
		var links []evm.Link
		for _, mark := range f.marks[start:end] {
			links = append(links, mark.Link)
		}

		onChain, err := f.whichOnChain(links)
		if err != nil {
			return err
		}
		for i, link := range slices.Backward(links) {
			if onChain[i] {
				f.orphan(link.Number + 1)
				return nil
			}
		}
		end = start
	}

	if f.anchor != nil {
		onChain, err := f.whichOnChain([]evm.Link{*f.anchor})
		if err != nil {
			return err
		}
		if !onChain[0] {
			return f.finalInDoubt()
		}
	}
	f.orphan(f.unfinal)
	return nil
}

// whichOnChain reports for each of some blocks, which are in order, whether the chain has it now.
func (f *follower) whichOnChain(links []evm.Link) ([]bool, error) {
	numbers := make([]uint64, len(links))
	for i, link := range links {
		numbers[i] = link.Number
	}
	headers, err := f.recentHeaders(slices.Compact(numbers))
	if err != nil {
		return nil, err
	}

	onChain := make([]bool, len(links))
	for i, link := range links {
		header := rpc.FindBlock(headers, link.Number)
		onChain[i] = header != nil && header.Hash == link.Hash
	}
	return onChain, nil
}

// recentHeaders asks by number for headers that the chain may no longer have.
func (f *follower) recentHeaders(numbers []uint64) ([]evm.Block, error) {
	chain := f.fetcher.Clients.Chain
	defer chain.AtHead(nil)()

	fetched, err := chain.Blocks(numbers, false, 0)
	return fetched.Values, err
}

// orphan notes that the stored blocks numbered from or higher are of a lost fork. They
// stay in the dataset until the first blocks of the new fork take their place.
func (f *follower) orphan(from uint64) {
	f.orphaned += f.next - min(from, f.next)
	f.forget(from)
}

// forget drops the marks and children of the unfinal blocks numbered from or higher, so that
// those blocks are fetched again. It writes nothing: their rows stay until new ones replace them.
func (f *follower) forget(from uint64) {
	if from >= f.next {
		return
	}

	kept, _ := fetch.SearchMarks(f.marks, from)
	f.marks = f.marks[:kept]
	f.next = from
	f.verified = min(f.verified, from)
	f.forgetChildren(from)
}
