package store

import (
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
	firstPenalty, maxPenalty = 10 * time.Second, 10 * time.Minute
)

// Mirror fills a folder from copies of one dataset, as its files are needed. It is a snapshot.Mirror.
type Mirror struct {
	dir string
	log *slog.Logger

	mu        sync.Mutex
	copies    []*replica
	current   *Dataset
	refreshed time.Time
}

type replica struct {
	*Store
	penalty time.Duration
	until   time.Time
}

// NewMirror prefers the copies in the order given.
func NewMirror(locations []string, dir string, log *slog.Logger) (*Mirror, error) {
	m := &Mirror{dir: dir, log: log}
	for _, location := range locations {
		s, err := open(location, time.Minute, 6)
		if len(locations) > 1 { // another copy is a better bet than waiting
			s, err = open(location, 5*time.Second, 1)
		}
		if err != nil {
			return nil, err
		}
		m.copies = append(m.copies, &replica{Store: s})
	}
	return m, os.MkdirAll(filepath.Join(dir, segment.Folder), 0o755)
}

// try asks the copies in turn, those with a penalty last.
func (m *Mirror) try(ctx context.Context, read func(*Store) error) error {
	m.mu.Lock()
	order, now := slices.Clone(m.copies), time.Now()
	slices.SortStableFunc(order, func(a, b *replica) int { return int(max(a.until.Sub(now), 0) - max(b.until.Sub(now), 0)) })
	m.mu.Unlock()
	var failures []error
	for _, c := range order {
		err := read(c.Store)
		if err == nil || ctx.Err() != nil {
			return err
		}
		m.mu.Lock()
		if time.Since(c.until) > maxPenalty {
			c.penalty = 0
		}
		c.penalty = min(max(2*c.penalty, firstPenalty), maxPenalty)
		if c.until, failures = time.Now().Add(c.penalty), append(failures, err); len(order) > 1 {
			m.log.Warn("passing over a copy", "copy", c.String(), "for", c.penalty, "because", err)
		}
		m.mu.Unlock()
	}
	return errors.Join(failures...)
}

// Refresh takes the manifest of the best copy.
func (m *Mirror) Refresh(ctx context.Context) error {
	m.mu.Lock()
	known, fresh := m.current, time.Since(m.refreshed) < refreshEvery
	m.mu.Unlock()
	if fresh {
		return nil
	}
	d := known
	err := m.try(ctx, func(s *Store) error {
		if known != nil && known.store == s {
			if info, err := s.stat(ctx, manifestName); err != nil || info.ETag == known.etag {
				return err
			}
		}
		found, err := s.Dataset(ctx)
		if err == nil && known != nil && (found.Nest != known.Nest || found.FromBlock != known.FromBlock) {
			return fmt.Errorf("%w: %s is no copy of %s", segment.ErrMismatch, s, known.store)
		} else if err == nil && (known == nil || known.store == s || found.SealedThrough >= known.SealedThrough) { // a copy that lags takes no block away
			d = found
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("%w of the manifest: %w", snapshot.ErrNoCopy, err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.current == known && d != known {
		if err := disk.Replace(vfs.Default, filepath.Join(m.dir, manifestName), d.text); err != nil {
			return err
		}
		m.current = d
	}
	m.refreshed = time.Now()
	return nil
}

// Fetch brings a file from the first copy in which it matches its hash.
func (m *Mirror) Fetch(ctx context.Context, file segment.Segment) error {
	o := objectOf(file)
	err := m.try(ctx, func(s *Store) error { return s.Download(ctx, o, filepath.Join(m.dir, o.Name)) })
	if err == nil {
		return nil
	}
	m.mu.Lock()
	m.refreshed = time.Time{}
	m.mu.Unlock()
	_ = m.Refresh(ctx) // if the file has been replaced, the reader now finds that it was overtaken
	return fmt.Errorf("%w of blocks %d to %d: %w", snapshot.ErrNoCopy, file.From, file.To, err)
}
