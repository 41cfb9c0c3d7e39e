package dataset

import (
	"context"
	"fmt"
	"slices"

	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
)

// Rewind drops every block from next on, with the children that they announced.
func (d *Dataset) Rewind(ctx context.Context, next uint64) error {
	if next < d.Sealed.FromBlock {
		return fmt.Errorf("%w: it starts at block %d; to start again, use a new folder", ErrRange, d.Sealed.FromBlock)
	}
	if err := d.Children.Truncate(next); err != nil {
		return err
	}
	if next >= d.Sealed.Next() && (d.hot == nil || next >= d.hot.Next) {
		return nil
	}

	// The newest rows go first, so that a crash leaves a dataset that is whole, if longer than asked.
	err := d.Source.Revise(next, func() error {
		if err := d.truncateHot(next); err != nil {
			return err
		}
		return d.truncateSegments(next)
	})
	if err != nil {
		return err
	}
	return d.BuildEntities(ctx)
}

// Retract drops the children and the rows that a run has made from the blocks numbered from or higher.
// The rows below runFrom are an earlier run's, and stay.
func (d *Dataset) Retract(ctx context.Context, from, runFrom uint64) error {
	if err := d.Children.Truncate(from); err != nil {
		return err
	}
	return d.Rewind(ctx, max(from, runFrom))
}

// truncateHot also drops the entities, which are then built anew.
func (d *Dataset) truncateHot(next uint64) error {
	if d.hot == nil {
		return nil
	}

	change := d.hot.Begin()
	d.entities.Reset(change, snapshot.AllTables)
	if next > d.hot.From {
		change.Rollback(min(next, d.hot.Next))
	} else {
		change.Restart(next)
	}
	return change.Commit(true)
}

func (d *Dataset) truncateSegments(next uint64) error {
	i := slices.IndexFunc(d.Sealed.Cuts, func(c segment.Cut) bool { return c.To >= next })
	if i < 0 {
		return nil
	}

	cut := d.Sealed.Cuts[i]
	if cut.From == next {
		return d.Sealed.Truncate(next, nil, d.Nest)
	}

	whole, err := d.Sealed.ReadCut(cut)
	if err != nil {
		return err
	}
	return d.Sealed.Truncate(cut.From, whole.Slice(cut.From, next-1), d.Nest)
}
