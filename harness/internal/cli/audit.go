package cli

import (
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mynah-indexer/mynah/harness/internal/bench"
	"github.com/mynah-indexer/mynah/harness/internal/fleet"
	"github.com/mynah-indexer/mynah/harness/internal/store"
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/verify/audit"
)

type auditCommand struct {
	app     *app
	out     reportFlag
	pool    poolFlags
	stores  storeFlag
	stats   statsFlag
	trust   string
	options audit.Options
}

func newAuditCommand(a *app) *cobra.Command {
	c := &auditCommand{app: a}
	cmd := &cobra.Command{
		Use:   "audit TAPE|STORE",
		Short: "Prove a published tape from one block hash",
		Long: `It replays the tape with the nest that the tape carries, and proves each row from the headers, transactions,
receipts and state on it. It needs no network. Without --trust it prints the block whose hash to look up, and ends with exit 3.`,
		Example: "  mynah audit published.tape --trust 0x9b83c12c69edb74f6c8dd5d052765c1adf940e320bd1291696e6fa07829eee71",
		Args:    cobra.ExactArgs(1),
		RunE:    c.run,
	}

	c.out.add(cmd)
	c.pool.add(cmd)
	c.stores.add(cmd)
	c.stats.add(cmd)

	flags := cmd.Flags()
	flags.StringVar(&c.trust, "trust", "", "the `hash` of the range's last block, from a source that you trust")
	flags.StringVar(&c.options.Data, "data", "", "a published dataset's `folder`, to compare with the audited rows")
	flags.BoolVar(&c.options.AllowRecorded, "allow-recorded", false, "pass even if some values, such as the results of calls with no state on the tape, cannot be proven")
	return cmd
}

func (c *auditCommand) run(cmd *cobra.Command, args []string) error {
	if c.trust != "" {
		digits := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(c.trust)), "0x")
		c.options.Trust = new(evm.Hash)
		if err := c.options.Trust.UnmarshalText([]byte("0x" + digits)); err != nil {
			return usagef("--trust is a block's hash: 0x and 64 hex digits")
		}
	}

	scratch, err := newScratch()
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	c.options.Scratch = scratch

	examine := c.auditHere
	if c.pool.given() {
		examine = c.auditOnPool
	}
	r, err := examine(cmd.Context(), args[0])
	if err != nil {
		return err
	}
	return c.app.report(r, c.out)
}

func (c *auditCommand) auditHere(ctx context.Context, path string) (*reports.Report, error) {
	if store.IsURL(path) {
		return nil, usagef("a store is audited with --temporal; on one machine, join its tapes first with `mynah tape fetch`")
	}

	update, stop := c.app.console.progress()
	c.options.Progress = update
	result, err := audit.File(ctx, path, c.options)
	stop()
	if err != nil {
		return nil, err
	}
	return result.Report, c.stats.save(bench.Stats{})
}

func (c *auditCommand) auditOnPool(ctx context.Context, location string) (*reports.Report, error) {
	if !c.stores.given() {
		return nil, usagef("name a store of your own for the workers' results, with --store s3://bucket/prefix; whoever can write there could forge them")
	}
	results, err := c.stores.openOne()
	if err != nil {
		return nil, err
	}

	source, err := fleet.OpenSource(ctx, location)
	if err != nil {
		return nil, err
	}

	pool, disconnect, err := c.pool.connect(ctx, c.app)
	if err != nil {
		return nil, err
	}
	defer disconnect()
	return pool.Audit(ctx, results, source, c.options)
}
