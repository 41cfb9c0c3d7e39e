package cli

import (
	"github.com/spf13/cobra"

	"github.com/mynah-indexer/mynah/harness/internal/demo"
)

type demoCommand struct {
	app *app
	out reportFlag
}

func newDemoCommand(a *app) *cobra.Command {
	c := &demoCommand{app: a}
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Show what mynah does, offline and on a synthetic chain",
		Long: `It records a tape from a provider that misbehaves, and then replays, queries, audits and times that tape.
The nest, the tape, the dataset and a report are left in --out for you to try other commands on.`,
		Example: "  mynah demo",
		Args:    cobra.NoArgs,
		RunE:    c.run,
	}

	cmd.Flags().StringVar(&c.out.dir, "out", "mynah-demo", "the `folder` for the demo's files")
	return cmd
}

func (c *demoCommand) run(cmd *cobra.Command, _ []string) error {
	r, err := demo.Run(cmd.Context(), demo.Options{
		Dir:          c.out.dir,
		Steps:        c.app.console,
		ShowProgress: c.app.console.progress,
	})
	if err != nil {
		return err
	}
	return c.app.report(r, c.out)
}
