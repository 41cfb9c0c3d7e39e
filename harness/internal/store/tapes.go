package store

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/mynah-indexer/mynah/tapes"
)

// Tapes returns the spans of an index, if each has a tape, and whether all of those hold evidence.
func (i Index) Tapes() (entries []Entry, proven bool, err error) {
	if slices.ContainsFunc(i.Spans, func(e Entry) bool { return e.Tape == nil }) {
		return nil, false, fmt.Errorf("the store is %w: it was built by replay, so it has no tapes of its own", tapes.ErrForeign)
	}
	return i.Spans, !slices.ContainsFunc(i.Spans, func(e Entry) bool { return !e.Proven }), nil
}

// OpenTapes brings some spans' tapes into an empty folder, and opens them as one.
func (s *Store) OpenTapes(ctx context.Context, entries []Entry, dir string) (*tapes.Tape, error) {
	paths := make([]string, len(entries))
	err := Each(ctx, len(entries), func(ctx context.Context, i int) error {
		paths[i] = filepath.Join(dir, tapes.PartName(i+1))
		return s.Download(ctx, *entries[i].Tape, paths[i])
	})
	if IsLost(err) {
		return nil, fmt.Errorf("%w: %w", tapes.ErrDamaged, err)
	} else if err != nil {
		return nil, err
	}
	return tapes.Union(paths...)
}
