package cli

import (
	"context"
	"errors"
	"net"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"

	"github.com/mynah-indexer/mynah/harness/internal/live"
	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/api"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
	"github.com/mynah-indexer/mynah/verify"
)

// serverFlags are the flags of the commands that serve a dataset over HTTP.
type serverFlags struct {
	access  accessFlags
	sql     limitFlags
	memory  uint64
	origins []string
	options api.Options
}

func (f *serverFlags) add(cmd *cobra.Command) {
	f.options.StreamPoll = 100 * time.Millisecond
	f.options.Monitor = api.NewMonitor()
	f.memory = 2 << 30
	f.sql = defaultLimitFlags()
	f.sql.limits.Time = 30 * time.Second
	f.sql.limits.Rows = 100_000

	f.access.add(cmd, "127.0.0.1:8288")
	f.sql.addPerStatement(cmd)

	flags := cmd.Flags()
	flags.Var((*size)(&f.memory), "max-memory", "how much memory the command may use")
	flags.IntVar(&f.options.Slots, "sql-slots", 2, "how many statements run at once")
	flags.DurationVar(&f.options.SlotWait, "max-wait", time.Second, "how long a request may wait for its turn before a 503")
	flags.StringSliceVar(&f.origins, "allow-origin", nil, "let web pages from this `origin`, such as https://app.example.org, read answers; repeatable, and * allows all")
}

// configure reads the token, and divides the memory between SQL and indexing.
// The settings for indexing are nil if the command does not index.
func (f *serverFlags) configure(a *app, n *nest.Nest, indexing *indexer.Settings) error {
	token, err := f.access.token()
	if err != nil {
		return err
	}
	if f.options.Slots < 1 || f.options.Slots > 64 {
		return usagef("--sql-slots must be from 1 to 64")
	}

	for _, text := range f.origins {
		origin, err := api.ParseOrigin(text)
		if err != nil {
			return usagef("--allow-origin: %w", err)
		}
		f.options.Origins = append(f.options.Origins, origin)
	}

	plan, err := live.PlanMemory(f.memory, n, indexing, f.options.Slots)
	if err != nil {
		return usageError{err}
	}
	debug.SetMemoryLimit(int64(plan.Heap))

	f.options.Token = token
	f.options.Limits = f.sql.limits
	f.options.Limits.Memory = plan.Statement
	f.options.Monitor.Mask = a.secrets.Mask
	f.options.Monitor.Gauge("memory_budget_bytes", "What --max-memory allows.", nil, func() float64 { return float64(f.memory) })
	return nil
}

// serve prints the listener's URL, and serves the dataset there until ctx ends.
func (f *serverFlags) serve(ctx context.Context, a *app, listener net.Listener, url string, source *snapshot.Source) error {
	server, err := api.New(source, f.options)
	if err != nil {
		return err
	}

	err = a.print(map[string]string{"url": url}, "serving at %s\n", url)
	if err == nil {
		err = serveUntilDone(ctx, listener, server)
	}
	return errors.Join(err, server.Close())
}

type serveCommand struct {
	app     *app
	subject subjectFlags
	server  serverFlags
}

func newServeCommand(a *app) *cobra.Command {
	c := &serveCommand{app: a, subject: defaultSubjectFlags()}
	cmd := &cobra.Command{
		Use:     "serve",
		Short:   "Serve a dataset over HTTP, without indexing",
		Example: "  mynah serve --listen 127.0.0.1:8288\n  curl -G 127.0.0.1:8288/sql --data-urlencode 'q=FROM _dataset'",
		Args:    cobra.NoArgs,
		RunE:    c.run,
	}

	c.subject.nest.add(cmd)
	c.subject.nest.addData(cmd)
	c.subject.stores.addInsteadOfData(cmd)
	c.server.add(cmd)
	return cmd
}

func (c *serveCommand) run(cmd *cobra.Command, _ []string) error {
	ctx := cmd.Context()
	return c.subject.with(ctx, c.app, func(subject verify.Subject) error {
		if err := c.server.configure(c.app, subject.Nest, nil); err != nil {
			return err
		}
		// Without a follower in this process, each look for new rows opens the hot store anew.
		c.server.options.StreamPoll = time.Second

		// A dataset that cannot be read is refused now, and not at the first request.
		source := subject.Source()
		snap, err := source.Take(ctx)
		if err != nil {
			return err
		}
		snap.Release()

		listener, url, err := listen(ctx, c.server.access.address)
		if err != nil {
			return err
		}
		defer listener.Close()
		return c.server.serve(ctx, c.app, listener, url, source)
	})
}
