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
		Use:     "demo",
		Short:   "Show the whole story offline, on a synthetic chain",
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
