package cli

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/mynah-indexer/mynah/harness/internal/store"
)

// storeFlag is --store. Several URLs are copies of one dataset, and a command that writes takes only one.
type storeFlag struct {
	urls []string
}

func (f *storeFlag) add(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.urls, "store", nil, "the store's `URL`, as s3://bucket/prefix; ?endpoint= or $AWS_ENDPOINT_URL names its server; a command that only reads takes several copies")
}

// addInsteadOfData declares the flag as an alternative to --data, which must be declared first.
func (f *storeFlag) addInsteadOfData(cmd *cobra.Command) {
	f.add(cmd)
	cmd.MarkFlagsMutuallyExclusive("data", "store")
}

func (f storeFlag) given() bool { return len(f.urls) > 0 }

func (f storeFlag) openOne() (*store.Store, error) {
	if len(f.urls) != 1 {
		return nil, usagef("name one store, with --store s3://bucket/prefix")
	}
	return store.Open(f.urls[0])
}

// withMirror gives work a temporary folder, and a mirror that fills it from the copies.
func (f storeFlag) withMirror(a *app, work func(dir string, mirror *store.Mirror) error) error {
	scratch, err := newScratch()
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)

	mirror, err := store.NewMirror(f.urls, scratch, a.log)
	if err != nil {
		return err
	}
	return work(scratch, mirror)
}

type storeGCCommand struct {
	app    *app
	stores storeFlag
	dryRun bool
	grace  time.Duration
}

func newStoreGCCommand(a *app) *cobra.Command {
	c := &storeGCCommand{app: a}
	cmd := &cobra.Command{
		Use:     "gc [--store] URL",
		Short:   "Remove the objects that a store's dataset no longer uses",
		Long:    `These are files that were replaced, and those that failed jobs left behind. While a job is at work, nothing is removed.`,
		Example: "  mynah store gc --store s3://bucket/usdc --dry-run",
		Args:    cobra.MaximumNArgs(1),
		RunE:    c.run,
	}

	c.stores.add(cmd)
	cmd.Flags().BoolVar(&c.dryRun, "dry-run", false, "only list what would be removed")
	cmd.Flags().DurationVar(&c.grace, "grace", 24*time.Hour, "keep objects that are younger than this")
	return cmd
}

func (c *storeGCCommand) run(cmd *cobra.Command, args []string) error {
	c.stores.urls = append(c.stores.urls, args...)
	s, err := c.stores.openOne()
	if err != nil {
		return err
	}
	if c.grace < 0 {
		return usagef("--grace must not be below zero")
	}

	garbage, err := s.Collect(cmd.Context(), c.grace, c.dryRun)
	if err != nil {
		return err
	}
	if garbage.Busy {
		c.app.note("a job is at work, or was within the grace period, so everything is kept")
	}

	var list strings.Builder
	for _, object := range garbage.Objects {
		fmt.Fprintln(&list, object)
	}
	verb := "removed"
	if c.dryRun {
		verb = "would remove"
	}
	return c.app.print(garbage, "%s%s %d objects, %s; %d more are within the grace period\n",
		list.String(), verb, len(garbage.Objects), humanize.Bytes(uint64(garbage.Bytes)), garbage.Young)
}
