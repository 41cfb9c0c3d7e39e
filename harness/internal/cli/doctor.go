package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/mynah-indexer/mynah/harness/internal/doctor"
	"github.com/mynah-indexer/mynah/harness/internal/live"
	"github.com/mynah-indexer/mynah/indexer/ipfs"
)

// emptyFile is a document that every gateway has.
const emptyFile = "QmbFMke1KXqnYyBBWxB74N4c5SBnJMVAiMNRcGu6x1AwQH"

func (a *app) doctorCommand() *cobra.Command {
	o := a.options()
	var cid string
	cmd := &cobra.Command{
		Use:     "doctor",
		Short:   "Measure endpoints' limits, and compare their answers",
		Long:    "Find each endpoint's limits with the nest's own filters, in about a hundred requests. With several, ask them the same questions and name the one in the minority.",
		Example: `  mynah doctor --rpc "$FIRST_URL" --rpc "$SECOND_URL" --rpc "$THIRD_URL"`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			n, err := o.loadNest()
			if err != nil {
				return err
			}
			document, ok := ipfs.ParseName(cid)
			if !ok {
				return usagef("--cid is not a CID")
			}
			return a.report(doctor.Run(cmd.Context(), doctor.Options{
				Nest: n, Settings: o.liveSettings(n), Transport: ipfs.FollowRedirects(live.Network()), Document: document, Pause: time.Second,
			}))
		},
	}
	o.dirFlag(cmd)
	o.rpcFlags(cmd)
	o.outFlag(cmd)
	cmd.Flags().StringVar(&cid, "cid", emptyFile, "the document that gateways are timed on; by default the empty file")
	return cmd
}
