// Package dataset is what is stored, and the order in which it is committed. It fetches nothing.
//
// A dataset has four parts:
//
//   - Segments (package segment) hold final rows in Parquet files, from the first block on.
//   - The hot store (package hot) holds the blocks after those: first final ones that wait to
//     be sealed, and then ones that a reorg can still take back.
//   - Entities (package entity) are kept in the hot store, and reflect every row below some block.
//   - The children of factories (children.go) are a cache that spares a search.
//
// A crash at any point must leave these in agreement, and a tape that explains them. So writes
// keep this order (writer.go):
//
//  1. The journal is synced. Every answer is then durable before a row made from it.
//  2. Rows are committed: to the hot store in one batch with the entities' changes, or to
//     segments by replacing the manifest.
//  3. If rows go straight to segments, entities are stored only after the cut that they have reached
//     is committed. They may be behind the rows, and then catch up, but are never ahead.
//  4. Rows leave the hot store only after their segments are committed.
//
// Taking rows back (rewind.go, and PutUnfinal for a reorg) goes the other way: entities first or
// in the same batch, then the newest rows, then older ones.
package dataset

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/indexer/entity"
	"github.com/mynah-indexer/mynah/indexer/hot"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
)

// ErrRange means that a dataset cannot have the blocks that were asked for.
var ErrRange = errors.New("cannot do that with this dataset")

// Dataset is a data folder that is held by its one writer.
type Dataset struct {
	Nest   *nest.Nest
	Sealed *segment.Store
	// Source reads the dataset, from any goroutine, until it is closed.
	Source   *snapshot.Source
	Children *Children

	files vfs.FS
	dir   string
	// owner marks the hot store and the children as belonging to this dataset.
	owner string
	// hot is nil until something needs it.
	hot      *hot.Store
	entities *entity.Set
	// shared says that other goroutines may be reading through Source.
	shared bool
}

// Open locks the dataset in dir, or starts one.
func Open(ctx context.Context, files vfs.FS, dir string, spec segment.Spec, log *slog.Logger) (*Dataset, error) {
	entities, err := entity.Compile(ctx, spec.Nest)
	if err != nil {
		return nil, err
	}
	entities.Log = log

	sealed, err := segment.OpenStore(files, dir, spec)
	if err != nil {
		return nil, err
	}

	d := &Dataset{
		Nest:     spec.Nest,
		Sealed:   sealed,
		Source:   snapshot.New(files, dir, spec.Nest),
		files:    files,
		dir:      dir,
		owner:    ownerOf(sealed),
		entities: entities,
	}
	d.Children = loadChildren(files, dir, d.Nest, d.owner+sealed.Origin)

	if err := d.openHotIfNeeded(); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func ownerOf(sealed *segment.Store) string {
	return fmt.Sprintf("%s/%d/%d", sealed.Nest, sealed.Decoding, sealed.FromBlock)
}

func (d *Dataset) hasEntities() bool { return len(d.Nest.Entities) > 0 }

func (d *Dataset) openHotIfNeeded() error {
	if first := d.Nest.FirstBlock(); d.hasEntities() && d.Sealed.FromBlock > first {
		return fmt.Errorf("%w: entities need every block from the nest's first, %d, and this dataset starts at %d; start it there, or make them views",
			ErrRange, first, d.Sealed.FromBlock)
	}

	_, err := d.files.Stat(d.files.PathJoin(d.dir, hot.Folder))
	if err != nil && !d.hasEntities() {
		return nil
	}
	return d.openHot()
}

// Share makes Source safe to use beside a writer: it opens the hot store, and keeps it until Close.
func (d *Dataset) Share() error {
	d.shared = true
	return d.openHot()
}

// openHot opens the hot store, if that has not been done.
func (d *Dataset) openHot() error {
	if d.hot != nil {
		return nil
	}

	store, err := hot.Open(d.files, d.dir, d.owner, d.Sealed.Next())
	if errors.Is(err, hot.ErrNewer) || errors.Is(err, hot.ErrForeign) {
		return err
	}
	if err != nil {
		return fmt.Errorf("%w (it holds no sealed row: if it is damaged, delete %s)", err, d.files.PathJoin(d.dir, hot.Folder))
	}

	d.hot = store
	d.Source.Live = store
	return d.entities.Attach(store, d.Sealed.FromBlock, store.Next)
}

// RemoveHot deletes the hot store if it holds nothing of use.
func (d *Dataset) RemoveHot() error {
	if d.hot == nil || d.hot.Next > d.Sealed.Next() || d.hasEntities() || d.shared {
		return nil
	}

	err := d.hot.Close()
	d.hot = nil
	d.Source.Live = nil
	if err != nil {
		return err
	}
	return hot.Remove(d.files, d.dir)
}

// Unfinal is the first block after the final ones.
func (d *Dataset) Unfinal() uint64 {
	if d.hot == nil {
		return d.Sealed.Next()
	}
	return max(d.Sealed.Next(), d.hot.Unfinal)
}

// HotUnfinal is Unfinal for a dataset with a hot store. It is safe to call while cuts are being committed.
func (d *Dataset) HotUnfinal() uint64 { return d.hot.Unfinal }

// read gives work a snapshot, which is nil if the dataset has no block yet.
func (d *Dataset) read(ctx context.Context, work func(*snapshot.Snapshot) error) error {
	snap, err := d.Source.Take(context.WithoutCancel(ctx))
	if errors.Is(err, segment.ErrNoDataset) {
		return work(nil)
	}
	if err != nil {
		return err
	}

	defer snap.Release()
	return work(snap)
}

// BuildEntities brings the entities up to the rows that the dataset has.
func (d *Dataset) BuildEntities(ctx context.Context) error {
	if !d.entities.Behind() {
		return nil
	}
	return d.read(ctx, func(snap *snapshot.Snapshot) error { return d.entities.CatchUp(ctx, snap) })
}

// Close gives the dataset up.
func (d *Dataset) Close() error {
	var hotErr error
	if d.hot != nil {
		hotErr = d.hot.Close()
	}
	return errors.Join(hotErr, d.Sealed.Close())
}
