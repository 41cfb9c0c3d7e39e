// Package snapshot reads a dataset while it changes: its sealed rows, its hot
// rows and its entities, all as of one block, and each row exactly once.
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

// ErrNoCopy means that a mirror could get something from none of its copies.
var ErrNoCopy = errors.New("there is no good copy")

// Mirror fills a local folder from copies of a dataset that are elsewhere.
type Mirror interface {
	// Refresh brings the manifest up to date, and Fetch brings a file that matches its hash.
	Refresh(context.Context) error
	Fetch(context.Context, segment.Segment) error
}

// Source gives snapshots of one dataset. It is safe for concurrent use.
type Source struct {
	// Nest is optional. Without it the manifest gives the tables, and there are no entities.
	Nest *nest.Nest
	// Live is the hot store, if this process is the one that writes it.
	Live   *hot.Store
	Mirror Mirror

	files    vfs.FS
	dir      string
	identity string

	mu            sync.Mutex
	manifest      *segment.Dataset
	manifestStamp string

	checking sync.Mutex
	stamps   map[string]string // by hash
}

// New returns the source of the dataset in dir.
func New(files vfs.FS, dir string, n *nest.Nest) *Source {
	s := &Source{Nest: n, files: files, dir: dir}
	if n != nil {
		s.identity = n.Identity()
	}
	return s
}

// Dir is the dataset's folder.
func (s *Source) Dir() string { return s.dir }

// Take returns the dataset as it is now. The caller releases it.
func (s *Source) Take(ctx context.Context) (snap *Snapshot, err error) {
	if s.Mirror != nil {
		if err := s.Mirror.Refresh(ctx); err != nil {
			return nil, err
		}
	}
	for tries := 0; ; tries++ {
		// Rows leave the hot store only after they are sealed, so in this order none can be missed.
		if snap = (&Snapshot{source: s, ctx: ctx}); s.Live != nil {
			snap.Hot, err = s.Live.Snapshot()
		} else {
			snap.Hot, err = hot.Peek(ctx, s.files, s.dir)
		}
		if err != nil {
			return nil, err
		}
		if snap.Sealed, err = s.sealed(); err == nil || errors.Is(err, segment.ErrNoDataset) {
			err = snap.join(err)
		}
		if err == nil {
			return snap, nil
		}
		if snap.Release(); !errors.Is(err, errOvertaken) || tries == 10 {
			return nil, err
		}
	}
}

// sealed reads the manifest, unless it is the one that was read last.
func (s *Source) sealed() (*segment.Dataset, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, settled := stamp(s.files.Stat(s.files.PathJoin(s.dir, segment.Folder, segment.ManifestName)))
	if now != "" && now == s.manifestStamp {
		return s.manifest, nil
	}
	d, err := segment.Open(s.files, s.dir)
	if err != nil {
		return nil, err
	}
	if problems := d.CheckRanges(); len(problems) > 0 {
		return nil, fmt.Errorf("%w: %s: %s", segment.ErrDamaged, s.dir, problems[0])
	}
	if s.Nest != nil {
		if err := d.CheckNest(s.Nest); err != nil {
			return nil, err
		}
	}
	if settled {
		s.manifest, s.manifestStamp = d, now
	}
	return d, nil
}
