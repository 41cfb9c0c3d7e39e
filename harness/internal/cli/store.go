package cli

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/mynah-indexer/mynah/harness/internal/fleet"
	"github.com/mynah-indexer/mynah/harness/internal/live"
	"github.com/mynah-indexer/mynah/harness/internal/store"
	"github.com/mynah-indexer/mynah/indexer/ingest"
)

func (o *options) storeFlag(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&o.stores, "store", nil, "the store, as s3://bucket/prefix; its server is $AWS_ENDPOINT_URL, or the `URL`'s ?endpoint=. Commands that only read take several, as copies")
}

func (o *options) copiesFlag(cmd *cobra.Command) {
	o.storeFlag(cmd)
	cmd.MarkFlagsMutuallyExclusive("data", "store")
}

func (o *options) oneStore() (*store.Store, error) {
	if len(o.stores) != 1 {
		return nil, usagef("name one store, with --store s3://bucket/prefix")
	}
	return store.Open(o.stores[0])
}

func (o *options) withMirror(work func(dir string, mirror *store.Mirror) error) error {
	return withScratch(func(dir string) error {
		mirror, err := store.NewMirror(o.stores, dir, o.log)
		if err != nil {
			return err
		}
		return work(dir, mirror)
	})
}

// joinTapes makes one new tape of those of a store's spans.
func (o *options) joinTapes(ctx context.Context, location, path string) (result ingest.Result, proven bool, err error) {
	source, err := fleet.OpenSource(ctx, location)
	if err != nil {
		return result, false, err
	}
	err = withScratch(func(dir string) error {
		facts, err := source.Facts(ctx, dir)
		if err != nil {
			return err
		}
		defer facts.Close()
		run := live.Options{Nest: source.Nest, Data: filepath.Join(dir, "data"), From: &source.From, Settings: ingest.DefaultSettings(), Log: o.log}
		run.Settings.To, run.Settings.Prove = &source.To, source.Proven
		result, err = live.Rerecord(ctx, run, facts, source.Claims, path)
		return err
	})
	return result, source.Proven, err
}

func (a *app) storeGCCommand() *cobra.Command {
	o := a.options()
	var dryRun bool
	var grace time.Duration
	cmd := &cobra.Command{
		Use:     "gc [--store] URL",
		Short:   "Remove what no manifest names",
		Long:    "Remove replaced files, and what failed jobs have left. While a job is at work, nothing is removed.",
		Example: "  mynah store gc --store s3://bucket/usdc --dry-run",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			o.stores = append(o.stores, args...)
			s, err := o.oneStore()
			if err != nil {
				return err
			} else if grace < 0 {
				return usagef("--grace must not be below zero")
			}
			garbage, err := s.Collect(cmd.Context(), grace, dryRun)
			if err != nil {
				return err
			} else if garbage.Busy {
				fmt.Fprintln(a.console, "note: a job is at work, or was within the grace period, so everything is kept")
			}
			verb := "removed"
			if dryRun {
				verb = "would remove"
			}
			return a.print(garbage, "%s%s %d objects, %s; %d more are within the grace period\n", strings.Join(append(garbage.Objects, ""), "\n"),
				verb, len(garbage.Objects), humanize.Bytes(uint64(garbage.Bytes)), garbage.Young)
		},
	}
	o.storeFlag(cmd)
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only list what would be removed")
	cmd.Flags().DurationVar(&grace, "grace", 24*time.Hour, "spare objects that are younger than this")
	return cmd
}
