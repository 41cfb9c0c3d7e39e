package cli

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"
)

type rewindCommand struct {
	app    *app
	nest   nestFlags
	stores storeFlag
	to     *uint64
}

func newRewindCommand(a *app) *cobra.Command {
	c := &rewindCommand{app: a}
	cmd := &cobra.Command{
		Use:   "rewind --to BLOCK",
		Short: "Delete every row above a block",
		Long: `It deletes both the rows in Parquet files and the recent ones that are not there yet.
What remains is what a backfill to that block would have left.`,
		Example: "  mynah rewind --to 19_000_000",
		Args:    cobra.NoArgs,
		RunE:    c.run,
	}

	c.nest.add(cmd)
	c.nest.addData(cmd)
	c.stores.addInsteadOfData(cmd)
	blockFlag(cmd, &c.to, "to", "the last block to keep")
	return cmd
}

func (c *rewindCommand) run(cmd *cobra.Command, _ []string) error {
	if c.to == nil {
		return usagef("name the last block to keep with --to")
	}

	rewind := c.rewindFolder
	if c.stores.given() {
		rewind = c.rewindStore
	}
	last, err := rewind(cmd.Context())
	if err != nil {
		return err
	}
	return c.app.print(map[string]uint64{"last_final_block": last}, "the last final block is now %d\n", last)
}

func (c *rewindCommand) rewindFolder(ctx context.Context) (last uint64, err error) {
	n, err := c.nest.load(c.app)
	if err != nil {
		return 0, err
	}

	dataset, err := openExisting(ctx, c.nest.dataDir(), n, c.app.log)
	if err != nil {
		return 0, err
	}

	defer func() { err = errors.Join(err, dataset.Close()) }()

	// A block number that lacks a digit must not empty the dataset.
	if first := dataset.Sealed().FromBlock; *c.to < first {
		return 0, usagef("the dataset starts at block %d, so that would drop all of it; to start again, use a new --data folder", first)
	}
	err = dataset.Rewind(ctx, *c.to)
	return max(dataset.Unfinal(), 1) - 1, err
}

func (c *rewindCommand) rewindStore(ctx context.Context) (last uint64, err error) {
	s, err := c.stores.openOne()
	if err != nil {
		return 0, err
	}

	scratch, err := newScratch()
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(scratch)

	return s.Rewind(ctx, *c.to, scratch)
}
