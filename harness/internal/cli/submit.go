package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/mynah-indexer/mynah/harness/internal/fleet"
	"github.com/mynah-indexer/mynah/harness/internal/store"
	"github.com/mynah-indexer/mynah/indexer/ingest"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/verify/audit"
)

func (o *options) poolFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&o.pool.Address, "temporal", "", "the `address` of the Temporal server that schedules the workers")
	flags.StringVar(&o.pool.Namespace, "namespace", "default", "with --temporal: its namespace")
	flags.StringVar(&o.pool.Queue, "queue", "mynah", "with --temporal: the task queue that the workers share")
}

func (o *options) submitFlags(cmd *cobra.Command) {
	o.poolFlags(cmd)
	o.storeFlag(cmd)
}

// withPool connects to Temporal, and shows a job's progress.
func (o *options) withPool(ctx context.Context, work func() error) error {
	if o.pool.Address == "" {
		return usagef("name the Temporal server with --temporal ADDRESS")
	} else if err := o.pool.Dial(ctx, o.log); err != nil {
		return err
	}
	defer o.pool.Close()
	var shown string
	var last time.Time
	o.pool.Patience, o.pool.Progress = 10*time.Minute, func(p fleet.Progress) {
		line := fmt.Sprintf("%s: %d of %d spans, %d at work", p.Stage, p.Done, p.Spans, p.Running)
		if p.Waiting != "" && p.Waiting != shown {
			shown = p.Waiting
			fmt.Fprintln(o.console, reports.Printable(p.Waiting))
		}
		if o.console.width > 0 {
			o.console.setStatus(line)
		} else if time.Since(last) >= 5*time.Second {
			last = time.Now()
			fmt.Fprintln(o.console, line)
		}
	}
	err := work()
	if o.console.width > 0 {
		o.console.setStatus("")
	}
	return err
}

func (o *options) request(cmd *cobra.Command) (r fleet.Request, err error) {
	if name := firstGiven(cmd, "exact", "latency", "profile"); name != "" {
		return r, usagef("--%s cannot go with --temporal", name)
	} else if _, err := os.Stat(o.record); err == nil {
		return r, usagef("%s already exists; with --temporal, name a new tape", o.record)
	} else if name := firstGiven(cmd, "rpc", "state-rpc", "ipfs", "ipfs-deadline", "timeout", "path", "window", "concurrency"); name != "" {
		fmt.Fprintf(o.console, "note: --%s is not sent to the workers, which have their own\n", name)
	}
	r = fleet.Request{From: o.from, To: o.settings.To, Prove: o.settings.Prove}
	if r.Store, err = o.oneStore(); err == nil && o.replay != "" {
		r.Source, err = fleet.OpenSource(cmd.Context(), o.replay)
	}
	if err != nil {
		return r, err
	}
	if r.Nest, err = o.loadNest(); errors.Is(err, nest.ErrNotFound) && r.Source != nil {
		r.Nest, err = r.Source.Nest, nil
	}
	return r, err
}

func (o *options) backfillOnPool(cmd *cobra.Command) error {
	ctx := cmd.Context()
	r, err := o.request(cmd)
	if err != nil {
		return err
	}
	var result fleet.Result
	outcome := o.withPool(ctx, func() (err error) { result, err = o.pool.Backfill(ctx, r); return err })
	if outcome != nil && !errors.Is(outcome, ingest.ErrUnresolved) {
		return outcome
	}
	if o.data != "" {
		var d *store.Dataset
		if d, err = r.Store.Dataset(ctx); err == nil {
			err = d.Receive(ctx, o.data, r.Nest, o.log)
		}
	}
	if err == nil && o.record != "" {
		_, _, err = o.joinTapes(ctx, o.stores[0], o.record)
	}
	if err = cmp.Or(err, outcome); err != nil {
		return err
	}
	return o.print(result, "%s: %d spans built, %d found there\n%s", result.Store, result.Built, result.Reused,
		describeBackfill(ingest.Result{Summary: result.Summary, NewRows: result.NewRows}))
}

func (o *options) auditOnPool(ctx context.Context, location string, judging audit.Options) (r *reports.Report, err error) {
	if len(o.stores) == 0 {
		return nil, usagef("name a store of your own for the workers' results, with --store s3://bucket/prefix; whoever can write there could forge them")
	}
	work, err := o.oneStore()
	if err != nil {
		return nil, err
	}
	source, err := fleet.OpenSource(ctx, location)
	if err != nil {
		return nil, err
	}
	err = o.withPool(ctx, func() (err error) { r, err = o.pool.Audit(ctx, work, source, judging); return err })
	return r, err
}
