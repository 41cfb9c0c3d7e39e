package cli

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"syscall"

	"github.com/mynah-indexer/mynah/harness/internal/store"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
	"github.com/mynah-indexer/mynah/verify"
	"github.com/mynah-indexer/mynah/verify/replay"
)

// withSubject gives work a dataset to examine: the one on disk or, if a tape
// is named and --data is not, one replayed from that. The nest may be nil.
func (o *options) withSubject(ctx context.Context, work func(verify.Subject) error) (err error) {
	s := verify.Subject{Data: o.dataDir(), Limits: o.limits}
	var r replay.Options
	if o.replay == "" {
		if s.Nest, err = o.loadNest(); err != nil && !errors.Is(err, nest.ErrNotFound) {
			return err
		}
	} else if r, err = o.openReplay(nil); err != nil {
		return err
	} else {
		defer r.Tape.Close()
		s.Nest, s.Tape = r.Nest, r.Tape
	}
	if len(o.stores) > 0 {
		return o.withMirror(func(dir string, mirror *store.Mirror) error {
			s.Data, s.Mirror = dir, mirror
			return work(s)
		})
	}
	if s.Tape != nil && o.data == "" {
		return withScratch(func(dir string) error {
			r.Data, s.Data = dir, dir
			if _, err := replay.Backfill(ctx, r); err != nil {
				return err
			}
			return work(s)
		})
	}
	if s.Nest == nil || len(s.Nest.Entities) == 0 {
		return work(s)
	}
	snap, err := s.Source().Take(ctx)
	if err != nil {
		return err
	}
	entities, err := snap.Entities()
	if snap.Release(); err == nil && slices.ContainsFunc(entities, func(e snapshot.Entity) bool { return e.Fault == "" && e.Next != snap.Next }) {
		err = o.buildEntities(ctx, s)
	}
	if err != nil {
		return err
	}
	return work(s)
}

// buildEntities leaves them as they are where the dataset cannot be written. Reading one then says so.
func (o *options) buildEntities(ctx context.Context, s verify.Subject) error {
	dataset, err := openExisting(ctx, s.Data, s.Nest)
	if errors.Is(err, segment.ErrLocked) || errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) {
		return nil
	} else if err != nil {
		return err
	}
	return errors.Join(dataset.BuildEntities(ctx, o.log), dataset.Close())
}

// withNest is withSubject for work that needs the nest.
func (o *options) withNest(ctx context.Context, work func(verify.Subject) error) error {
	return o.withSubject(ctx, func(s verify.Subject) error {
		if s.Nest == nil {
			_, err := o.loadNest()
			return err
		}
		return work(s)
	})
}
