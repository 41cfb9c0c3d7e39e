package dataset

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/hot"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/rpc"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
)

// SuccessorFolder is where, inside a dataset, the one for its changed nest is built.
const SuccessorFolder = "growing.mynah-tmp"

// Outgrown is a locked dataset whose nest has changed. It stays as it is, and
// readable, while its successor is built from its rows and from new ones.
type Outgrown struct {
	Sealed *segment.Store
	Plan   Plan
	// Unfinal is the first block after its final ones.
	Unfinal uint64

	files vfs.FS
	dir   string
	// nest is the new one.
	nest    *nest.Nest
	recipes nest.Recipes
	// snap is nil if nothing is sealed. No table is then kept, since only a manifest says how to read the rows.
	snap *snapshot.Snapshot
}

// OpenOutgrown locks the dataset in dir, and plans its way to a nest.
func OpenOutgrown(ctx context.Context, files vfs.FS, dir string, n *nest.Nest) (*Outgrown, error) {
	sealed, err := segment.OpenAsItIs(files, dir)
	if err != nil {
		return nil, err
	}

	o := &Outgrown{
		Sealed:  sealed,
		Plan:    PlanFor(files, dir, sealed.Nest, n),
		Unfinal: sealed.FromBlock,
		files:   files,
		dir:     dir,
		nest:    n,
		recipes: readRecipes(files, dir)[sealed.Nest],
	}
	if err := o.findRows(ctx); err != nil {
		return nil, errors.Join(err, o.Close())
	}
	if o.From() != sealed.FromBlock && o.Unfinal > sealed.FromBlock {
		o.Plan.From = new(o.From())
	}
	return o, nil
}

// findRows finds where the final rows end, and takes the snapshot that Read uses. If nothing is
// sealed, it changes the plan so that every table is fetched.
func (o *Outgrown) findRows(ctx context.Context) (err error) {
	if len(o.Sealed.Cuts) > 0 {
		o.snap, err = snapshot.New(o.files, o.dir, nil).Take(ctx)
		if err == nil {
			o.Unfinal = o.snap.Unfinal
		}
		return err
	}

	o.Plan.Fetch = slices.Sorted(slices.Values(append(o.Plan.Fetch, o.Plan.Keep...)))
	o.Plan.Keep = nil

	view, err := hot.Peek(ctx, o.files, o.dir)
	if err != nil {
		return err
	}
	if view == nil || view.From == view.Next {
		// There is no row to lose.
		o.Plan = Plan{}
	}
	if view == nil {
		return nil
	}
	o.Unfinal = view.Unfinal
	return view.Release()
}

// From is the successor's first block. If the dataset started at the old nest's first block, that is
// the new nest's first block, which may be earlier or later. Otherwise it is the dataset's own.
func (o *Outgrown) From() uint64 {
	if !o.Plan.Blind && o.Sealed.FromBlock == o.recipes.FirstBlock {
		return o.nest.FirstBlock()
	}
	return o.Sealed.FromBlock
}

// Anchor returns the last final block that has rows, or nil.
func (o *Outgrown) Anchor() (*evm.Link, error) {
	return lastWithRows(o.snap, o.Unfinal-1)
}

// Has reports whether a table's stored rows suit the new nest.
func (o *Outgrown) Has(table *rows.Schema) bool {
	_, found := slices.BinarySearch(o.Plan.Keep, table.Name)
	return found
}

// Read returns the kept tables' rows, and those of logs_raw, in a batch of the new nest's tables.
func (o *Outgrown) Read(from, to uint64, budget int) (*rows.Batch, error) {
	batch := rows.NewBatch(o.nest.Tables)
	if len(o.Plan.Keep) == 0 {
		return batch, nil
	}

	// wanted has, by name, the tables to fill.
	wanted := map[string]*rows.Table{}
	for _, table := range batch.Tables {
		stored := o.snap.TableIndex(table.Name)
		isRaw := table.Schema == o.nest.LogsRaw && stored >= 0 && slices.Equal(table.Fields, o.snap.Schemas[stored].Fields)
		if isRaw || o.Has(table.Schema) {
			wanted[table.Name] = table
		}
	}

	isWanted := func(table *rows.Schema) bool { return wanted[table.Name] != nil }
	return batch, o.snap.Read(from, to, isWanted, func(stored *rows.Batch) error {
		for _, table := range stored.Tables {
			if isWanted(table.Schema) {
				wanted[table.Name].AddFrom(table, 0, table.Len())
			}
		}
		if from < to && batch.Size() > budget {
			return rpc.ErrOverBudget
		}
		return nil
	})
}

// PassChildren spares the successor the search for children, if the factories have not changed.
func (o *Outgrown) PassChildren(successor *Dataset) error {
	old := loadChildren(o.files, o.dir, o.nest, ownerOf(o.Sealed)+o.Sealed.Origin)
	if !old.Any() || old.Searched <= successor.Children.Searched || o.recipes.Children != o.nest.Recipes().Children {
		return nil
	}
	return successor.Children.copyFrom(old)
}

// Become replaces the dataset with its successor. A crash leaves the one or the other, whole.
func (o *Outgrown) Become(successor *Dataset) error {
	o.releaseRows()
	if err := saveRecipes(o.files, o.dir, o.nest, o.Sealed.Nest); err != nil {
		return err
	}

	o.Sealed.Origin = cmp.Or(o.Sealed.Origin, successor.Sealed.Origin)
	if err := o.Sealed.Become(&successor.Sealed.Dataset); err != nil {
		return err
	}

	// The successor had the final rows of the hot store. The others are fetched again, and the entities rebuilt.
	if err := o.Sealed.RemoveHot(); err != nil {
		return err
	}

	if !successor.Children.Any() {
		return nil
	}
	return loadChildren(o.files, o.dir, o.nest, ownerOf(o.Sealed)+o.Sealed.Origin).copyFrom(successor.Children)
}

// FinishBecoming removes the old nest's hot store, which a crash just after the commit leaves.
func (o *Outgrown) FinishBecoming(ctx context.Context) error {
	o.releaseRows()
	view, err := hot.Peek(ctx, o.files, o.dir)
	if view == nil {
		return err
	}

	isStale := !view.BelongsTo(o.Sealed.Nest)
	if err := view.Release(); err != nil || !isStale {
		return err
	}
	return o.Sealed.RemoveHot()
}

func (o *Outgrown) releaseRows() {
	if o.snap != nil {
		o.snap.Release()
		o.snap = nil
	}
}

// Close gives the dataset up.
func (o *Outgrown) Close() error {
	o.releaseRows()
	return o.Sealed.Close()
}
