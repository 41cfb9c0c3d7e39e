package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/mynah-indexer/mynah/indexer/env"
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/loop"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rpc"
)

// ErrNotFinal means that a range reaches blocks that can still change.
var ErrNotFinal = errors.New("past finality")

// LastBlock returns where a backfill with some settings would end.
func LastBlock(ctx context.Context, world env.World, n *nest.Nest, s Settings) (last uint64, err error) {
	if err := s.Check(); err != nil {
		return 0, err
	}
	err = loop.Run(ctx, world, func(l *loop.Loop) (err error) {
		f := fetcher{nest: n, settings: s, depth: n.Finality, log: world.Log}
		if f.client, _, _, err = s.Clients(l, world, n); err == nil {
			last, err = f.lastBlock()
		}
		return err
	})
	return last, err
}

// lastBlock settles where the run ends.
func (f *fetcher) lastBlock() (uint64, error) {
	needed := f.settings.Resume.First
	if f.settings.To != nil {
		needed = *f.settings.To
	}
	if f.settings.To != nil && needed < f.settings.Resume.Next {
		return needed, nil
	}
	var final uint64
	// One lagging node must not turn away a range that is final.
	for range 2 + len(f.settings.Endpoints) {
		block, err := f.finalBlock()
		if err != nil {
			return 0, err
		}
		if final = max(final, block); final < needed {
			continue
		}
		if f.settings.To != nil {
			return needed, nil
		}
		return final, nil
	}
	return 0, fmt.Errorf("block %d is %w: the last final block is %d; end the range there with --to, or wait", needed, ErrNotFinal, final)
}

func (f *fetcher) finalBlock() (uint64, error) {
	tagged, err := f.finalized()
	if err != nil || tagged != nil {
		return cmp.Or(tagged, &evm.Block{}).Number, err
	}
	head, err := f.client.Head()
	if err == nil && head < *f.depth {
		return 0, fmt.Errorf("every block is %w: the head is %d and finality is %d blocks deep; wait, or lower finality under [nest]", ErrNotFinal, head, *f.depth)
	}
	return head - *f.depth, err
}

// finalized returns the block with the finalized tag, or nil if f.depth decides.
func (f *fetcher) finalized() (*evm.Block, error) {
	if f.depth != nil {
		return nil, nil
	}
	final, err := f.client.Finalized()
	if f.tagged = f.tagged || err == nil; !errors.Is(err, rpc.ErrNoFinalizedTag) {
		return &final, err
	} else if f.tagged {
		return nil, fmt.Errorf("%w: they have stopped giving the finalized block", rpc.ErrUnsettled)
	}
	depth := nest.ChainByID(f.nest.ChainID).Depth
	if depth == 0 {
		return nil, fmt.Errorf("%w: %w; set finality under [nest] to the depth in blocks at which chain %d is final", ErrSettings, err, f.nest.ChainID)
	}
	f.depth = &depth
	f.log.Warn("no endpoint has the finalized tag, so a depth decides what is final", "blocks", depth)
	return nil, nil
}
