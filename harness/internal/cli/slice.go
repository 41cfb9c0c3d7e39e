package cli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/mynah-indexer/mynah/harness/internal/splice"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify"
)

func (a *app) printNewTape(tape splice.Tape) error {
	with := "without"
	if tape.Proven {
		with = "with"
	}

	result := tape.Result
	return a.print(result, "%s covers blocks %d to %d%s, %s evidence: %d rows\ndigest %s\n",
		tape.Path, result.FromBlock, result.SealedThrough, syntheticLabel(result.Synthetic), with, result.Rows, result.Digest)
}

type tapeSliceCommand struct {
	app   *app
	index indexFlags
}

func newTapeSliceCommand(a *app) *cobra.Command {
	c := &tapeSliceCommand{app: a}
	cmd := &cobra.Command{
		Use:   "slice TAPE NEW",
		Short: "Write a new tape that holds only a range of blocks",
		Long: `The new tape keeps what is needed to replay and audit those blocks.
It leaves out failed requests, and blocks that a reorg replaced.`,
		Example: "  mynah tape slice run.tape case.tape --from 19_000_100 --to 19_000_120",
		Args:    cobra.ExactArgs(2),
		RunE:    c.run,
	}

	c.index.addRange(cmd)
	return cmd
}

func (c *tapeSliceCommand) run(cmd *cobra.Command, args []string) error {
	blocks := splice.Blocks{From: c.index.from, To: c.index.settings.To}
	tape, err := splice.Slice(cmd.Context(), args[0], blocks, args[1], c.app.log)
	if err != nil {
		return err
	}
	return c.app.printNewTape(tape)
}

type tapeMergeCommand struct {
	app *app
}

func newTapeMergeCommand(a *app) *cobra.Command {
	c := &tapeMergeCommand{app: a}
	return &cobra.Command{
		Use:     "merge TAPE TAPE... NEW",
		Short:   "Join tapes of one nest whose ranges meet or overlap",
		Example: "  mynah tape merge january.tape february.tape winter.tape",
		Args:    cobra.MinimumNArgs(3),
		RunE:    c.run,
	}
}

func (c *tapeMergeCommand) run(cmd *cobra.Command, args []string) error {
	last := len(args) - 1
	tape, err := splice.Merge(cmd.Context(), args[:last], args[last], c.app.log)
	if err != nil {
		return err
	}
	return c.app.printNewTape(tape)
}

type tapeDiffCommand struct {
	app *app
	out reportFlag
}

func newTapeDiffCommand(a *app) *cobra.Command {
	c := &tapeDiffCommand{app: a}
	cmd := &cobra.Command{
		Use:     "diff TAPE TAPE",
		Short:   "Name the first row where two tapes disagree",
		Long:    `It replays both tapes and compares their rows. If one was recorded with --prove, it also says which is right.`,
		Example: "  mynah tape diff ours.tape theirs.tape",
		Args:    cobra.ExactArgs(2),
		RunE:    c.run,
	}

	c.out.add(cmd)
	return cmd
}

func (c *tapeDiffCommand) run(cmd *cobra.Command, args []string) error {
	both, closeTapes, err := splice.Open(args...)
	if err != nil {
		return err
	}
	defer closeTapes()

	scratch, err := newScratch()
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)

	r, err := verify.DiffTapes(cmd.Context(), [2]*tapes.Tape(both), scratch)
	if err != nil {
		return err
	}
	return c.app.report(r, c.out)
}
