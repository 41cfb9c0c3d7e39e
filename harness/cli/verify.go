package cli

import (
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/spf13/cobra"

	"github.com/mynah-indexer/mynah/verify"
)

func (a *app) verifyPathsCommand() *cobra.Command {
	o := a.options()
	cmd := &cobra.Command{
		Use:   "paths --replay TAPE",
		Short: "Replay a tape through all three paths and compare every byte",
		Long: `Replay a tape through the hot, direct and pipelined paths, each with its own window and
concurrency, and compare all that they seal. It builds afresh, in a temporary folder.`,
		Example: "  mynah verify paths --replay run.tape",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			r, err := o.openReplay(args)
			if err != nil {
				return err
			}
			defer r.Tape.Close()
			return withScratch(func(dir string) error {
				r.Data = dir
				return a.report(verify.Paths(cmd.Context(), verify.PathsOptions{Options: r}))
			})
		},
	}
	o.dirFlag(cmd)
	o.rangeFlags(cmd)
	o.replayFlag(cmd)
	o.outFlag(cmd)
	return cmd
}

func (a *app) verifyDatasetCommand() *cobra.Command {
	o := a.options()
	cmd := &cobra.Command{
		Use:     "dataset",
		Short:   "Check a dataset's files, ranges and digest against its manifest",
		Example: "  mynah verify dataset --data replayed",
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return a.report(verify.Dataset(vfs.Default, o.dataDir())) },
	}
	o.dataFlags(cmd)
	o.outFlag(cmd)
	return cmd
}
