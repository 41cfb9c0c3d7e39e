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

	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/segment"
)

const manifestName = segment.Folder + "/" + segment.ManifestName

// Index is what a store keeps beside a manifest. It is named by the manifest's hash, so one write commits both.
type Index struct {
	Format int    `json:"format"`
	Origin string `json:"origin"`
	// Nest holds the nest's files.
	Nest Object `json:"nest"`
	// Children holds the factories' children, if the nest has factories.
	Children *Object `json:"children,omitempty"`
	Spans    []Entry `json:"spans"`
}

func indexName(manifest []byte) string {
	return path.Join(indexesFolder, fmt.Sprintf("%x.json.gz", sha256.Sum256(manifest)))
}

// Dataset is a manifest that a store has committed.
type Dataset struct {
	*segment.Manifest

	store *Store
	// text and etag are those of the manifest's object.
	text []byte
	etag string
}

// Dataset reads the manifest.
func (s *Store) Dataset(ctx context.Context) (*Dataset, error) {
	var text bytes.Buffer
	etag, err := s.get(ctx, manifestName, &text, maxDocument)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w in %s: have workers backfill it, or check the store's name", segment.ErrNoDataset, s)
	}
	if err != nil {
		return nil, err
	}

	manifest, err := segment.ParseManifest(text.Bytes(), s.String()+"/"+manifestName)
	if err != nil {
		return nil, err
	}
	count, digest := manifest.Totals()
	if len(manifest.CheckRanges()) > 0 || count != manifest.Rows || digest != manifest.Digest {
		return nil, fmt.Errorf("%w: %s/%s does not add up; delete it, and run the backfill again", segment.ErrDamaged, s, manifestName)
	}

	return &Dataset{Manifest: manifest, store: s, text: text.Bytes(), etag: etag}, nil
}

// Index reads what the store keeps beside the manifest.
func (d *Dataset) Index(ctx context.Context) (Index, error) {
	var index Index
	err := d.store.getJSON(ctx, indexName(d.text), &index)
	if IsLost(err) {
		err = fmt.Errorf("%w; run the backfill again to rebuild it", err)
	}
	return index, err
}

// Nest loads the nest that an input holds, by the decoding rules of any rows that it has made.
func (s *Store) Nest(ctx context.Context, o Object, stamps ...nest.Stamp) (*nest.Nest, error) {
	var files nest.Bundle
	if err := s.Input(ctx, o, &files); err != nil {
		return nil, err
	}
	return nest.LoadFor(files, stamps...)
}

// DigestOf returns the digest of some blocks. It downloads only the cuts that the range ends within.
func (d *Dataset) DigestOf(ctx context.Context, from, to uint64) (string, error) {
	var tree rows.Tree
	for _, cut := range d.Cuts {
		if cut.To < from || cut.From > to {
			continue
		}
		if cut.From >= from && cut.To <= to {
			tree = append(tree, cut.Tree...)
			continue
		}

		whole, err := d.readCut(ctx, cut)
		if err != nil {
			return "", err
		}
		part := whole.Slice(max(from, cut.From), min(to, cut.To))
		tree = append(tree, part.Tree()...)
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
	if err != nil {
		return err
	}

	var children indexer.Lineage
	if index.Children != nil {
		if err := d.store.Input(ctx, *index.Children, &children); err != nil {
			return err
		}
	}

	options := indexer.Options{Dir: dir, Nest: n, Origin: index.Origin, From: &d.FromBlock}
	remote := indexer.Remote{
		Manifest: d.Manifest,
		Children: children,
		Fetch:    func(file segment.Segment, to io.Writer) error { return d.store.Copy(ctx, objectOf(file), to) },
	}
	return indexer.Adopt(ctx, indexer.NewWorld(nil, log), options, remote)
}
