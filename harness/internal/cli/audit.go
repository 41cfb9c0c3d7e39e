package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/mynah-indexer/mynah/harness/internal/bench"
	"github.com/mynah-indexer/mynah/harness/internal/store"
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/verify/audit"
)

func (a *app) auditCommand() *cobra.Command {
	o := a.options()
	var judging audit.Options
	var trust string
	cmd := &cobra.Command{
		Use:   "audit TAPE|STORE",
		Short: "Prove a published tape from one block hash",
		Long: `Replay a tape with the nest that it carries, and prove its rows from the headers, transactions and receipts on it.
It needs no network. Without --trust it prints the hash to look up, and ends with exit 3.`,
		Example: "  mynah audit published.tape --trust 0x9b83c12c69edb74f6c8dd5d052765c1adf940e320bd1291696e6fa07829eee71",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if trust != "" {
				judging.Trust = new(evm.Hash)
				if judging.Trust.UnmarshalText([]byte("0x"+strings.TrimPrefix(strings.ToLower(strings.TrimSpace(trust)), "0x"))) != nil {
					return usagef("--trust is a block's hash: 0x and 64 hex digits")
				}
			}
			return withScratch(func(dir string) error {
				judging.Scratch = dir
				if o.pool.Address != "" {
					return a.report(o.auditOnPool(cmd.Context(), args[0], judging))
				} else if store.IsURL(args[0]) {
					return usagef("a store is audited with --temporal; on one machine, join its tapes first with `mynah tape fetch`")
				}
				var stop func()
				judging.Progress, stop = a.console.progress()
				result, err := audit.File(cmd.Context(), args[0], judging)
				if stop(); err == nil && o.stats != "" {
					err = bench.Stats{}.Save(o.stats)
				}
				return a.report(result.Report, err)
			})
		},
	}
	o.outFlag(cmd)
	o.submitFlags(cmd)
	hiddenFlag(cmd, &o.stats, "stats")
	cmd.Flags().StringVar(&trust, "trust", "", "the `hash` of the range's last block, from a source that you trust")
	cmd.Flags().StringVar(&judging.Data, "data", "", "a published dataset's `folder`, to compare with the audited rows")
	cmd.Flags().BoolVar(&judging.AllowRecorded, "allow-recorded", false, "pass though some values, such as eth_call results, are only recorded")
	return cmd
}
