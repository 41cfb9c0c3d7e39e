package cli

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/mynah-indexer/mynah/harness/internal/fleet"
	"github.com/mynah-indexer/mynah/harness/internal/store"
	"github.com/mynah-indexer/mynah/indexer/api"
	"github.com/mynah-indexer/mynah/indexer/nest"
)

type workerCommand struct {
	app       *app
	pool      poolFlags
	stores    storeFlag
	index     indexFlags
	endpoints endpointFlags
	access    accessFlags

	maxJobs int
	drain   time.Duration
}

func newWorkerCommand(a *app) *cobra.Command {
	c := &workerCommand{app: a, index: defaultIndexFlags(), endpoints: defaultEndpointFlags()}
	cmd := &cobra.Command{
		Use:   "worker --temporal ADDRESS",
		Short: "Do a share of the backfills and audits that run on many machines",
		Long: `A job is cut into spans, which are ranges of blocks. A worker takes spans from Temporal, builds them, and writes them
to the job's store. Give it endpoints for every chain that it is to serve. With --store it takes only jobs within that store.`,
		Example: `  mynah worker --temporal 127.0.0.1:7233 --rpc "$RPC_URL" --max-jobs 2`,
		Args:    cobra.NoArgs,
		RunE:    c.run,
	}

	c.pool.add(cmd)
	c.stores.add(cmd)
	c.index.addPath(cmd)
	c.index.addFetch(cmd)
	c.endpoints.add(cmd)
	c.access.add(cmd, "127.0.0.1:0")

	flags := cmd.Flags()
	flags.IntVar(&c.maxJobs, "max-jobs", 2, "how many spans it works on at once")
	flags.DurationVar(&c.drain, "drain", 20*time.Second, "how long spans may go on after SIGTERM, before they are left to other workers")
	return cmd
}

func (c *workerCommand) run(cmd *cobra.Command, _ []string) error {
	c.app.logAsService()

	worker, err := c.newWorker()
	if err != nil {
		return err
	}

	worker.Scratch, err = newScratch()
	if err != nil {
		return err
	}
	defer os.RemoveAll(worker.Scratch)

	pool, disconnect, err := c.pool.connect(cmd.Context(), c.app)
	if err != nil {
		return err
	}
	defer disconnect()

	return c.work(cmd.Context(), worker, pool)
}

func (c *workerCommand) newWorker() (*fleet.Worker, error) {
	if c.maxJobs < 1 || c.maxJobs > 1000 {
		return nil, usagef("--max-jobs must be from 1 to 1000")
	}

	settings, err := c.endpoints.apply(c.app, c.index.settings, &nest.Nest{})
	if err != nil {
		return nil, err
	}

	worker := &fleet.Worker{
		Settings:  settings,
		Transport: c.app.network.Transport(),
		Confined:  c.stores.given(),
		MaxJobs:   c.maxJobs,
		Drain:     c.drain,
		Status:    fleet.NewStatus(c.maxJobs),
		Log:       c.app.log,
		Secrets:   c.app.secrets,
		ExitCode:  exitCode,
		Explain:   explain,
	}

	if worker.Confined {
		worker.Server, err = c.stores.openOne()
	} else {
		worker.Server, err = store.Open("s3://any")
	}

	// A worker without endpoints is valid, because it can still replay and audit.
	checked := worker.Settings
	if len(checked.Endpoints) == 0 {
		checked = checked.ForTape()
	}
	return worker, errors.Join(checked.Check(), err)
}

// work runs the worker, and serves its status until it has drained.
func (c *workerCommand) work(ctx context.Context, worker *fleet.Worker, pool *fleet.Pool) error {
	token, err := c.access.token()
	if err != nil {
		return err
	}
	listener, url, err := listen(ctx, c.access.address)
	if err != nil {
		return err
	}

	serving, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	served := make(chan error, 1)
	go func() { served <- serveUntilDone(serving, listener, api.Guard(token, worker.Status)) }()

	err = c.app.print(map[string]string{"url": url}, "working, with its status at %s\n", url)
	if err == nil {
		err = worker.Serve(ctx, pool)
	}

	stopServing()
	return errors.Join(err, <-served)
}
