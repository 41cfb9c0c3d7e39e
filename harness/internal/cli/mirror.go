package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/mynah-indexer/mynah/harness/internal/mirror"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
	"github.com/mynah-indexer/mynah/verify"
)

type mirrorCommand struct {
	app     *app
	subject subjectFlags
	options mirror.Options
}

func newMirrorCommand(a *app) *cobra.Command {
	c := &mirrorCommand{app: a, subject: defaultSubjectFlags()}
	cmd := &cobra.Command{
		Use:   "mirror [URL]",
		Short: "Copy tables and entities to PostgreSQL",
		Long: `They go into one schema of the database, and each run goes on from where the last one stopped.
The URL is postgres://USER:PASSWORD@HOST/DATABASE, and by default $MYNAH_POSTGRES. It can run beside mynah run.`,
		Example: `  mynah mirror postgres://mynah@localhost/chain
  mynah mirror --follow --schema usdc --table usdc__transfer`,
		Args: cobra.MaximumNArgs(1),
		RunE: c.run,
	}

	c.subject.nest.add(cmd)
	c.subject.nest.addData(cmd)
	c.subject.stores.addInsteadOfData(cmd)

	flags := cmd.Flags()
	flags.StringVar(&c.options.Schema, "schema", "mynah", "the `name` of the schema to write to, and of the channel to notify")
	flags.StringSliceVar(&c.options.Tables, "table", nil, "copy only the table or entity with this `name`; repeatable (default: all)")
	flags.BoolVar(&c.options.Follow, "follow", false, "keep copying as the dataset grows, through reorgs")
	flags.DurationVar(&c.options.Poll, "poll", time.Second, "how often --follow looks for new rows")
	flags.BoolVar(&c.options.Rebuild, "rebuild", false, "drop the tables of an earlier mirror in the schema, and copy everything again")
	return cmd
}

func (c *mirrorCommand) run(cmd *cobra.Command, args []string) error {
	c.options.URL = cmp.Or(append(args, os.Getenv("MYNAH_POSTGRES"))...)
	if c.options.URL == "" {
		return usagef("name the database, as postgres://USER:PASSWORD@HOST/DATABASE or in MYNAH_POSTGRES")
	}
	c.app.secrets.LearnURL(c.options.URL)
	if c.options.Poll <= 0 {
		return usagef("--poll must be above zero")
	}

	ctx := cmd.Context()
	if c.options.Follow {
		c.app.logAsService()
	}
	if !c.options.Follow || c.subject.stores.given() {
		return c.subject.with(ctx, c.app, func(subject verify.Subject) error { return c.mirror(ctx, subject.Source()) })
	}

	// A follower leaves the building of entities to the dataset's writer, which may be starting just now and need its lock.
	n, err := c.subject.nest.load(c.app)
	if err != nil && !errors.Is(err, nest.ErrNotFound) {
		return err
	}
	return c.mirror(ctx, snapshot.New(vfs.Default, c.subject.nest.dataDir(), n))
}

func (c *mirrorCommand) mirror(ctx context.Context, source *snapshot.Source) error {
	c.options.Source = source
	c.options.Log = c.app.log
	result, err := mirror.Run(ctx, c.options)
	if err != nil {
		return err
	}

	return c.app.print(result, "wrote %s rows; the schema %s is as of block %d%s\n",
		humanize.Comma(int64(result.Rows)), c.options.Schema, result.Block, syntheticLabel(result.Synthetic))
}
