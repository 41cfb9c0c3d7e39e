package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/segment"
)

// Existing returns the dataset that a job would add to, or nil if there is none. It refuses a dataset of another kind.
func (s *Store) Existing(ctx context.Context, n *nest.Nest, origin string, from *uint64) (*Dataset, error) {
	d, err := s.Dataset(ctx)
	if errors.Is(err, segment.ErrNoDataset) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}

	// A lost index is no obstacle, since the job writes a new one.
	index, err := d.Index(ctx)
	hasIndex := err == nil
	if !hasIndex && !IsLost(err) {
		return nil, err
	}

	switch {
	case d.Nest != n.Identity() || d.Decoding != n.Decoding():
		return nil, fmt.Errorf("%w: %s was built from another nest, or by other decoding rules; use another store", segment.ErrMismatch, s)
	case hasIndex && index.Origin != origin:
		return nil, fmt.Errorf("%w: %s holds rows from a %s run and this is a %s run; use another store", segment.ErrMismatch, s, index.Origin, origin)
	case from != nil && *from != d.FromBlock:
		return nil, fmt.Errorf("%w: %s starts at block %d, not %d; name no first block to continue it, or use another store",
			segment.ErrMismatch, s, d.FromBlock, *from)
	}
	return d, nil
}

// Commit makes a manifest the store's, unless that has more blocks by now. It returns the manifest that stands.
func (s *Store) Commit(ctx context.Context, n *nest.Nest, manifest *segment.Manifest, index Index) (*segment.Manifest, error) {
	for {
		old, err := s.Existing(ctx, n, index.Origin, &manifest.FromBlock)
		if err != nil {
			return nil, err
		}

		if old != nil {
			if old.SealedThrough > manifest.SealedThrough {
				return old.Manifest, nil
			}
			if err := manifest.CheckKeepsDocuments(old.Manifest); err != nil {
				return nil, err
			}
		}

		// If another job has committed meanwhile, its manifest is the one to compare with.
		err = s.commitOver(ctx, old, manifest, index)
		if !errors.Is(err, errChanged) {
			return manifest, err
		}
	}
}

// commitOver replaces the old dataset's manifest, and fails if that is no longer the store's. The old one may be nil.
func (s *Store) commitOver(ctx context.Context, old *Dataset, manifest *segment.Manifest, index Index) error {
	if problems := manifest.CheckRanges(); len(problems) > 0 {
		return fmt.Errorf("internal error: the spans do not make one range: %s", problems[0])
	}
	manifest.Rows, manifest.Digest = manifest.Totals()
	text := manifest.Encode()
	if len(text) > maxDocument {
		return fmt.Errorf("%w: the manifest would be over 1 GiB; raise seal_span and seal_rows", indexer.ErrSettings)
	}

	index.Format = manifest.Format
	if err := s.putJSON(ctx, indexName(text), index); err != nil {
		return err
	}

	var etag string
	if old != nil {
		etag = old.etag
	}
	return s.replace(ctx, manifestName, text, etag)
}
