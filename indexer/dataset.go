package indexer

import (
	"context"
	"fmt"

	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/internal/dataset"
	"github.com/mynah-indexer/mynah/indexer/internal/follow"
	"github.com/mynah-indexer/mynah/indexer/loop"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
)

// maxWaiting bounds the unresolved documents that a run starts with. Later runs seek the rest.
const maxWaiting = 20_000

// Options says which dataset to open.
type Options struct {
	Dir  string
	Nest *nest.Nest

	// From is the first block. If it is nil, a dataset keeps its own, and a new one starts at DefaultFrom.
	From *uint64
	// DefaultFrom, if it is nil, is the nest's first block.
	DefaultFrom *uint64
	// Origin, if set, says where the rows come from, such as "live". A dataset takes rows of only one origin.
	Origin string
}

// Dataset is a data folder that is held by its one writer. One of its methods may run at a time,
// but what Reader and Source return is safe to use beside them.
type Dataset struct {
	world  World
	stored *dataset.Dataset
}

// Open locks the dataset in a folder, or starts one.
func Open(ctx context.Context, world World, o Options) (*Dataset, error) {
	spec := segment.Spec{Nest: o.Nest, Origin: o.Origin, From: o.From, DefaultFrom: o.Nest.FirstBlock()}
	if o.DefaultFrom != nil {
		spec.DefaultFrom = *o.DefaultFrom
	}

	stored, err := dataset.Open(ctx, world.FS, o.Dir, spec, world.Log)
	if err != nil {
		return nil, err
	}
	return &Dataset{world: world, stored: stored}, nil
}

// Close gives the dataset up.
func (d *Dataset) Close() error { return d.stored.Close() }

// In returns the same dataset, with its runs in another world. That must have the same file system.
func (d *Dataset) In(world World) *Dataset {
	return &Dataset{world: world, stored: d.stored}
}

// Reader returns a reader of the dataset. Close it before the dataset.
func (d *Dataset) Reader() (*Reader, error) {
	source, err := d.Source()
	if err != nil {
		return nil, err
	}
	return NewReader(source), nil
}

// Source returns what gives snapshots of the dataset, until it is closed.
func (d *Dataset) Source() (*snapshot.Source, error) {
	return d.stored.Source, d.stored.Share()
}

// Sealed returns the dataset's segments as they are now.
func (d *Dataset) Sealed() *segment.Dataset { return d.stored.Sealed.Snapshot() }

// Unfinal is the first block after the dataset's final ones.
func (d *Dataset) Unfinal() uint64 { return d.stored.Unfinal() }

// Resume returns where the next run would take up the dataset.
func (d *Dataset) Resume(ctx context.Context) (Resume, error) {
	r := Resume{First: d.stored.Sealed.FromBlock, Next: d.stored.Unfinal(), Discovered: d.stored.Children.Searched}

	var err error
	r.Anchor, err = d.stored.Anchor(ctx)
	if err != nil {
		return r, err
	}
	r.Waiting, err = d.stored.Waiting(ctx, maxWaiting)
	return r, err
}

// prepare completes and checks a run's settings, and puts the dataset's children where they say.
func (d *Dataset) prepare(ctx context.Context, s *Settings) error {
	if s.Resume.IsZero() {
		resume, err := d.Resume(ctx)
		if err != nil {
			return err
		}
		s.Resume = resume
	}
	if err := s.Check(); err != nil {
		return err
	}

	if s.Resume.Next != d.Unfinal() || s.Resume.Discovered > d.stored.Children.Searched {
		return fmt.Errorf("%w: it took up the dataset at block %d, which is now at block %d", loop.ErrDiverged, s.Resume.Next, d.Unfinal())
	}
	d.stored.Children.Forget(s.Resume.Discovered)
	return nil
}

// Follow indexes up to the head and stays there, until ctx ends or it cannot go on.
func (d *Dataset) Follow(ctx context.Context, watch Watch) error {
	if err := d.prepare(ctx, &watch.Settings); err != nil {
		return err
	}
	return follow.Run(ctx, d.world, d.stored, watch)
}

// Rewind drops every block above block to.
func (d *Dataset) Rewind(ctx context.Context, to uint64) error {
	return d.stored.Rewind(ctx, to+1)
}

// BuildEntities brings the entities up to the rows that the dataset has. A run does that by itself.
func (d *Dataset) BuildEntities(ctx context.Context) error {
	return d.stored.BuildEntities(ctx)
}

// ForgetChildren has later runs search again for the children that were announced from a block on.
func (d *Dataset) ForgetChildren(from uint64) error {
	return d.stored.Children.Truncate(from)
}

// Summarize returns the number of rows and the digest of the blocks from to to.
// The digest is empty if a row waits for a document.
func (d *Dataset) Summarize(from, to uint64) (rows uint64, digest string, err error) {
	return d.stored.Summarize(from, to)
}

// LastWithRows returns the last final block that has rows, or nil.
func (d *Dataset) LastWithRows(ctx context.Context) (*evm.Link, error) {
	if d.Unfinal() == d.stored.Sealed.FromBlock {
		return nil, nil
	}
	return d.stored.LastWithRows(ctx, d.Unfinal()-1)
}
