package cli

import (
	"os"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/spf13/cobra"

	"github.com/mynah-indexer/mynah/harness/internal/splice"
	"github.com/mynah-indexer/mynah/harness/internal/store"
	"github.com/mynah-indexer/mynah/verify"
)

type verifyPathsCommand struct {
	app   *app
	nest  nestFlags
	index indexFlags
	tape  tapeFlags
	out   reportFlag
}

func newVerifyPathsCommand(a *app) *cobra.Command {
	c := &verifyPathsCommand{app: a, index: defaultIndexFlags()}
	cmd := &cobra.Command{
		Use:   "paths [--replay] TAPE",
		Short: "Check that the indexer's three schedules write the same bytes",
		Long: `It replays the tape on the hot, direct and pipelined paths, each with its own window and concurrency,
and compares every file that they write. It works in a temporary folder, and leaves your dataset alone.`,
		Example: "  mynah verify paths --replay run.tape",
		Args:    cobra.MaximumNArgs(1),
		RunE:    c.run,
	}

	c.nest.add(cmd)
	c.index.addRange(cmd)
	c.tape.add(cmd)
	c.out.add(cmd)
	return cmd
}

func (c *verifyPathsCommand) run(cmd *cobra.Command, args []string) error {
	if err := c.tape.takeArgument(args); err != nil {
		return err
	}
	run, err := c.tape.open(c.app, c.nest, c.index)
	if err != nil {
		return err
	}
	defer run.Tape.Close()

	run.Data, err = newScratch()
	if err != nil {
		return err
	}
	defer os.RemoveAll(run.Data)

	r, err := verify.Paths(cmd.Context(), verify.PathsOptions{Options: run})
	if err != nil {
		return err
	}
	return c.app.report(r, c.out)
}

type verifyDatasetCommand struct {
	app    *app
	nest   nestFlags
	stores storeFlag
	out    reportFlag
}

func newVerifyDatasetCommand(a *app) *cobra.Command {
	c := &verifyDatasetCommand{app: a}
	cmd := &cobra.Command{
		Use:     "dataset",
		Short:   "Check that a dataset's files are whole, and hold the rows that its manifest says",
		Example: "  mynah verify dataset --data replayed",
		Args:    cobra.NoArgs,
		RunE:    c.run,
	}

	c.nest.add(cmd)
	c.nest.addData(cmd)
	c.stores.addInsteadOfData(cmd)
	c.out.add(cmd)
	return cmd
}

func (c *verifyDatasetCommand) run(cmd *cobra.Command, _ []string) error {
	if c.stores.given() {
		return c.stores.withMirror(c.app, func(dir string, mirror *store.Mirror) error {
			r, err := verify.Copies(cmd.Context(), mirror, dir)
			if err != nil {
				return err
			}
			return c.app.report(r, c.out)
		})
	}

	r, err := verify.Dataset(vfs.Default, c.nest.dataDir())
	if err != nil {
		return err
	}
	return c.app.report(r, c.out)
}

type verifyEntitiesCommand struct {
	app     *app
	subject subjectFlags
	out     reportFlag
}

func newVerifyEntitiesCommand(a *app) *cobra.Command {
	c := &verifyEntitiesCommand{app: a, subject: defaultSubjectFlags()}
	cmd := &cobra.Command{
		Use:     "entities",
		Short:   "Compare each entity with the result of running its SQL from scratch",
		Example: "  mynah verify entities",
		Args:    cobra.NoArgs,
		RunE:    c.run,
	}

	c.subject.add(cmd)
	c.out.add(cmd)
	return cmd
}

func (c *verifyEntitiesCommand) run(cmd *cobra.Command, _ []string) error {
	return c.subject.report(cmd.Context(), c.app, c.out, verify.Entities)
}

type verifyDiffCommand struct {
	app  *app
	tape tapeFlags
	out  reportFlag
}

func newVerifyDiffCommand(a *app) *cobra.Command {
	c := &verifyDiffCommand{app: a}
	cmd := &cobra.Command{
		Use:   "diff DATA DATA",
		Short: "Name the first row where two datasets disagree",
		Long: `It compares their Parquet rows, in the blocks that both have.
If --replay names a tape that was recorded with --prove, it also says which is right.`,
		Example: "  mynah verify diff data theirs --replay proven.tape",
		Args:    cobra.ExactArgs(2),
		RunE:    c.run,
	}

	c.tape.add(cmd)
	c.out.add(cmd)
	return cmd
}

func (c *verifyDiffCommand) run(cmd *cobra.Command, args []string) error {
	var paths []string
	if c.tape.path != "" {
		paths = append(paths, c.tape.path)
	}
	witnesses, closeTapes, err := splice.Open(paths...)
	if err != nil {
		return err
	}
	defer closeTapes()

	sides := [2]verify.Side{
		{Name: args[0], Data: args[0]},
		{Name: args[1], Data: args[1]},
	}
	r, err := verify.Diff(cmd.Context(), sides, witnesses)
	if err != nil {
		return err
	}
	return c.app.report(r, c.out)
}
