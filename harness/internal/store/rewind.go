package store

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/indexer/ingest"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/segment"
)

// Rewind drops every block above one, with the spans that would bring them back. It returns the last block left.
func (s *Store) Rewind(ctx context.Context, to uint64, scratch string) (last uint64, err error) {
	d, err := s.Dataset(ctx)
	if err != nil {
		return 0, err
	} else if to+1 < d.FromBlock {
		return 0, fmt.Errorf("%w: the dataset starts at block %d; to start again, use another --store", ingest.ErrSettings, d.FromBlock)
	}
	if running, err := s.leased(ctx, 0); err != nil {
		return 0, err
	} else if running {
		return 0, fmt.Errorf("%s %w: a job worked on it in the last %s; wait for that to end", s, segment.ErrLocked, leaseLife)
	}
	if err := s.forgetSpansAbove(ctx, to); err != nil || to >= d.SealedThrough {
		return d.SealedThrough, err
	} else if to < d.FromBlock {
		return to, s.uncommit(ctx)
	}
	index, err := d.Index(ctx)
	if err != nil {
		return 0, err
	}
	index.Spans = slices.DeleteFunc(index.Spans, func(e Entry) bool { return e.From > to })
	i := slices.IndexFunc(d.Cuts, func(c segment.Cut) bool { return c.To > to })
	kept := d.Part(d.Cuts[:i])
	if d.Cuts[i].From <= to {
		tail, err := s.shorten(ctx, d.Part(d.Cuts[i:i+1]), index.Nest, to, scratch)
		if err != nil {
			return 0, err
		}
		kept.Append(tail)
	}
	kept.FromBlock = d.FromBlock
	return to, s.commitOver(ctx, d, kept, index)
}

// uncommit removes the manifest. The indexes go first, so that a collection does not take the manifest for lost.
func (s *Store) uncommit(ctx context.Context) error {
	indexes, err := s.indexes(ctx)
	if err != nil {
		return err
	}
	if err := Each(ctx, len(indexes), func(ctx context.Context, i int) error { return s.remove(ctx, indexes[i]) }); err != nil {
		return err
	}
	return s.remove(ctx, manifestName)
}

func (s *Store) forgetSpansAbove(ctx context.Context, block uint64) error {
	var names []string
	for info, err := range s.list(ctx, spansFolder) {
		var from, to uint64
		if err != nil {
			return err
		} else if _, err := fmt.Sscanf(path.Base(info.Key), "%d-%d-", &from, &to); err == nil && to > block {
			names = append(names, info.Key)
		}
	}
	return Each(ctx, len(names), func(ctx context.Context, i int) error { return s.remove(ctx, names[i]) })
}

// shorten rewinds one cut as a local dataset, and uploads what is left of it.
func (s *Store) shorten(ctx context.Context, cut *segment.Manifest, nestFiles Object, to uint64, scratch string) (*segment.Manifest, error) {
	n, err := s.Nest(ctx, nestFiles, nest.Stamp{Identity: cut.Nest, Decoding: cut.Decoding})
	if err == nil {
		err = s.Checkout(ctx, cut, scratch)
	}
	if err != nil {
		return nil, err
	}
	local, err := ingest.Open(ctx, vfs.Default, scratch, segment.Spec{Nest: n.WithoutEntities()})
	if err != nil {
		return nil, err
	}
	if err := errors.Join(local.Rewind(ctx, to), local.Close()); err != nil {
		return nil, err
	}
	tail, _, err := (&Sender{Store: s, Dir: scratch}).Send(ctx)
	return tail, err
}
