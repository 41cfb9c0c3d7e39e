package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/mynah-indexer/mynah/harness/internal/live"
	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/api"
	"github.com/mynah-indexer/mynah/indexer/rpc"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify/replay"
)

type runCommand struct {
	app       *app
	nest      nestFlags
	index     indexFlags
	endpoints endpointFlags
	tape      tapeFlags
	server    serverFlags
	drop      dropFlag

	// recording is the folder of tapes. Its Dir is empty without --record.
	recording  live.Folder
	stallAfter time.Duration
	webSocket  string
}

func newRunCommand(a *app) *cobra.Command {
	c := &runCommand{app: a, index: defaultIndexFlags(), endpoints: defaultEndpointFlags()}
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Index up to the newest block, keep following the chain, and serve the dataset over HTTP",
		Long: `When a reorg replaces blocks, their rows are replaced too.
With --replay it repeats a recorded run instead, with the same reorgs and failures, and stops where that run did.`,
		Example: `  mynah run --rpc "$RPC_URL" --record tapes
  mynah run --replay tapes --exact --data replayed`,
		Args: cobra.NoArgs,
		RunE: c.run,
	}

	// The head waits for a document this long. The search then goes on in the background.
	c.endpoints.ipfsDeadline = 30 * time.Second
	c.recording.MaxBytes = 256 << 20

	c.nest.add(cmd)
	c.nest.addData(cmd)
	c.index.addFrom(cmd)
	c.index.addFetch(cmd)
	c.index.addProve(cmd)
	c.endpoints.add(cmd)
	c.tape.add(cmd)
	c.server.add(cmd)
	c.drop.add(cmd)

	flags := cmd.Flags()
	flags.Bool("exact", false, "repeat the recorded run exactly; --replay always does")
	flags.DurationVar(&c.index.settings.Poll, "poll", c.index.settings.Poll, "how often to ask for the head")
	flags.StringVar(&c.webSocket, "ws", "", "a WebSocket `URL` whose new heads start a poll at once (default: $MYNAH_WS)")
	flags.DurationVar(&c.stallAfter, "stall-after", 2*time.Minute, "how long without a new block before /ready fails")
	flags.StringVar(&c.recording.Dir, "record", "", "write every request and its answer to tapes in this `folder`")
	flags.Var((*size)(&c.recording.MaxBytes), "rotate-size", "start a new tape when the current one is this large")
	flags.DurationVar(&c.recording.MaxAge, "rotate-age", 24*time.Hour, "start a new tape after this long")
	flags.DurationVar(&c.recording.Keep, "keep", 0, "remove tapes this long after their end, keeping only what is needed to find factories' children (default: never)")
	return cmd
}

func (c *runCommand) run(cmd *cobra.Command, _ []string) error {
	// A replay of a run is always exact.
	replaying := c.tape.path != ""
	if err := checkReplayFlags(cmd, replaying, replaying); err != nil {
		return err
	}
	if replaying {
		return c.repeat(cmd.Context())
	}

	if c.recording.MaxAge <= 0 || c.stallAfter <= 0 || c.recording.Keep < 0 {
		return usagef("--rotate-age and --stall-after must be above zero, and --keep not below")
	}
	c.app.logAsService()

	follower, err := c.newFollower()
	if err != nil {
		return err
	}
	if err := c.server.configure(c.app, follower.Nest, &follower.Settings); err != nil {
		return err
	}

	ctx, stop := context.WithCancel(cmd.Context())
	defer stop()
	if address := cmp.Or(c.webSocket, os.Getenv("MYNAH_WS")); address != "" {
		follower.Heads, err = c.app.network.Heads(ctx, address, c.app.log)
		if err != nil {
			return usagef("--ws is %v", err)
		}
	}
	return c.follow(ctx, follower)
}

func (c *runCommand) newFollower() (live.Follower, error) {
	n, err := c.nest.load(c.app)
	if err != nil {
		return live.Follower{}, err
	}

	monitor := c.server.options.Monitor
	monitor.StallAfter = c.stallAfter
	monitor.Halts = is(tapes.ErrWrite)

	settings, err := c.endpoints.apply(c.app, c.index.settings, n)
	if err != nil {
		return live.Follower{}, err
	}

	follower := live.Follower{Options: live.Options{
		Nest:      n,
		Data:      c.nest.dataDir(),
		From:      c.index.from,
		Settings:  settings,
		Transport: c.app.network.Transport(),
		Log:       c.app.log,
		Monitor:   monitor,
		Drop:      bool(c.drop),
		Growing:   c.app.announceGrowth,
	}}

	lastLogged := time.Now()
	follower.Status = func(status indexer.Status) {
		monitor.Status(status)
		if status.Err == nil && time.Since(lastLogged) > 30*time.Second {
			lastLogged = time.Now()
			c.app.log.Info("indexing", "next_block", status.Next, "unfinal_from", status.Unfinal, "head", status.Head)
		}
	}

	follower.Done = func(stats rpc.Stats, checks *rpc.Checks) {
		c.app.log.Info("made " + describeCalls(stats))
		if checks != nil && checks.Answers > 0 {
			c.app.log.Info(strings.ReplaceAll(strings.TrimSpace(describeChecks(checks)), "\n", "; "))
		}
	}

	if c.recording.Dir != "" {
		follower.Tapes = &c.recording
		watchRecording(monitor, &c.recording)
	}
	return follower, follower.Settings.Check()
}

// watchRecording adds the metrics of a folder of tapes.
func watchRecording(monitor *api.Monitor, folder *live.Folder) {
	monitor.WatchDisk("tapes", folder.Dir)
	monitor.Gauge("tape_bytes", "The length of the tape that is being written.", nil, func() float64 {
		return float64(folder.Size())
	})
	monitor.Gauge("tape_writable", "Whether the tape can be written.", nil, func() float64 {
		if monitor.Halted() {
			return 0
		}
		return 1
	})
}

// follow runs the follower and the server until either stops.
func (c *runCommand) follow(ctx context.Context, follower live.Follower) error {
	// Listening first refuses a taken address before anything is indexed.
	listener, url, err := listen(ctx, c.server.access.address)
	if err != nil {
		return err
	}
	defer listener.Close()

	ctx, stop := context.WithCancel(ctx)
	defer stop()

	var serveErr error
	follower.Serve = func(source *snapshot.Source) (stopServing func()) {
		var serving sync.WaitGroup
		serving.Go(func() {
			serveErr = c.server.serve(ctx, c.app, listener, url, source)
			stop()
		})
		return func() {
			stop()
			serving.Wait()
		}
	}

	err = live.Follow(ctx, follower)
	return errors.Join(err, serveErr)
}

func (c *runCommand) repeat(ctx context.Context) error {
	run, err := c.tape.open(c.app, c.nest, c.index)
	if err != nil {
		return err
	}
	defer run.Tape.Close()

	result, err := replay.Exact(ctx, run)
	if err != nil {
		return err
	}
	return c.app.print(result, "repeated the run%s up to block %d, where its recording stops\n", syntheticLabel(result.Synthetic), result.To)
}
