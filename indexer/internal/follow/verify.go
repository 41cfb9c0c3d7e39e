package follow

import (
	"time"

	"github.com/mynah-indexer/mynah/indexer/evm"
)

// These are the polls between two checks of the stored logs, and between two checks of finality.
// Each check costs calls, so it is not made at every poll.
const (
	verifyEvery   = 3
	finalizeEvery = 5
)

// lookBack does what is due for the blocks that are stored: it asks for their logs again, and lets the final ones be sealed.
// Finality is always checked after blocks were fetched by hash, since a chain that adds so few blocks between polls leaves calls to spare.
func (f *follower) lookBack(head evm.Block, movedByHash bool) error {
	now := f.loop.Now()
	after := func(polls time.Duration) time.Duration { return now + polls*f.watch.Poll }

	if movedByHash || now >= f.finalityDue {
		f.finalityDue = after(finalizeEvery)
		if err := f.finalize(head); err != nil {
			return err
		}
	}

	// A node that lags could not answer for the newest blocks.
	from := max(f.verified, f.unfinal)
	to := min(f.next-1, head.Number)
	if f.verifyDue == 0 {
		f.verifyDue = after(verifyEvery)
	}
	if now < f.verifyDue || from >= f.next || from > to {
		return nil
	}
	f.verifyDue = after(verifyEvery)

	defer f.fetcher.AtHead(nil)()
	agreed, err := f.verify(from, to)
	if agreed {
		f.verified = to + 1
	}
	return err
}

// verify asks again for what some stored blocks were made from. If the answers differ from
// the marks, the session fetches the blocks anew from the first difference on.
func (f *follower) verify(from, to uint64) (agreed bool, err error) {
	// Proven logs need no second look.
	if f.watch.Prove {
		return true, nil
	}

	changed, err := f.fetcher.FirstChanged(from, to, f.marks)
	if err != nil {
		return false, err
	}
	if changed != nil {
		f.world.Log.Info("a second answer differs from what was stored, so blocks are fetched again", "from_block", *changed)
		f.forget(*changed)
	}
	return changed == nil, nil
}
