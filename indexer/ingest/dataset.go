package ingest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/indexer/decode"
	"github.com/mynah-indexer/mynah/indexer/entity"
	"github.com/mynah-indexer/mynah/indexer/hot"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
)

// Dataset is a data folder held by its one writer: segments, hot rows, entities and children.
type Dataset struct {
	Sealed *segment.Store
	// Source reads it, from any goroutine, until it is closed.
	Source *snapshot.Source

	files vfs.FS
	dir   string
	nest  *nest.Nest
	// owner marks the run state as belonging to this dataset.
	owner      string
	hot        *hot.Store
	entities   *entity.Set
	family     decode.Family
	discovered uint64
}

// Open locks the dataset in dir, or starts one.
func Open(ctx context.Context, files vfs.FS, dir string, spec segment.Spec) (*Dataset, error) {
	entities, err := entity.Compile(ctx, spec.Nest)
	if err != nil {
		return nil, err
	}
	store, err := segment.OpenStore(files, dir, spec)
	if err != nil {
		return nil, err
	}
	d := &Dataset{Sealed: store, Source: snapshot.New(files, dir, spec.Nest), files: files, dir: dir, nest: spec.Nest, entities: entities}
	d.owner = fmt.Sprintf("%s/%d/%d", store.Nest, store.Decoding, store.FromBlock)
	d.loadChildren()
	_, noHot := files.Stat(files.PathJoin(dir, hot.Folder))
	if first := d.nest.FirstBlock(); len(d.nest.Entities) > 0 && store.FromBlock > first {
		err = fmt.Errorf("%w: entities need every block from the nest's first, %d, and this dataset starts at %d; start it there, or make them views", ErrSettings, first, store.FromBlock)
	} else if noHot == nil || len(d.nest.Entities) > 0 {
		err = d.OpenHot()
	}
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// OpenHot opens the hot store, if that has not been done. Source is safe to share only afterwards.
func (d *Dataset) OpenHot() error {
	if d.hot != nil {
		return nil
	}
	store, err := hot.Open(d.files, d.dir, d.owner, d.Sealed.Next())
	if errors.Is(err, hot.ErrNewer) || errors.Is(err, hot.ErrForeign) {
		return err
	} else if err != nil {
		return fmt.Errorf("%w (it holds no sealed row: if it is damaged, delete %s)", err, d.files.PathJoin(d.dir, hot.Folder))
	}
	d.hot, d.Source.Live = store, store
	return d.entities.Attach(store, d.Sealed.FromBlock, store.Next)
}

// Resume says where the next run would take up the dataset: after its last final block.
func (d *Dataset) Resume() Resume {
	r := Resume{First: d.Sealed.FromBlock, Next: d.Sealed.Next(), Discovered: d.discovered}
	if d.hot != nil {
		r.Next = max(r.Next, d.hot.Unfinal)
	}
	return r
}

// read gives work a snapshot, which is nil if the dataset has no block yet.
func (d *Dataset) read(ctx context.Context, work func(*snapshot.Snapshot) error) error {
	snap, err := d.Source.Take(context.WithoutCancel(ctx))
	if errors.Is(err, segment.ErrNoDataset) {
		return work(nil)
	} else if err != nil {
		return err
	}
	defer snap.Release()
	return work(snap)
}

// BuildEntities brings the entities up to the rows that the dataset has.
func (d *Dataset) BuildEntities(ctx context.Context, log *slog.Logger) error {
	if d.entities.Log = log; !d.entities.Behind() {
		return nil
	}
	return d.read(ctx, func(snap *snapshot.Snapshot) error { return d.entities.CatchUp(ctx, snap) })
}

// rollback adds to a change the taking back of the hot blocks from one on.
func (d *Dataset) rollback(change *hot.Change, from uint64) error {
	err := d.hot.Read(d.nest.Tables, from, d.hot.Next-1, func(batch *rows.Batch) error { return d.entities.Apply(batch, batch.From, batch.To, -1) })
	d.entities.Revive(change, from)
	change.Rollback(from)
	return err
}

// dropUnfinal takes back the blocks that a follower left and that can still change.
func (d *Dataset) dropUnfinal(ctx context.Context, log *slog.Logger) error {
	if err := d.BuildEntities(ctx, log); err != nil || d.hot == nil || d.hot.Unfinal == d.hot.Next {
		return err
	}
	change := d.hot.Begin()
	if err := d.rollback(change, d.hot.Unfinal); err != nil {
		return err
	} else if err := d.entities.Flush(change, d.hot.Unfinal); err != nil {
		return err
	}
	if err := change.Commit(true); err != nil {
		return err
	}
	return d.BuildEntities(ctx, log)
}

// removeHot deletes a hot store that holds nothing of use. The rename makes that one step.
func (d *Dataset) removeHot() error {
	if d.hot == nil || d.hot.Next > d.Sealed.Next() || len(d.nest.Entities) > 0 {
		return nil
	}
	err := d.hot.Close()
	if d.hot, d.Source.Live = nil, nil; err != nil {
		return err
	}
	return hot.Remove(d.files, d.dir)
}

// Summarize returns the rows and the digest of some of the dataset's blocks, hot ones too.
// The digest is empty if a row waits for a document.
func (d *Dataset) Summarize(from, to uint64) (count uint64, digest string, err error) {
	var tree rows.Tree
	incomplete := false
	add := func(batch *rows.Batch) error {
		count, tree = count+uint64(batch.Len()), append(tree, batch.Tree()...)
		incomplete = incomplete || len(d.nest.Unresolved(batch, batch.From, batch.To)) > 0
		return nil
	}
	for _, cut := range d.Sealed.Cuts {
		if cut.From >= from && cut.To <= to {
			count, tree, incomplete = count+cut.Rows, append(tree, cut.Tree...), incomplete || cut.Incomplete
		} else if cut.To >= from && cut.From <= to {
			whole, err := d.Sealed.ReadCut(cut)
			if err != nil {
				return 0, "", err
			}
			_ = add(whole.Slice(max(from, cut.From), min(to, cut.To)))
		}
	}
	if next := d.Sealed.Next(); to >= next {
		err = d.hot.Read(d.nest.Tables, max(from, next), to, add)
	}
	if incomplete {
		return count, "", err
	}
	return count, tree.Digest(from, to), err
}

// Close gives the dataset up.
func (d *Dataset) Close() (err error) {
	if d.hot != nil {
		err = d.hot.Close()
	}
	return errors.Join(err, d.Sealed.Close())
}
