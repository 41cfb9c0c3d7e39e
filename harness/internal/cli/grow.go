package cli

import (
	"cmp"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/spf13/cobra"

	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/verify"
)

// dropFlag is --drop.
type dropFlag bool

func (f *dropFlag) add(cmd *cobra.Command) {
	cmd.Flags().BoolVar((*bool)(f), "drop", false, "if the nest has changed, drop the stored rows of tables that it no longer has, or defines otherwise")
}

// announceGrowth says what will be done to a dataset whose nest has changed.
func (a *app) announceGrowth(plan indexer.Plan) error {
	if plan.Blind || len(plan.Keep)+len(plan.Fetch)+len(plan.Drop) > 0 {
		a.note("the nest has changed: keeping %s; fetching %s; dropping %s", listTables(plan.Keep), listTables(plan.Fetch), listDropped(plan))
	}
	if plan.From != nil {
		a.note("every table will start at block %d, where the nest now does", *plan.From)
	}
	return nil
}

func listTables(tables []string) string {
	return cmp.Or(strings.Join(tables, ", "), "nothing")
}

func listDropped(plan indexer.Plan) string {
	if plan.Blind {
		return "all stored rows"
	}
	return listTables(plan.Drop)
}

// narrowToKept leaves a subject only the tables that suit its nest, if that has changed and there are any.
func (a *app) narrowToKept(subject verify.Subject) verify.Subject {
	if subject.Nest == nil {
		return subject
	}
	plan := indexer.PlanGrowth(vfs.Default, subject.Data, subject.Nest)
	if plan == nil || len(plan.Keep) == 0 {
		return subject
	}

	a.note("the nest has changed. Until a backfill or a run has caught up with it, only the sealed rows of %s can be read", listTables(plan.Keep))
	subject.Nest = nil
	subject.Only = plan.Keep
	return subject
}
