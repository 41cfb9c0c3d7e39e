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

	family := decode.NewFamily(n)
	err = withFetcher(ctx, world, fetch.Options{Nest: n, Settings: s, Family: family}, func(f *fetch.Fetcher) error {
		defer func() { stats = f.Clients.Stats() }()
		run := sampling{Sampler: sampler, fetcher: f, discovered: n.FirstBlock()}

		for {
			err := run.fetchRest()
			retraction, retracted := errors.AsType[*rpc.Retraction](err)
			if !retracted {
				return err
			}

			run.next = min(run.next, retraction.From)
			run.discovered = min(run.discovered, retraction.From)
			for _, children := range family {
				children.Forget(run.discovered)
			}
			sampler.Forget(run.next)
		}
	})
	return stats, err
}

// sampling is the state of one call of Sample.
type sampling struct {
	Sampler
	fetcher *fetch.Fetcher
	// next is the first block whose rows have not been taken, and discovered the first that has not been searched for children.
	next, discovered uint64
}

func (s *sampling) fetchRest() error {
	f := s.fetcher
	last := s.Stretches[len(s.Stretches)-1].To
	f.Clients.Chain.NoteFinal(last)

	// Children may have been created anywhere before a stretch.
	if err := f.Discover(s.discovered, last); err != nil {
		return err
	}
	s.discovered = last + 1

	take := func(w *fetch.Window) error {
		s.next = w.Batch.To + 1
		return f.OffLoop(func() error { return s.Take(w.Batch) })
	}
	for _, stretch := range s.Stretches {
		if err := f.Rows(max(stretch.From, s.next), stretch.To, nil, take); err != nil {
			return err
		}
	}
	return nil
}
