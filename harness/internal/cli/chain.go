package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/verify"
)

type verifyChainCommand struct {
	app       *app
	subject   subjectFlags
	index     indexFlags
	endpoints endpointFlags
	out       reportFlag

	all    bool
	goLive bool
	seed   uint64
}

func newVerifyChainCommand(a *app) *cobra.Command {
	c := &verifyChainCommand{app: a, seed: 1, subject: defaultSubjectFlags(), index: defaultIndexFlags(), endpoints: defaultEndpointFlags()}
	cmd := &cobra.Command{
		Use:   "chain",
		Short: "Fetch a sample of a dataset's blocks again, and compare the rows",
		Long: `It finds rows that an endpoint left out when the dataset was built, and leaves the dataset alone.
It tells most if you name another provider than the one that built it.`,
		Example: `  mynah verify chain --rpc "$RPC_URL"`,
		Args:    cobra.NoArgs,
		RunE:    c.run,
	}

	c.subject.nest.add(cmd)
	c.subject.nest.addData(cmd)
	c.index.addFetch(cmd)
	c.endpoints.add(cmd)
	c.out.add(cmd)

	flags := cmd.Flags()
	flags.BoolVar(&c.all, "all", false, "compare every sealed block, which takes as many calls as a backfill")
	flags.BoolVar(&c.goLive, "go-live", false, "if it passes, let backfill and run continue a dataset that was built from a tape")
	numberFlag(cmd, &c.seed, "seed", "the same seed picks the same sample")
	return cmd
}

func (c *verifyChainCommand) run(cmd *cobra.Command, _ []string) error {
	return c.subject.report(cmd.Context(), c.app, c.out, c.check)
}

func (c *verifyChainCommand) check(ctx context.Context, subject verify.Subject) (*reports.Report, error) {
	settings, err := c.endpoints.apply(c.app, c.index.settings, subject.Nest)
	if err != nil {
		return nil, err
	}

	world := indexer.NewWorld(c.app.network.Transport(), c.app.log)
	return verify.Chain(ctx, subject, verify.ChainOptions{World: world, Settings: settings, All: c.all, Seed: c.seed, GoLive: c.goLive})
}
