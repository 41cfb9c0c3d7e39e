package ingest

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/rpc"
)

// hashAt returns the hash that the session has for a block, if it has one.
func (w *follower) hashAt(number uint64) (evm.Hash, bool) {
	if number >= w.unfinal && number < w.next() {
		return w.links[number-w.unfinal].Hash, true
	} else if w.anchor != nil && w.anchor.Number == number {
		return w.anchor.Hash, true
	}
	return evm.Hash{}, false
}

// advance moves up to a stride towards a block, by way of the fork that it is on.
func (w *follower) advance(head evm.Block) (moved bool, err error) {
	if known, _ := w.hashAt(head.Number); known == head.Hash {
		return false, nil
	}
	headers := []evm.Block{head}
	if head.Number > w.next() {
		if headers, err = w.client.RecentHeaders(w.next(), min(head.Number, w.next()+stride-1)); err != nil {
			return false, err
		}
	}
	var chain []evm.Link
	for i, h := range slices.Backward(headers) {
		if chain = append(chain, h.Link()); i > 0 && h.Parent != headers[i-1].Hash {
			return false, fmt.Errorf("%w: block %d is not the child of block %d", rpc.ErrUnsettled, h.Number, h.Number-1)
		}
	}
	for first := headers[0]; ; chain = append(chain, first.Link()) {
		if first.Number < w.unfinal {
			return false, w.finalInDoubt()
		}
		if known, ok := w.hashAt(first.Number - 1); known == first.Parent || !ok {
			break
		}
		if first, err = w.client.Parent(first); err != nil {
			return false, err
		}
	}
	slices.Reverse(chain)
	return true, w.adopt(chain)
}

// adopt stores blocks in place of whatever the session has from the first of them on.
func (w *follower) adopt(chain []evm.Link) error {
	from, to := chain[0].Number, chain[len(chain)-1].Number
	w.links, w.atTip = w.links[:from-w.unfinal], true
	defer func() { w.atTip = false }()
	defer w.client.Pin(chain)()
	defer w.state.Pin(chain)()
	w.forgetChildren(from)
	if w.findings != nil {
		w.findings.Last = nil // a block at that height may have another hash now
	}
	if err := w.discoverBelow(to + 1); err != nil {
		return err
	}
	return w.fetchRange(from, to, chain, func(through, _ uint64) { w.links = append(w.links, chain[w.next()-from:through+1-from]...) })
}

// finalize lets the blocks that have become final be sealed.
func (w *follower) finalize(head evm.Block) error {
	final, tagged, err := w.finalBelow(head)
	if w.finalDue = w.loop.Now() + 5*w.settings.Poll; err != nil || min(final, w.next()) <= w.unfinal {
		return err
	}
	// What was stored may be of a fork that lost, unless the block that makes it final is on it too.
	witness := *cmp.Or(tagged, &head)
	if witness.Number >= w.next() {
		return nil
	} else if known, _ := w.hashAt(witness.Number); known != witness.Hash {
		_, err := w.advance(witness)
		return err
	}
	last := w.links[final-1-w.unfinal]
	if err := w.store(func() error {
		if w.watch.Final != nil {
			w.watch.Final(last.Number)
		}
		if err := w.tail.finalize(last); err != nil {
			return err
		}
		return w.saveChildren(saveEvery)
	}); err != nil {
		return err
	}
	w.links, w.unfinal, w.anchor = slices.Delete(w.links, 0, int(final-w.unfinal)), final, &last
	return nil
}
