package cli

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/spf13/cobra"

	"github.com/mynah-indexer/mynah/harness/internal/store"
	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/verify"
	"github.com/mynah-indexer/mynah/verify/replay"
)

// subjectFlags name a dataset for a command that only reads it: a folder, the
// copies of a store, or a tape to replay. A command declares those that it takes.
type subjectFlags struct {
	nest   nestFlags
	tape   tapeFlags
	stores storeFlag
	sql    limitFlags
	// takesKeptTables makes do with the tables that a change of the nest has left alone.
	takesKeptTables bool
}

func defaultSubjectFlags() subjectFlags {
	return subjectFlags{sql: defaultLimitFlags()}
}

// add declares all of the group's flags but --store.
func (f *subjectFlags) add(cmd *cobra.Command) {
	f.nest.add(cmd)
	f.nest.addData(cmd)
	f.tape.add(cmd)
	f.sql.add(cmd)
}

// with gives work the dataset, whose nest may be nil. If a tape is named and
// --data is not, the dataset is replayed from the tape into a temporary folder.
func (f subjectFlags) with(ctx context.Context, a *app, work func(verify.Subject) error) error {
	subject := verify.Subject{Data: f.nest.dataDir(), Limits: f.sql.limits}

	var run replay.Options
	var err error
	if f.tape.path == "" {
		subject.Nest, err = f.nest.load(a)
		if err != nil && !errors.Is(err, nest.ErrNotFound) {
			return err
		}
	} else {
		run, err = f.tape.open(a, f.nest, defaultIndexFlags())
		if err != nil {
			return err
		}
		defer run.Tape.Close()
		subject.Nest = run.Nest
		subject.Tape = run.Tape
	}

	switch {
	case f.stores.given():
		return f.stores.withMirror(a, func(dir string, mirror *store.Mirror) error {
			subject.Data = dir
			subject.Mirror = mirror
			return work(subject)
		})

	case subject.Tape != nil && f.nest.data == "":
		scratch, err := newScratch()
		if err != nil {
			return err
		}
		defer os.RemoveAll(scratch)

		run.Data = scratch
		if _, err := replay.Backfill(ctx, run); err != nil {
			return err
		}
		subject.Data = scratch
		return work(subject)

	default:
		if f.takesKeptTables {
			subject = a.narrowToKept(subject)
		}
		if err := updateEntities(ctx, subject, a.log); err != nil {
			return err
		}
		return work(subject)
	}
}

// report prints the report of a check that needs both the dataset and its nest.
func (f subjectFlags) report(ctx context.Context, a *app, out reportFlag, check func(context.Context, verify.Subject) (*reports.Report, error)) error {
	return f.with(ctx, a, func(subject verify.Subject) error {
		if subject.Nest == nil {
			// Loading it again gives the error that says where it was looked for.
			_, err := f.nest.load(a)
			return err
		}

		r, err := check(ctx, subject)
		if err != nil {
			return err
		}
		return a.report(r, out)
	})
}

// updateEntities builds the entities that are behind the dataset, as one is that
// was just added to the nest. If the dataset cannot be written it leaves them as
// they are, and a statement that reads one says so.
func updateEntities(ctx context.Context, subject verify.Subject, log *slog.Logger) error {
	behind, err := entitiesBehind(ctx, subject)
	if err != nil || !behind {
		return err
	}

	dataset, err := openExisting(ctx, subject.Data, subject.Nest, log)
	unwritable := is(segment.ErrLocked, fs.ErrPermission, syscall.EROFS)
	if unwritable(err) {
		return nil
	}
	if err != nil {
		return err
	}

	err = dataset.BuildEntities(ctx)
	return errors.Join(err, dataset.Close())
}

func entitiesBehind(ctx context.Context, subject verify.Subject) (bool, error) {
	if subject.Nest == nil || len(subject.Nest.Entities) == 0 {
		return false, nil
	}

	snap, err := subject.Source().Take(ctx)
	if err != nil {
		return false, err
	}
	defer snap.Release()

	entities, err := snap.Entities()
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(entities, func(e snapshot.Entity) bool { return e.Fault == "" && e.Next != snap.Next }), nil
}

// openExisting takes over a dataset, however it was built, to work on it without fetching.
func openExisting(ctx context.Context, dir string, n *nest.Nest, log *slog.Logger) (*indexer.Dataset, error) {
	snap, err := snapshot.New(vfs.Default, dir, n).Take(ctx)
	if err != nil {
		return nil, err
	}
	snap.Release()

	return indexer.Open(ctx, indexer.NewWorld(nil, log), indexer.Options{Dir: dir, Nest: n, From: &snap.From})
}
