package indexer

import (
	"context"
	"errors"

	"github.com/mynah-indexer/mynah/indexer/decode"
	"github.com/mynah-indexer/mynah/indexer/internal/fetch"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/rpc"
)

// Estimate is what a backfill is expected to take.
type Estimate = fetch.Estimate

// EstimateBackfill samples the blocks that a backfill would fetch, from a block on. It stores nothing.
func EstimateBackfill(ctx context.Context, world World, n *nest.Nest, s Settings, from uint64) (e Estimate, err error) {
	s.Resume = Resume{First: from, Next: from}
	s.Checks = false

	err = withFetcher(ctx, world, fetch.Options{Nest: n, Settings: s, Family: decode.NewFamily(n)}, func(f *fetch.Fetcher) error {
		to, err := f.LastBlock()
		if err != nil {
			return err
		}
		e, err = f.Estimate(from, to)
		return err
	})
	return e, err
}

// Stretch is the blocks From to To.
type Stretch struct{ From, To uint64 }

// Sampler takes the rows of some stretches of final blocks. Its functions are called one at a time.
type Sampler struct {
	// Stretches must be in order, and not overlap.
	Stretches []Stretch
	// Take is given each window's rows in order, and must keep no reference to them.
	Take func(*rows.Batch) error
	// Forget is told that the rows from a block on were wrong. They are then given again.
	Forget func(from uint64)
}

// Sample fetches stretches as a backfill would, with all of its checks, and stores nothing.
func Sample(ctx context.Context, world World, n *nest.Nest, s Settings, sampler Sampler) (stats rpc.Stats, err error) {
	if len(sampler.Stretches) == 0 {
		return stats, nil
	}

	err = withFetcher(ctx, world, fetch.Options{Nest: n, Settings: s, Family: decode.NewFamily(n)}, func(f *fetch.Fetcher) error {
		defer func() { stats = f.Clients.Stats() }()

		for next := uint64(0); ; {
			err := sampler.fetchFrom(f, next, n.FirstBlock())
			retraction, retracted := errors.AsType[*rpc.Retraction](err)
			if !retracted {
				return err
			}
			next = retraction.From
			sampler.Forget(next)
		}
	})
	return stats, err
}

// fetchFrom fetches the stretches' blocks from next on. Children may have been created anywhere since the nest's first block.
func (s Sampler) fetchFrom(f *fetch.Fetcher, next, nestStart uint64) error {
	last := s.Stretches[len(s.Stretches)-1].To
	f.Clients.Chain.NoteFinal(last)
	if err := f.Discover(max(next, nestStart), last); err != nil {
		return err
	}

	take := func(w *fetch.Window) error {
		return f.OffLoop(func() error { return s.Take(w.Batch) })
	}
	for _, stretch := range s.Stretches {
		if err := f.Rows(max(stretch.From, next), stretch.To, nil, take); err != nil {
			return err
		}
	}
	return nil
}
