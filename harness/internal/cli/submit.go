package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/mynah-indexer/mynah/harness/internal/fleet"
	"github.com/mynah-indexer/mynah/harness/internal/splice"
	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/reports"
)

// poolFlags name the Temporal server that schedules a pool of workers.
type poolFlags struct {
	pool fleet.Pool
}

func (f *poolFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.pool.Address, "temporal", "", "the `address` of the Temporal server that schedules the workers; $TEMPORAL_API_KEY and the TEMPORAL_TLS variables give access")
	flags.StringVar(&f.pool.Namespace, "namespace", "", "with --temporal: its namespace (default: $TEMPORAL_NAMESPACE, else default)")
	flags.StringVar(&f.pool.Queue, "queue", "mynah", "with --temporal: the task queue that the workers share")
}

func (f *poolFlags) given() bool { return f.pool.Address != "" }

// connect dials Temporal. Jobs show their progress on the console until disconnect is called.
func (f *poolFlags) connect(ctx context.Context, a *app) (pool *fleet.Pool, disconnect func(), err error) {
	if !f.given() {
		return nil, nil, usagef("name the Temporal server with --temporal ADDRESS")
	}

	pool = &f.pool
	if err := pool.Dial(ctx, a.log); err != nil {
		return nil, nil, err
	}
	pool.Patience = 10 * time.Minute
	pool.Progress = showJobProgress(a.console)

	disconnect = func() {
		if a.console.isTerminal() {
			a.console.setStatus("")
		}
		pool.Close()
	}
	return pool, disconnect, nil
}

func showJobProgress(c *console) func(fleet.Progress) {
	var waitingFor string
	var lastShown time.Time
	return func(p fleet.Progress) {
		if p.Waiting != "" && p.Waiting != waitingFor {
			waitingFor = p.Waiting
			fmt.Fprintln(c, reports.Printable(p.Waiting))
		}

		line := fmt.Sprintf("%s: %d of %d spans, %d at work", p.Stage, p.Done, p.Spans, p.Running)
		if c.isTerminal() {
			c.setStatus(line)
		} else if time.Since(lastShown) >= 5*time.Second {
			lastShown = time.Now()
			fmt.Fprintln(c, line)
		}
	}
}

// runOnPool has the workers do the backfill, and then brings home the dataset and the tape if they were asked for.
func (c *backfillCommand) runOnPool(cmd *cobra.Command) error {
	ctx := cmd.Context()
	request, err := c.poolRequest(cmd)
	if err != nil {
		return err
	}

	pool, disconnect, err := c.pool.connect(ctx, c.app)
	if err != nil {
		return err
	}
	result, outcome := pool.Backfill(ctx, request)
	disconnect()

	// A job that lacks only some documents has still built a dataset.
	if outcome != nil && !errors.Is(outcome, indexer.ErrUnresolved) {
		return outcome
	}

	if c.nest.data != "" {
		dataset, err := request.Store.Dataset(ctx)
		if err != nil {
			return err
		}
		if err := dataset.Receive(ctx, c.nest.data, request.Nest, c.app.log); err != nil {
			return err
		}
	}
	if c.record != "" {
		if _, err := splice.JoinStore(ctx, c.stores.urls[0], c.record, c.app.log); err != nil {
			return err
		}
	}
	if outcome != nil {
		return outcome
	}

	sealed := describeBackfill(indexer.Result{Summary: result.Summary, NewRows: result.NewRows})
	return c.app.print(result, "%s: %d spans built, %d found there\n%s", result.Store, result.Built, result.Reused, sealed)
}

func (c *backfillCommand) poolRequest(cmd *cobra.Command) (fleet.Request, error) {
	request := fleet.Request{From: c.index.from, To: c.index.settings.To, Prove: c.index.settings.Prove}

	if name := firstGiven(cmd, "exact", "latency", "profile"); name != "" {
		return request, usagef("--%s cannot go with --temporal", name)
	}
	if _, err := os.Stat(c.record); err == nil {
		return request, usagef("%s already exists; with --temporal, name a new tape", c.record)
	}
	if name := firstGiven(cmd, "rpc", "rpc-header", "state-rpc", "trace-rpc", "ipfs", "ipfs-deadline", "timeout", "path", "window", "concurrency"); name != "" {
		c.app.note("--%s is not sent to the workers, which have their own", name)
	}

	var err error
	request.Store, err = c.stores.openOne()
	if err != nil {
		return request, err
	}

	if c.tape.path != "" {
		request.Source, err = fleet.OpenSource(cmd.Context(), c.tape.path)
		if err != nil {
			return request, err
		}
	}

	request.Nest, err = c.nest.load(c.app)
	if errors.Is(err, nest.ErrNotFound) && request.Source != nil {
		request.Nest = request.Source.Nest
		return request, nil
	}
	return request, err
}
