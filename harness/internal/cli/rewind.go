package cli

import (
	"context"
	"errors"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/spf13/cobra"

	"github.com/mynah-indexer/mynah/indexer/ingest"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
)

func (a *app) rewindCommand() *cobra.Command {
	o := a.options()
	cmd := &cobra.Command{
		Use:     "rewind --to BLOCK",
		Short:   "Drop the blocks above one",
		Long:    "Drop every row above a block, sealed or not. What is left is what a backfill to that block would have left.",
		Example: "  mynah rewind --to 19_000_000",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if o.settings.To == nil {
				return usagef("name the last block to keep with --to")
			}
			last, err := o.rewind(cmd.Context(), *o.settings.To)
			if err != nil {
				return err
			}
			return a.print(map[string]uint64{"last_final_block": last}, "the last final block is now %d\n", last)
		},
	}
	o.dataFlags(cmd)
	o.storeFlag(cmd)
	cmd.MarkFlagsMutuallyExclusive("data", "store")
	blockFlag(cmd, &o.settings.To, "to", "the last block to keep")
	return cmd
}

func (o *options) rewind(ctx context.Context, to uint64) (last uint64, err error) {
	if len(o.stores) > 0 {
		s, err := o.oneStore()
		if err != nil {
			return 0, err
		}
		err = withScratch(func(dir string) (err error) { last, err = s.Rewind(ctx, to, dir); return err })
		return last, err
	}
	n, err := o.loadNest()
	if err != nil {
		return 0, err
	}
	dataset, err := openExisting(ctx, o.dataDir(), n)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, dataset.Close()) }()
	err = dataset.Rewind(ctx, to)
	return max(dataset.Resume().Next, 1) - 1, err
}

// openExisting takes over a dataset, however it was built, to work on it without fetching.
func openExisting(ctx context.Context, dir string, n *nest.Nest) (*ingest.Dataset, error) {
	snap, err := snapshot.New(vfs.Default, dir, n).Take(ctx)
	if err != nil {
		return nil, err
	}
	snap.Release()
	return ingest.Open(ctx, vfs.Default, dir, segment.Spec{Nest: n, From: &snap.From})
}
