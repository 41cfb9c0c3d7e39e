package ingest

import (
	"context"
	"fmt"
	"slices"

	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
)

// Rewind drops every block above one.
func (d *Dataset) Rewind(ctx context.Context, to uint64) error {
	next := to + 1
	if next < d.Sealed.FromBlock {
		return fmt.Errorf("%w: the dataset starts at block %d; to start again, use a new --data folder", ErrSettings, d.Sealed.FromBlock)
	}
	if err := d.ForgetChildren(next); err != nil {
		return err
	}
	if next >= d.Sealed.Next() && (d.hot == nil || next >= d.hot.Next) {
		return nil
	}
	if err := d.Source.Revise(next, func() error { return d.truncate(next) }); err != nil {
		return err
	}
	return d.BuildEntities(ctx, d.entities.Log)
}

// truncate goes from the newest rows to the oldest, so that a crash leaves a dataset that is whole, if longer than asked.
func (d *Dataset) truncate(next uint64) error {
	if d.hot != nil {
		change := d.hot.Begin()
		if d.entities.Reset(change, snapshot.AllTables); next > d.hot.From {
			change.Rollback(min(next, d.hot.Next))
		} else {
			change.Restart(next)
		}
		if err := change.Commit(true); err != nil {
			return err
		}
	}
	i := slices.IndexFunc(d.Sealed.Cuts, func(c segment.Cut) bool { return c.To >= next })
	if i < 0 {
		return nil
	}
	cut := d.Sealed.Cuts[i]
	if cut.From == next {
		return d.Sealed.Truncate(next, nil, d.nest)
	}
	whole, err := d.Sealed.ReadCut(cut)
	if err != nil {
		return err
	}
	return d.Sealed.Truncate(cut.From, whole.Slice(cut.From, next-1), d.nest)
}
