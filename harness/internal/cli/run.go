package cli

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/mynah-indexer/mynah/harness/internal/live"
	"github.com/mynah-indexer/mynah/indexer/ingest"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify/replay"
)

func (a *app) runCommand() *cobra.Command {
	o := a.options()
	var s serving
	folder := live.Folder{MaxBytes: 256 << 20}
	var stallAfter time.Duration
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Backfill, follow the head and serve",
		Long: `Index up to the head and stay there, through reorgs, while serving the dataset over HTTP.
With --replay, repeat a recorded run instead, reorgs and failures included, and stop where it did.`,
		Example: `  mynah run --rpc "$RPC_URL" --record tapes
  mynah run --replay tapes --exact --data replayed`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := checkReplayFlags(cmd, o.replay != "", o.replay != ""); err != nil {
				return err
			} else if o.replay != "" {
				return o.repeatRun(cmd.Context())
			} else if folder.MaxAge <= 0 || stallAfter <= 0 || folder.Keep < 0 {
				return usagef("--rotate-age and --stall-after must be above zero, and --keep not below")
			}
			a.logAsService()
			s.Monitor.StallAfter, s.Monitor.Halts = stallAfter, func(err error) bool { return errors.Is(err, tapes.ErrWrite) }
			var f live.Follower
			if folder.Dir = o.record; o.record != "" {
				f.Tapes = &folder
				s.Monitor.WatchDisk("tapes", folder.Dir)
				s.Monitor.Gauge("tape_bytes", "The length of the tape that is being written.", nil, func() float64 { return float64(folder.Size()) })
				s.Monitor.Gauge("tape_writable", "Whether the tape can be written.", nil, func() float64 {
					if s.Monitor.Halted() {
						return 0
					}
					return 1
				})
			}
			return o.follow(cmd.Context(), f, &s)
		},
	}
	o.settings.IPFSDeadline = 30 * time.Second // the head waits meanwhile, and the search goes on in the background
	o.dataFlags(cmd)
	o.fromFlag(cmd)
	o.fetchFlags(cmd)
	o.rpcFlags(cmd)
	o.replayFlag(cmd)
	o.proveFlag(cmd)
	s.add(cmd, o)
	flags := cmd.Flags()
	flags.Bool("exact", false, "implied by --replay")
	flags.DurationVar(&o.settings.Poll, "poll", o.settings.Poll, "how often to ask for the head")
	flags.DurationVar(&stallAfter, "stall-after", 2*time.Minute, "how long without a new block before /ready fails")
	flags.StringVar(&o.record, "record", "", "write every exchange to tapes in this `folder`")
	flags.Var((*size)(&folder.MaxBytes), "rotate-size", "start a new tape after this much")
	flags.DurationVar(&folder.MaxAge, "rotate-age", 24*time.Hour, "start a new tape after this long")
	flags.DurationVar(&folder.Keep, "keep", 0, "remove tapes this long after their end, keeping only what factory discovery needs (default: never)")
	return cmd
}

func (o *options) follow(ctx context.Context, f live.Follower, s *serving) (err error) {
	f.Options = live.Options{Data: o.dataDir(), From: o.from, Log: o.log, Monitor: s.Monitor}
	if f.Nest, err = o.loadNest(); err != nil {
		return err
	}
	f.Settings = o.liveSettings(f.Nest)
	if err := cmp.Or(f.Settings.Check(), s.settle(o, f.Nest, &f.Settings)); err != nil {
		return err
	}
	serve, closeListener, err := s.start(ctx, o.app)
	if err != nil {
		return err
	}
	defer closeListener() //nolint:errcheck // serving has closed it, if it began
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var serveErr error
	f.Serve = func(source *snapshot.Source) func() {
		done := make(chan struct{})
		go func() {
			defer close(done)
			serveErr = serve(ctx, source)
			fail(nil)
		}()
		return func() { fail(nil); <-done }
	}
	logged := time.Now()
	f.Status = func(status ingest.Status) {
		if s.Monitor.Status(status); status.Err == nil && time.Since(logged) > 30*time.Second {
			logged = time.Now()
			o.log.Info("indexing", "next_block", status.Next, "unfinal_from", status.Unfinal, "head", status.Head)
		}
	}
	err = live.Follow(ctx, f)
	return errors.Join(err, serveErr)
}

func (o *options) repeatRun(ctx context.Context) error {
	r, err := o.openReplay(nil)
	if err != nil {
		return err
	}
	defer r.Tape.Close()
	result, err := replay.Exact(ctx, r)
	if err != nil {
		return err
	}
	return o.print(result, "repeated the run%s up to block %d, where its recording stops\n", syntheticLabel(result.Synthetic), result.To)
}
