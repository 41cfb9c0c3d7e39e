package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
)

// printEstimate says what the backfill would take.
func (c *backfillCommand) printEstimate(ctx context.Context) error {
	n, err := c.loadNest()
	if err != nil {
		return err
	}
	settings, err := c.endpoints.apply(c.app, c.index.settings, n)
	if err != nil {
		return err
	}
	from, err := c.firstToFetch(ctx, n)
	if err != nil {
		return err
	}

	world := indexer.NewWorld(c.app.network.Transport(), c.app.log)
	estimate, err := indexer.EstimateBackfill(ctx, world, n, settings, from)
	if err != nil {
		return err
	}
	return c.app.print(estimate, "%s", describeEstimate(estimate))
}

// firstToFetch returns the block at which the backfill would start or go on.
func (c *backfillCommand) firstToFetch(ctx context.Context, n *nest.Nest) (uint64, error) {
	snap, err := snapshot.New(vfs.Default, c.nest.dataDir(), n).Take(ctx)
	_, isNew := errors.AsType[*segment.NoDatasetError](err)

	switch {
	case isNew && c.index.from != nil:
		return *c.index.from, nil
	case isNew:
		return n.FirstBlock(), nil
	case err != nil:
		return 0, err
	}
	defer snap.Release()
	return snap.Unfinal, nil
}

func describeEstimate(e indexer.Estimate) string {
	if e.From > e.To {
		return fmt.Sprintf("nothing to fetch: the dataset has the blocks up to %d\n", e.To)
	}

	var text strings.Builder
	fmt.Fprintf(&text, "blocks %d to %d: about %d rows, %d calls and %s\n", e.From, e.To, e.Rows, e.TotalCalls(), max(e.Time.Round(time.Second), time.Second))
	for _, method := range slices.Sorted(maps.Keys(e.Calls)) {
		fmt.Fprintf(&text, "  %d %s\n", e.Calls[method], method)
	}
	if e.LacksChildren {
		text.WriteString("that is a lower bound: it counts only the children that were created in the sample\n")
	}
	fmt.Fprintf(&text, "the sample was %d blocks, and took %s\n", e.Sampled, describeCalls(e.Spent))
	return text.String()
}
