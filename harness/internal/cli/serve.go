package cli

import (
	"context"
	"errors"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"

	"github.com/mynah-indexer/mynah/harness/internal/live"
	"github.com/mynah-indexer/mynah/indexer/api"
	"github.com/mynah-indexer/mynah/indexer/ingest"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
	"github.com/mynah-indexer/mynah/verify"
)

// serving holds the flags of the commands that serve a dataset.
type serving struct {
	api.Options
	access
	memory uint64
}

func (s *serving) add(cmd *cobra.Command, o *options) {
	s.StreamPoll, s.memory, s.Monitor = 100*time.Millisecond, 2<<30, api.NewMonitor()
	o.limits.Time, o.limits.Rows = 30*time.Second, 100_000
	flags := cmd.Flags()
	s.access.add(cmd, "127.0.0.1:8288")
	flags.Var((*size)(&s.memory), "max-memory", "how much memory the command may use")
	flags.IntVar(&s.Slots, "sql-slots", 2, "how many statements run at once")
	flags.DurationVar(&s.SlotWait, "max-wait", time.Second, "how long a request may wait for its turn before a 503")
	o.statementFlags(cmd)
}

// settle reads the token and divides the memory. indexing is nil if there is no follower.
func (s *serving) settle(o *options, n *nest.Nest, indexing *ingest.Settings) error {
	var err error
	if s.Token, err = s.token(); err != nil {
		return err
	} else if s.Slots < 1 || s.Slots > 64 {
		return usagef("--sql-slots must be from 1 to 64")
	}
	plan, err := live.PlanMemory(s.memory, n, indexing, s.Slots)
	if err != nil {
		return usageError{err}
	}
	s.Limits, s.Monitor.Mask = o.limits, o.secrets.Mask
	s.Limits.Memory = plan.Statement
	s.Monitor.Gauge("memory_budget_bytes", "What --max-memory allows.", nil, func() float64 { return float64(s.memory) })
	debug.SetMemoryLimit(int64(plan.Heap))
	return nil
}

// start listens at once, so that a taken address is refused before anything else happens.
func (s *serving) start(ctx context.Context, a *app) (serve func(context.Context, *snapshot.Source) error, closeListener func() error, err error) {
	listener, url, err := listen(ctx, s.address)
	if err != nil {
		return nil, nil, err
	}
	return func(ctx context.Context, source *snapshot.Source) error {
		server, err := api.New(source, s.Options)
		if err != nil {
			return err
		}
		if err = a.print(map[string]string{"url": url}, "serving at %s\n", url); err == nil {
			err = serveUntilDone(ctx, listener, server)
		}
		return errors.Join(err, server.Close())
	}, listener.Close, nil
}

func (a *app) serveCommand() *cobra.Command {
	o := a.options()
	var s serving
	cmd := &cobra.Command{
		Use:     "serve",
		Short:   "Serve a dataset over HTTP, without indexing",
		Example: "  mynah serve --listen 127.0.0.1:8288\n  curl -G 127.0.0.1:8288/sql --data-urlencode 'q=FROM _dataset'",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return o.withSubject(cmd.Context(), func(subject verify.Subject) error {
				if err := s.settle(o, subject.Nest, nil); err != nil {
					return err
				}
				source := subject.Source()
				snap, err := source.Take(cmd.Context())
				if err != nil {
					return err
				}
				snap.Release()
				s.StreamPoll = time.Second // each look opens the hot store anew
				serve, closeListener, err := s.start(cmd.Context(), a)
				if err != nil {
					return err
				}
				defer closeListener() //nolint:errcheck // serving has closed it
				return serve(cmd.Context(), source)
			})
		},
	}
	o.dataFlags(cmd)
	o.copiesFlag(cmd)
	s.add(cmd, o)
	return cmd
}
