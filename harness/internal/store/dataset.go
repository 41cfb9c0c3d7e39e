package store

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/indexer/ingest"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/segment"
)

const manifestName = segment.Folder + "/" + segment.ManifestName

// Index is what a store keeps beside a manifest. It is named by the manifest's hash, so one write commits both.
type Index struct {
	Format int    `json:"format"`
	Origin string `json:"origin"`
	// Nest holds its files, and Children an ingest.Lineage if it has factories.
	Nest     Object  `json:"nest"`
	Children *Object `json:"children,omitempty"`
	Spans    []Entry `json:"spans"`
}

// Dataset is what a store has committed.
type Dataset struct {
	*segment.Manifest
	store *Store
	text  []byte
	etag  string
}

func indexName(manifest []byte) string {
	return path.Join(indexesFolder, fmt.Sprintf("%x.json.gz", sha256.Sum256(manifest)))
}

// Dataset reads the manifest.
func (s *Store) Dataset(ctx context.Context) (*Dataset, error) {
	var text bytes.Buffer
	etag, err := s.get(ctx, manifestName, &text, maxDocument)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w in %s: run `mynah backfill --temporal`, or check the store's name", segment.ErrNoDataset, s)
	} else if err != nil {
		return nil, err
	}
	m, err := segment.ParseManifest(text.Bytes(), s.String()+"/"+manifestName)
	if err != nil {
		return nil, err
	}
	if rows, digest := m.Totals(); len(m.CheckRanges()) > 0 || rows != m.Rows || digest != m.Digest {
		return nil, fmt.Errorf("%w: %s/%s does not add up; delete it, and run the backfill again", segment.ErrDamaged, s, manifestName)
	}
	return &Dataset{m, s, text.Bytes(), etag}, nil
}

// Index reads what the store keeps beside the manifest.
func (d *Dataset) Index(ctx context.Context) (index Index, err error) {
	if err = d.store.getJSON(ctx, indexName(d.text), &index); IsLost(err) {
		err = fmt.Errorf("%w; run the backfill again to rebuild it", err)
	}
	return index, err
}

// Nest loads the nest that an input holds, by the rules of any rows that it has made.
func (s *Store) Nest(ctx context.Context, o Object, stamps ...nest.Stamp) (*nest.Nest, error) {
	var files nest.Bundle
	if err := s.Input(ctx, o, &files); err != nil {
		return nil, err
	}
	return nest.LoadFor(files, stamps...)
}

// Existing returns the dataset that a job would add to, or nil if there is none, and refuses one of another kind.
func (s *Store) Existing(ctx context.Context, n *nest.Nest, origin string, from *uint64) (*Dataset, error) {
	d, err := s.Dataset(ctx)
	if errors.Is(err, segment.ErrNoDataset) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	switch index, err := d.Index(ctx); {
	case err != nil && !IsLost(err):
		return nil, err
	case d.Nest != n.Identity() || d.Decoding != n.Decoding():
		return nil, fmt.Errorf("%w: %s was built from another nest, or by other decoding rules; use another --store", segment.ErrMismatch, s)
	case err == nil && index.Origin != origin:
		return nil, fmt.Errorf("%w: %s holds rows from a %s run and this is a %s run; use another --store", segment.ErrMismatch, s, index.Origin, origin)
	case from != nil && *from != d.FromBlock:
		return nil, fmt.Errorf("%w: %s starts at block %d, not %d; leave out --from to continue it, or use another --store", segment.ErrMismatch, s, d.FromBlock, *from)
	}
	return d, nil
}

// Commit makes a manifest the store's, unless that has more blocks by now. It returns the one that stands.
func (s *Store) Commit(ctx context.Context, n *nest.Nest, m *segment.Manifest, index Index) (*segment.Manifest, error) {
	for {
		old, err := s.Existing(ctx, n, index.Origin, &m.FromBlock)
		if err != nil {
			return nil, err
		}
		if old != nil {
			if old.SealedThrough > m.SealedThrough {
				return old.Manifest, nil
			}
			if err := m.CheckKeepsDocuments(old.Manifest); err != nil {
				return nil, err
			}
		}
		if err := s.commitOver(ctx, old, m, index); !errors.Is(err, errChanged) {
			return m, err
		}
	}
}

func (s *Store) commitOver(ctx context.Context, old *Dataset, m *segment.Manifest, index Index) error {
	if problems := m.CheckRanges(); len(problems) > 0 {
		return fmt.Errorf("internal error: the spans do not make one range: %s", problems[0])
	}
	m.Rows, m.Digest = m.Totals()
	index.Format = m.Format
	text, etag := m.Encode(), ""
	if len(text) > maxDocument {
		return fmt.Errorf("%w: the manifest would be over 1 GiB; raise seal_span and seal_rows", ingest.ErrSettings)
	} else if err := s.putJSON(ctx, indexName(text), index); err != nil {
		return err
	} else if old != nil {
		etag = old.etag
	}
	return s.replace(ctx, manifestName, text, etag)
}

// DigestOf returns the digest of some blocks. It reads only the cuts that the range ends within.
func (d *Dataset) DigestOf(ctx context.Context, from, to uint64) (string, error) {
	var tree rows.Tree
	for _, cut := range d.Cuts {
		if cut.From >= from && cut.To <= to {
			tree = append(tree, cut.Tree...)
		} else if cut.To >= from && cut.From <= to {
			whole, err := d.readCut(ctx, cut)
			if err != nil {
				return "", err
			}
			tree = append(tree, whole.Slice(max(from, cut.From), min(to, cut.To)).Tree()...)
		}
	}
	return tree.Digest(from, to), nil
}

func (d *Dataset) readCut(ctx context.Context, cut segment.Cut) (*rows.Batch, error) {
	dir, err := os.MkdirTemp("", "mynah-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if err := d.store.Checkout(ctx, d.Part([]segment.Cut{cut}), dir); err != nil {
		return nil, err
	}
	local, err := segment.Open(vfs.Default, dir)
	if err != nil {
		return nil, err
	}
	return local.ReadCut(cut)
}

// Receive brings the dataset in dir up to this one, with its children and entities, so that a run can go on from it.
func (d *Dataset) Receive(ctx context.Context, dir string, n *nest.Nest, log *slog.Logger) error {
	index, err := d.Index(ctx)
	var children ingest.Lineage
	if err == nil && index.Children != nil {
		err = d.store.Input(ctx, *index.Children, &children)
	}
	if err != nil {
		return err
	}
	return ingest.Adopt(ctx, vfs.Default, dir, segment.Spec{Nest: n, Origin: index.Origin, From: &d.FromBlock}, ingest.Elsewhere{
		Manifest: d.Manifest, Children: children, Fetch: func(file segment.Segment, to io.Writer) error { return d.store.Copy(ctx, objectOf(file), to) },
	}, log)
}
