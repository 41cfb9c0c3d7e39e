package store

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/segment"
)

// Rewind drops every block above one, with the spans that would bring them back. It returns the last block left.
func (s *Store) Rewind(ctx context.Context, to uint64, scratch string) (last uint64, err error) {
	d, err := s.Dataset(ctx)
	if err != nil {
		return 0, err
	}
	if to+1 < d.FromBlock {
		return 0, fmt.Errorf("%w: the dataset starts at block %d; to start again, use another store", indexer.ErrSettings, d.FromBlock)
	}

	busy, err := s.leased(ctx, 0)
	if err != nil {
		return 0, err
	}
	if busy {
		return 0, fmt.Errorf("%s %w: a job worked on it in the last %s; wait for that to end", s, segment.ErrLocked, leaseLife)
	}

	// Even above the last commit there may be spans, of a job that did not finish.
	if err := s.forgetSpansAbove(ctx, to); err != nil {
		return 0, err
	}

	switch {
	case to >= d.SealedThrough:
		return d.SealedThrough, nil
	case to < d.FromBlock:
		return to, s.uncommit(ctx)
	default:
		return to, s.commitUpTo(ctx, d, to, scratch)
	}
}

// commitUpTo replaces a dataset by its blocks up to one.
func (s *Store) commitUpTo(ctx context.Context, d *Dataset, to uint64, scratch string) error {
	index, err := d.Index(ctx)
	if err != nil {
		return err
	}
	index.Spans = slices.DeleteFunc(index.Spans, func(e Entry) bool { return e.From > to })

	firstChanged := slices.IndexFunc(d.Cuts, func(c segment.Cut) bool { return c.To > to })
	kept := d.Part(d.Cuts[:firstChanged])
	if cut := d.Cuts[firstChanged]; cut.From <= to {
		tail, err := s.shorten(ctx, d.Part([]segment.Cut{cut}), index.Nest, to, scratch)
		if err != nil {
			return err
		}
		kept.Append(tail)
	}

	kept.FromBlock = d.FromBlock
	return s.commitOver(ctx, d, kept, index)
}

// uncommit removes the manifest. The indexes go first, so that a collection does not take the manifest for lost.
func (s *Store) uncommit(ctx context.Context) error {
	indexes, err := s.indexes(ctx)
	if err != nil {
		return err
	}
	if err := s.removeAll(ctx, indexes); err != nil {
		return err
	}
	return s.remove(ctx, manifestName)
}

func (s *Store) forgetSpansAbove(ctx context.Context, block uint64) error {
	records, err := s.names(ctx, spansFolder, func(name string) bool {
		var from, to uint64
		_, err := fmt.Sscanf(path.Base(name), "%d-%d-", &from, &to)
		return err == nil && to > block
	})
	if err != nil {
		return err
	}
	return s.removeAll(ctx, records)
}

// shorten rewinds one cut as a local dataset, and uploads what is left of it.
func (s *Store) shorten(ctx context.Context, cut *segment.Manifest, nestFiles Object, to uint64, scratch string) (*segment.Manifest, error) {
	n, err := s.Nest(ctx, nestFiles, nest.Stamp{Identity: cut.Nest, Decoding: cut.Decoding})
	if err != nil {
		return nil, err
	}
	if err := s.Checkout(ctx, cut, scratch); err != nil {
		return nil, err
	}

	local, err := indexer.Open(ctx, indexer.NewWorld(nil, nil), indexer.Options{Dir: scratch, Nest: n.WithoutEntities()})
	if err != nil {
		return nil, err
	}
	err = local.Rewind(ctx, to)
	if err := errors.Join(err, local.Close()); err != nil {
		return nil, err
	}

	sender := &Sender{Store: s, Dir: scratch}
	tail, _, err := sender.Send(ctx)
	return tail, err
}
