// Package snapshot reads a dataset while it changes: its sealed rows, its hot
// rows and its entities, all as of one block, and each row exactly once.
//
// A reader takes no lock, and may be another process than the writer. That works
// because of the order in which the writer moves rows. It first adds them to the
// hot store, later seals them into segments and replaces the manifest, and only
// then drops them from the hot store. A snapshot looks at the hot store first
// and at the manifest second, so a row can appear in both but never in neither.
// Where they overlap, the sealed rows count.
//
// Segments never change, but a commit can delete those that it replaces. A read
// that misses a file for this reason was overtaken, and succeeds on a new
// snapshot. Source.With tries again in that case.
package snapshot

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/indexer/hot"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/segment"
)

// maxTakes bounds how often Take starts again because the writer moved on between its two looks.
const maxTakes = 11

// ErrNoCopy means that a mirror could get something from none of its copies.
var ErrNoCopy = errors.New("there is no good copy")

// Mirror fills a local folder from copies of a dataset that are elsewhere.
type Mirror interface {
	// Refresh brings the manifest up to date.
	Refresh(context.Context) error
	// Fetch brings a segment's file, and makes sure that it matches its hash.
	Fetch(context.Context, segment.Segment) error
}

// Source gives snapshots of one dataset. It is safe for concurrent use.
type Source struct {
	// Nest is optional. Without it the manifest gives the tables, and there are no entities.
	Nest *nest.Nest
	// Live is the hot store, if this process is the one that writes it.
	Live *hot.Store
	// Mirror is set if the dataset's files are fetched on demand.
	Mirror Mirror
	// Only, if set, hides all other tables, and the rows that are not sealed. Nest must then be nil.
	Only []string

	files    vfs.FS
	dir      string
	identity string
	origin   func() string
	checked  checkedFiles

	// mu guards the manifest that was read last, and the stamp that its file had.
	mu            sync.Mutex
	manifest      *segment.Dataset
	manifestStamp string
}

// New returns the source of the dataset in dir.
func New(files vfs.FS, dir string, n *nest.Nest) *Source {
	s := &Source{Nest: n, files: files, dir: dir}
	s.origin = sync.OnceValue(func() string { return segment.ReadOrigin(files, dir) })
	s.checked.files = files
	s.checked.path = files.PathJoin(dir, checkedName)
	if n != nil {
		s.identity = n.Identity()
	}
	return s
}

// Dir is the dataset's folder.
func (s *Source) Dir() string { return s.dir }

// Take returns the dataset as it is now. The caller releases it.
func (s *Source) Take(ctx context.Context) (*Snapshot, error) {
	if s.Mirror != nil {
		if err := s.Mirror.Refresh(ctx); err != nil {
			return nil, err
		}
	}

	for range maxTakes {
		snap, err := s.takeOnce(ctx)
		if !errors.Is(err, errOutOfStep) {
			return snap, err
		}
	}
	return nil, errOutOfStep
}

// With gives work a snapshot. If a commit takes files from under it, work runs again on a new one.
func (s *Source) With(ctx context.Context, work func(*Snapshot) error) error {
	for {
		snap, err := s.Take(ctx)
		if err != nil {
			return err
		}
		err = work(snap)
		snap.Release()

		missesFile := errors.Is(err, segment.ErrDamaged) || errors.Is(err, ErrNoCopy)
		if !missesFile || !snap.Overtaken() {
			return err
		}
	}
}

func (s *Source) takeOnce(ctx context.Context) (*Snapshot, error) {
	// The hot store comes first; the package comment says why.
	view, err := s.hotView(ctx)
	if err != nil {
		return nil, err
	}
	snap := &Snapshot{Hot: view, source: s, ctx: ctx}

	snap.Sealed, err = s.sealed()
	if err == nil || errors.Is(err, segment.ErrNoDataset) {
		err = snap.join(err)
	}
	if err != nil {
		snap.Release()
		return nil, err
	}
	return snap, nil
}

// hotView returns the hot store as it is now, or nil if there is none.
func (s *Source) hotView(ctx context.Context) (*hot.View, error) {
	if s.Only != nil {
		return nil, nil
	}
	if s.Live != nil {
		return s.Live.Snapshot()
	}
	return hot.Peek(ctx, s.files, s.dir)
}

// sealed reads the manifest, unless it is the one that was read last.
func (s *Source) sealed() (*segment.Dataset, error) {
	s.mu.Lock()
	defer s.mu.Unlock()

	now := stampOf(s.files, s.files.PathJoin(s.dir, segment.Folder, segment.ManifestName))
	if now.matches(s.manifestStamp) {
		return s.manifest, nil
	}

	dataset, err := segment.Open(s.files, s.dir)
	if err != nil {
		return nil, err
	}
	if problems := dataset.CheckRanges(); len(problems) > 0 {
		return nil, fmt.Errorf("%w: %s: %s", segment.ErrDamaged, s.dir, problems[0])
	}
	if s.Nest != nil {
		if err := dataset.CheckNest(s.Nest); err != nil {
			return nil, err
		}
	}

	if now.settled {
		s.manifest = dataset
		s.manifestStamp = now.text
	}
	return dataset, nil
}
