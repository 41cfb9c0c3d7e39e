package cli

import (
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/spf13/cobra"

	"github.com/mynah-indexer/mynah/harness/internal/store"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify"
)

func (a *app) verifyPathsCommand() *cobra.Command {
	o := a.options()
	cmd := &cobra.Command{
		Use:   "paths [--replay] TAPE",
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
		RunE: func(cmd *cobra.Command, _ []string) error {
			if len(o.stores) == 0 {
				return a.report(verify.Dataset(vfs.Default, o.dataDir()))
			}
			return o.withMirror(func(dir string, mirror *store.Mirror) error {
				return a.report(verify.Copies(cmd.Context(), mirror, dir))
			})
		},
	}
	o.dataFlags(cmd)
	o.copiesFlag(cmd)
	o.outFlag(cmd)
	return cmd
}

func (a *app) verifyEntitiesCommand() *cobra.Command {
	o := a.options()
	cmd := &cobra.Command{
		Use:     "entities",
		Short:   "Compare each entity with DuckDB's full recomputation",
		Example: "  mynah verify entities",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return o.withNest(cmd.Context(), func(s verify.Subject) error { return a.report(verify.Entities(cmd.Context(), s)) })
		},
	}
	o.dataFlags(cmd)
	o.replayFlag(cmd)
	o.limitFlags(cmd)
	o.outFlag(cmd)
	return cmd
}

func (a *app) verifyDiffCommand() *cobra.Command {
	o := a.options()
	cmd := &cobra.Command{
		Use:     "diff DATA DATA",
		Short:   "Name the first row where two datasets disagree",
		Long:    "Compare the sealed rows of the blocks that two datasets both have. With a tape that holds the evidence, say which is right.",
		Example: "  mynah verify diff data theirs --replay proven.tape",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			return withTapes(slices.DeleteFunc([]string{o.replay}, func(path string) bool { return path == "" }), func(witnesses []*tapes.Tape) error {
				return a.report(verify.Diff(cmd.Context(), [2]verify.Side{{Name: args[0], Data: args[0]}, {Name: args[1], Data: args[1]}}, witnesses))
			})
		},
	}
	o.replayFlag(cmd)
	o.outFlag(cmd)
	return cmd
}
