package fetch

import (
	"errors"
	"fmt"
	"slices"

	"github.com/mynah-indexer/mynah/indexer/env"
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rpc"
)

// ErrNotFinal means that a range reaches blocks that can still change.
var ErrNotFinal = errors.New("past finality")

// developmentChains are the chain ids of anvil and Hardhat, and of geth --dev and Ganache.
var developmentChains = []uint64{31337, 1337}

// finality is how a run tells which blocks are final.
type finality struct {
	// depth, if set, is how far below the head they are. Otherwise the finalized tag decides.
	depth *uint64
	// tagged is the last answer for that tag, if there has been one.
	tagged *evm.Block
}

// LastBlock settles where a backfill ends.
func (f *Fetcher) LastBlock() (uint64, error) {
	settings := &f.options.Settings
	needed := settings.Resume.First
	if settings.To != nil {
		needed = *settings.To
		if needed < settings.Resume.Next {
			return needed, nil
		}
	}

	// One lagging node must not turn away a range that is final.
	var final uint64
	for range 2 + len(settings.Endpoints) {
		block, err := f.lastFinalBlock()
		if err != nil {
			return 0, err
		}

		final = max(final, block)
		if final >= needed && settings.To != nil {
			return needed, nil
		}
		if final >= needed {
			return final, nil
		}
	}

	remedy := "wait"
	if slices.Contains(developmentChains, f.nest.ChainID) {
		remedy = "on a development chain, set finality = 0 under [nest]"
	}
	return 0, fmt.Errorf("block %d is %w: the last final block is %d; end the range there, or %s", needed, ErrNotFinal, final, remedy)
}

func (f *Fetcher) lastFinalBlock() (uint64, error) {
	tagged, err := f.finalized()
	if err != nil {
		return 0, err
	}

	isFreshChain := tagged != nil && tagged.Number == 0 && slices.Contains(developmentChains, f.nest.ChainID)
	if isFreshChain {
		f.log.Warn("this development chain has finalized nothing, so all of its blocks count as final")
		return f.Clients.Chain.Head()
	}
	if tagged != nil {
		return tagged.Number, nil
	}

	head, err := f.Clients.Chain.Head()
	if err != nil {
		return 0, err
	}
	depth := *f.finality.depth
	if head < depth {
		return 0, fmt.Errorf("every block is %w: the head is %d and finality is %d blocks deep; wait, or lower finality under [nest]", ErrNotFinal, head, depth)
	}
	return head - depth, nil
}

// Unfinal returns the first block that can still change, given the head. If the finalized
// tag decides that, it also returns the block that the tag names.
func (f *Fetcher) Unfinal(head uint64) (first uint64, tagged *evm.Block, err error) {
	tagged, err = f.finalized()
	if err != nil {
		return 0, nil, err
	}
	if tagged != nil {
		return tagged.Number + 1, tagged, nil
	}
	return head + 1 - min(head+1, *f.finality.depth), nil, nil
}

// finalized returns the block with the finalized tag, or nil if a depth decides.
func (f *Fetcher) finalized() (*evm.Block, error) {
	if f.finality.depth != nil {
		return nil, nil
	}

	block, err := f.Clients.Chain.Finalized()
	switch {
	case err == nil:
		f.finality.tagged = &block
		return &block, nil
	case !errors.Is(err, rpc.ErrNoFinalizedTag):
		return nil, err
	case f.finality.tagged != nil:
		return nil, fmt.Errorf("%w: they have stopped giving the finalized block", rpc.ErrUnsettled)
	}

	chain := nest.ChainByID(f.nest.ChainID)
	if chain.Depth == 0 {
		return nil, fmt.Errorf("%w: %w; set finality under [nest] to the depth in blocks at which chain %d is final", ErrSettings, err, chain.ID)
	}
	depth, err := f.fallbackDepth(chain)
	if err != nil {
		return nil, err
	}

	f.finality.depth = &depth
	f.log.Warn("no endpoint has the finalized tag, so a depth decides what is final", "blocks", depth)
	return nil, nil
}

// fallbackDepth returns how many of a chain's latest blocks take as long as its finality does.
// Block times keep shrinking, so they are measured. The depth is never less than the listed one.
func (f *Fetcher) fallbackDepth(chain nest.Chain) (uint64, error) {
	if chain.Finality == 0 || !f.options.Settings.Checks {
		return chain.Depth, nil
	}

	head, err := f.Clients.Chain.Head()
	if err != nil || head < chain.Depth {
		return chain.Depth, err
	}
	headers, err := f.Clients.Chain.Blocks([]uint64{head - chain.Depth, head}, false, 0)
	if env.IsMiss(err) || err == nil && len(headers.Values) < 2 {
		return chain.Depth, nil
	}
	if err != nil {
		return 0, err
	}

	older, newer := headers.Values[0].Time, headers.Values[1].Time
	seconds := max(newer, older+1) - older
	return max(chain.Depth, chain.Depth*uint64(chain.Finality.Seconds())/seconds), nil
}

// KeepHeader asks for a final block's header only so that a tape of the run has it. A tape that
// is served as a node needs its last block, and one that is extended is checked against it.
func (f *Fetcher) KeepHeader(number uint64) {
	tagged := f.finality.tagged
	if f.options.Settings.Checks && !f.ReadsEveryBlock() && (tagged == nil || tagged.Number != number) {
		f.Clients.Chain.TryHeader(number)
	}
}

// OnChain reports whether any endpoint has a block. One that is on a stale fork must not stop the run.
func (f *Fetcher) OnChain(block evm.Link) (bool, error) {
	chain := f.Clients.Chain
	for range 2 + 2*len(f.options.Settings.Endpoints) {
		header, err := chain.Header(block.Number)
		if err != nil {
			return false, err
		}
		if header != nil && header.Hash == block.Hash {
			return true, nil
		}

		// Asking for the head makes the next endpoint the preferred one.
		if _, err := chain.Latest(); err != nil {
			return false, err
		}
	}
	return false, nil
}
