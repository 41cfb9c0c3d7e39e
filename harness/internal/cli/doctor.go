package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/mynah-indexer/mynah/harness/internal/doctor"
	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/ipfs"
)

// emptyFile is a document that every gateway has.
const emptyFile = "QmbFMke1KXqnYyBBWxB74N4c5SBnJMVAiMNRcGu6x1AwQH"

type doctorCommand struct {
	app       *app
	nest      nestFlags
	endpoints endpointFlags
	out       reportFlag
	cid       string
}

func newDoctorCommand(a *app) *cobra.Command {
	c := &doctorCommand{app: a, endpoints: defaultEndpointFlags()}
	cmd := &cobra.Command{
		Use:     "doctor",
		Short:   "Measure endpoints' limits, and compare their answers",
		Long:    "It makes up to about 200 requests to each endpoint. An endpoint fails if it loses logs without an error:\nbecause its history is pruned, because it cuts lists or ranges short, or at random.\nWith several endpoints, it also asks them the same questions, and names the one in the minority.",
		Example: `  mynah doctor --rpc "$FIRST_URL" --rpc "$SECOND_URL" --rpc "$THIRD_URL"`,
		Args:    cobra.NoArgs,
		RunE:    c.run,
	}

	c.nest.add(cmd)
	c.endpoints.add(cmd)
	c.out.add(cmd)
	cmd.Flags().StringVar(&c.cid, "cid", emptyFile, "the document that gateways are timed on; by default the empty file")
	return cmd
}

func (c *doctorCommand) run(cmd *cobra.Command, _ []string) error {
	n, err := c.nest.load(c.app)
	if err != nil {
		return err
	}

	document, isCID := ipfs.ParseName(c.cid)
	if !isCID {
		return usagef("--cid is not a CID")
	}

	settings, err := c.endpoints.apply(c.app, indexer.DefaultSettings(), n)
	if err != nil {
		return err
	}

	r, err := doctor.Run(cmd.Context(), doctor.Options{
		Nest:      n,
		Settings:  settings,
		Transport: c.app.network.Transport(),
		Document:  document,
		Pause:     time.Second,
	})
	if err != nil {
		return err
	}
	return c.app.report(r, c.out)
}
