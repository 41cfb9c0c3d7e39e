package indexer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/indexer/internal/dataset"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rpc"
	"github.com/mynah-indexer/mynah/indexer/segment"
)

// ErrWouldDrop means that a dataset cannot take a changed nest without losing stored rows.
var ErrWouldDrop = errors.New("the nest has changed, and stored rows would be dropped")

// Plan is what it takes to bring a dataset to a nest that has changed.
type Plan = dataset.Plan

// Growth says how Grow may work. Only its Settings are required, and their To and Resume are ignored.
type Growth struct {
	Settings

	// Drop allows stored rows to be dropped: those of tables that the nest no longer has, or defines otherwise.
	Drop bool
	// Planned is told what will be done, before anything is. If it fails, nothing is.
	Planned  func(Plan) error
	Progress func(FetchProgress)
}

// PlanGrowth returns what Grow would do, or nil if the folder has no dataset of another nest. It changes nothing.
func PlanGrowth(files vfs.FS, dir string, n *nest.Nest) *Plan {
	stamp := segment.ReadStamp(files, dir)
	if stamp.Identity == "" || stamp.Identity == n.Identity() {
		return nil
	}
	return new(dataset.PlanFor(files, dir, stamp.Identity, n))
}

// Grow brings a dataset to a nest that has changed, and must then come before Open. It fetches only
// the tables that are new, and leaves the bytes that a fresh backfill of the same final blocks would.
//
// The new dataset is built in a folder inside the old one, and replaces it in one commit.
// If Grow is stopped, the old one stands, and the next call goes on where this one left off.
func Grow(ctx context.Context, world World, o Options, growth Growth) (stats rpc.Stats, err error) {
	successorDir := world.FS.PathJoin(o.Dir, dataset.SuccessorFolder)
	_, statErr := world.FS.Stat(successorDir)
	if statErr != nil && PlanGrowth(world.FS, o.Dir, o.Nest) == nil {
		return stats, nil
	}

	old, err := dataset.OpenOutgrown(ctx, world.FS, o.Dir, o.Nest)
	if err != nil {
		return stats, err
	}
	defer func() { err = errors.Join(err, old.Close()) }()

	g := grower{world: world, options: o, growth: growth, old: old, dir: successorDir}
	if old.Sealed.Nest == o.Nest.Identity() {
		err = old.FinishBecoming(ctx)
	} else {
		err = g.run(ctx)
	}
	if err != nil {
		return g.stats, err
	}
	return g.stats, g.removeSuccessor()
}

// grower is the state of one call of Grow.
type grower struct {
	world   World
	options Options
	growth  Growth
	old     *dataset.Outgrown
	// dir is the successor's folder.
	dir   string
	stats rpc.Stats
}

func (g *grower) run(ctx context.Context) (err error) {
	if err := g.check(); err != nil {
		return err
	}
	if g.growth.Planned != nil {
		if err := g.growth.Planned(g.old.Plan); err != nil {
			return err
		}
	}

	successor, err := g.openSuccessor(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, successor.Close()) }()

	if err := g.old.PassChildren(successor.stored); err != nil {
		return err
	}
	// A contract that was added may start before the old dataset does.
	if err := g.fill(ctx, successor, min(g.old.Sealed.FromBlock, g.old.Unfinal), Job{}); err != nil {
		return err
	}
	if err := g.fill(ctx, successor, g.old.Unfinal, Job{kept: g.old}); err != nil {
		return err
	}
	return g.old.Become(successor.stored)
}

func (g *grower) check() error {
	n, sealed, plan := g.options.Nest, g.old.Sealed, g.old.Plan
	if err := sealed.CheckOrigin(g.options.Origin); err != nil {
		return err
	}
	if err := g.growth.Check(); err != nil {
		return err
	}

	switch {
	case sealed.Decoding > nest.DecodingVersion:
		return sealed.CheckNest(n)
	case len(sealed.Cuts) > 0 && sealed.ChainID != n.ChainID:
		return fmt.Errorf("%w: %s is of chain %d, and the nest of chain %d; use another data folder", segment.ErrMismatch, g.options.Dir, sealed.ChainID, n.ChainID)
	case g.options.From != nil && *g.options.From > g.old.From():
		return fmt.Errorf("%w: %s starts at block %d, not %d; name no first block to continue it, or use another data folder",
			segment.ErrMismatch, g.options.Dir, g.old.From(), *g.options.From)
	case g.growth.Drop:
		return nil
	case plan.Blind:
		return fmt.Errorf("%w: all of %s, which does not remember how its tables were made. To keep them, restore the nest, backfill once, and then change it again (%w)",
			ErrWouldDrop, g.options.Dir, segment.ErrMismatch)
	case len(plan.Drop) == 0 && plan.From != nil && *plan.From > sealed.FromBlock:
		return fmt.Errorf("%w: those below block %d, in %s (%w)", ErrWouldDrop, *plan.From, g.options.Dir, segment.ErrMismatch)
	case len(plan.Drop) > 0:
		return fmt.Errorf("%w: those of %s, in %s (%w)", ErrWouldDrop, strings.Join(plan.Drop, ", "), g.options.Dir, segment.ErrMismatch)
	}
	return nil
}

// openSuccessor continues the successor that an earlier call left, if that is of this nest and no longer than the old dataset.
func (g *grower) openSuccessor(ctx context.Context) (*Dataset, error) {
	o := Options{
		Dir:    g.dir,
		Nest:   g.options.Nest.WithoutEntities(),
		From:   cmp.Or(g.options.From, new(g.old.From())),
		Origin: cmp.Or(g.old.Sealed.Origin, g.options.Origin),
	}
	successor, err := Open(ctx, g.world, o)
	if err == nil && successor.Unfinal() <= max(g.old.Unfinal, *o.From) {
		return successor, nil
	}

	if err == nil {
		err = successor.Close()
	} else if errors.Is(err, segment.ErrMismatch) || errors.Is(err, segment.ErrDamaged) {
		err = nil
	}
	if err := cmp.Or(err, g.removeSuccessor()); err != nil {
		return nil, err
	}
	return Open(ctx, g.world, o)
}

func (g *grower) removeSuccessor() error { return g.world.FS.RemoveAll(g.dir) }

// fill backfills the successor up to, but not including, a block.
func (g *grower) fill(ctx context.Context, successor *Dataset, next uint64, job Job) (err error) {
	if successor.Unfinal() >= next {
		return nil
	}

	job.Settings = g.growth.Settings
	job.To = new(next - 1)
	job.Progress = g.growth.Progress
	job.Resume, err = successor.Resume(ctx)
	if err != nil {
		return err
	}

	// Kept rows and new ones must be of one chain. Documents that rows wait for are left to the next run.
	job.Resume.Waiting = nil
	job.Resume.Anchor, err = g.old.Anchor()
	if err != nil {
		return err
	}

	result, err := successor.Backfill(ctx, job)
	g.stats.Add(result.RPC)
	if errors.Is(err, ErrUnresolved) {
		return nil
	}
	return err
}
