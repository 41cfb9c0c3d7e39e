package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/mynah-indexer/mynah/harness/internal/fleet"
	"github.com/mynah-indexer/mynah/harness/internal/store"
	"github.com/mynah-indexer/mynah/indexer/api"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/verify/replay"
)

func (a *app) workerCommand() *cobra.Command {
	o := a.options()
	w := &fleet.Worker{Secrets: a.secrets, ExitCode: exitCode}
	var reach access
	cmd := &cobra.Command{
		Use:   "worker --temporal ADDRESS",
		Short: "Run spans for backfills and audits on many machines",
		Long: `Take spans from Temporal, build them and write them to the job's store. Give it endpoints for every chain that it is to serve.
With --store it takes only jobs within that store.`,
		Example: `  mynah worker --temporal 127.0.0.1:7233 --rpc "$RPC_URL" --max-jobs 2`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			a.logAsService()
			if err := o.prepareWorker(w); err != nil {
				return err
			}
			return withScratch(func(dir string) error {
				w.Scratch = dir
				return o.withPool(cmd.Context(), func() error { return o.work(cmd.Context(), w, reach) })
			})
		},
	}
	o.poolFlags(cmd)
	o.storeFlag(cmd)
	o.pathFlag(cmd)
	o.fetchFlags(cmd)
	o.rpcFlags(cmd)
	reach.add(cmd, "127.0.0.1:0")
	cmd.Flags().IntVar(&w.MaxJobs, "max-jobs", 2, "how many spans it works on at once")
	cmd.Flags().DurationVar(&w.Drain, "drain", 20*time.Second, "how long spans may go on after SIGTERM, before they are left to other workers")
	return cmd
}

func (o *options) prepareWorker(w *fleet.Worker) (err error) {
	if w.MaxJobs < 1 || w.MaxJobs > 1000 {
		return usagef("--max-jobs must be from 1 to 1000")
	}
	w.Settings, w.Log, w.Status = o.liveSettings(&nest.Nest{}), o.log, fleet.NewStatus(w.MaxJobs)
	checked := w.Settings
	if len(checked.Endpoints) == 0 { // it can still replay and audit
		checked.Endpoints = replay.Endpoints
	}
	if w.Confined = len(o.stores) > 0; w.Confined {
		w.Server, err = o.oneStore()
	} else {
		w.Server, err = store.Open("s3://any")
	}
	return errors.Join(checked.Check(), err)
}

// work serves the worker's status until it has drained.
func (o *options) work(ctx context.Context, w *fleet.Worker, reach access) error {
	token, err := reach.token()
	if err != nil {
		return err
	}
	listener, url, err := listen(ctx, reach.address)
	if err != nil {
		return err
	}
	serving, stop := context.WithCancel(context.WithoutCancel(ctx))
	served := make(chan error, 1)
	go func() { served <- serveUntilDone(serving, listener, api.Guard(token, w.Status)) }()
	if err = o.print(map[string]string{"url": url}, "working, with its status at %s\n", url); err == nil {
		err = w.Serve(ctx, &o.pool)
	}
	stop()
	return errors.Join(err, <-served)
}
