package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/indexer/disk"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
)

const (
	refreshEvery = time.Second
	// A copy that fails is asked last for firstPenalty, and for twice as long each further time, up to maxPenalty.
	firstPenalty = 10 * time.Second
	maxPenalty   = 10 * time.Minute
)

// Mirror fills a folder from copies of one dataset, as its files are needed. It is a snapshot.Mirror.
type Mirror struct {
	dir string
	log *slog.Logger

	// mu is never held during a request.
	mu     sync.Mutex
	copies []*replica
	// current is the dataset whose manifest is in the folder.
	current   *Dataset
	refreshed time.Time
}

// replica is one copy, with how it has fared.
type replica struct {
	store          *Store
	penalty        time.Duration
	penalizedUntil time.Time
}

// NewMirror prefers the copies in the order given.
func NewMirror(locations []string, dir string, log *slog.Logger) (*Mirror, error) {
	effort := onlyCopy
	if len(locations) > 1 {
		effort = oneOfSeveral
	}

	m := &Mirror{dir: dir, log: log}
	for _, location := range locations {
		s, err := open(location, effort)
		if err != nil {
			return nil, err
		}
		m.copies = append(m.copies, &replica{store: s})
	}
	return m, os.MkdirAll(filepath.Join(dir, segment.Folder), 0o755)
}

// try asks the copies in turn, until one succeeds.
func (m *Mirror) try(ctx context.Context, read func(*Store) error) error {
	var failures []error
	for _, c := range m.bestFirst() {
		err := read(c.store)
		if err == nil || ctx.Err() != nil {
			return err
		}

		m.penalize(c, err)
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

// bestFirst orders the copies by how much of a penalty they have left.
func (m *Mirror) bestFirst() []*replica {
	m.mu.Lock()
	defer m.mu.Unlock()

	now := time.Now()
	left := func(c *replica) time.Duration { return max(c.penalizedUntil.Sub(now), 0) }
	order := slices.Clone(m.copies)
	slices.SortStableFunc(order, func(a, b *replica) int { return cmp.Compare(left(a), left(b)) })
	return order
}

func (m *Mirror) penalize(c *replica, cause error) {
	m.mu.Lock()
	defer m.mu.Unlock()

	// Failures long ago are forgiven.
	if time.Since(c.penalizedUntil) > maxPenalty {
		c.penalty = 0
	}
	c.penalty = min(max(2*c.penalty, firstPenalty), maxPenalty)
	c.penalizedUntil = time.Now().Add(c.penalty)

	if len(m.copies) > 1 {
		m.log.Warn("passing over a copy", "copy", c.store.String(), "for", c.penalty, "because", cause)
	}
}

// Refresh takes the manifest of the best copy, unless it did so a moment ago.
func (m *Mirror) Refresh(ctx context.Context) error {
	m.mu.Lock()
	known := m.current
	isFresh := time.Since(m.refreshed) < refreshEvery
	m.mu.Unlock()
	if isFresh {
		return nil
	}

	var latest *Dataset
	err := m.try(ctx, func(s *Store) (err error) {
		latest, err = latestDataset(ctx, s, known)
		return err
	})
	if err != nil {
		return fmt.Errorf("%w of the manifest: %w", snapshot.ErrNoCopy, err)
	}

	m.mu.Lock()
	defer m.mu.Unlock()

	// If another refresh has finished meanwhile, what that found stands.
	if m.current == known && latest != known {
		if err := disk.Replace(vfs.Default, filepath.Join(m.dir, manifestName), latest.text); err != nil {
			return err
		}
		m.current = latest
	}
	m.refreshed = time.Now()
	return nil
}

// latestDataset returns a copy's dataset, or the known one if that is no older. The known one may be nil.
func latestDataset(ctx context.Context, s *Store, known *Dataset) (*Dataset, error) {
	if known != nil && known.store == s {
		info, err := s.stat(ctx, manifestName)
		if err != nil || info.ETag == known.etag {
			return known, err
		}
	}

	found, err := s.Dataset(ctx)
	if err != nil || known == nil {
		return found, err
	}
	if found.Nest != known.Nest || found.FromBlock != known.FromBlock {
		return nil, fmt.Errorf("%w: %s is no copy of %s", segment.ErrMismatch, s, known.store)
	}

	// The same store may have been rewound, but another copy that lags takes no block away.
	if known.store != s && found.SealedThrough < known.SealedThrough {
		return known, nil
	}
	return found, nil
}

// Fetch brings a file from the first copy in which it matches its hash.
func (m *Mirror) Fetch(ctx context.Context, file segment.Segment) error {
	err := m.try(ctx, func(s *Store) error { return s.downloadInto(ctx, objectOf(file), m.dir) })
	if err == nil {
		return nil
	}

	// If a commit has replaced the file, a new manifest lets the reader find that it was overtaken.
	m.mu.Lock()
	m.refreshed = time.Time{}
	m.mu.Unlock()
	_ = m.Refresh(ctx)

	return fmt.Errorf("%w of blocks %d to %d: %w", snapshot.ErrNoCopy, file.From, file.To, err)
}
