package segment

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/indexer/disk"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// Dataset is the sealed part of a dataset, as of one manifest.
type Dataset struct {
	*Manifest
	files vfs.FS
	dir   string
}

// Open reads the dataset in dir.
func Open(files vfs.FS, dir string) (*Dataset, error) {
	m, err := ReadManifest(files, dir)
	if err != nil {
		return nil, err
	}
	return &Dataset{m, files, dir}, nil
}

// Path returns where a segment's file is.
func (d *Dataset) Path(s Segment) string { return d.files.PathJoin(d.dir, Folder, s.File) }

func (d *Dataset) damaged(s Segment, problem string) error {
	return fmt.Errorf("%w: %s (blocks %d to %d) %s; restore it, or backfill into a new --data folder", ErrDamaged, d.Path(s), s.From, s.To, problem)
}

// Bytes returns a segment's file, after checking it against its hash.
func (d *Dataset) Bytes(s Segment) ([]byte, error) {
	data, err := disk.ReadFile(d.files, d.Path(s))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, d.damaged(s, "is missing")
	case err != nil:
		return nil, err
	case fmt.Sprintf("%x", sha256.Sum256(data)) != s.Hash:
		return nil, d.damaged(s, "does not match its hash in the manifest")
	}
	return data, nil
}

// ReadSegment appends a segment's rows to its table.
func (d *Dataset) ReadSegment(s Segment, table *rows.Table) error {
	data, err := d.Bytes(s)
	if err != nil {
		return err
	}
	return d.readBlocks(bytes.NewReader(data), s, table, s.From, s.To)
}

// ReadBlocks appends a segment's rows of the blocks from to to. It reads only
// part of the file, so the caller must have checked that against its hash.
func (d *Dataset) ReadBlocks(s Segment, table *rows.Table, from, to uint64) error {
	file, err := d.files.Open(d.Path(s))
	if errors.Is(err, fs.ErrNotExist) {
		return d.damaged(s, "is missing")
	} else if err != nil {
		return err
	}
	defer file.Close()
	return d.readBlocks(file, s, table, from, to)
}

func (d *Dataset) readBlocks(file io.ReaderAt, s Segment, table *rows.Table, from, to uint64) error {
	blocks, err := readParquet(file, s.Bytes, table, from, to)
	if err != nil {
		return d.damaged(s, "cannot be read: "+err.Error())
	}
	if len(blocks) == 0 || uint64(len(blocks)) != s.Rows || !slices.IsSorted(blocks) || blocks[0] < s.From || blocks[len(blocks)-1] > s.To {
		return d.damaged(s, "does not hold the rows that the manifest lists")
	}
	return nil
}

// ReadCut returns all rows of a cut.
func (d *Dataset) ReadCut(cut Cut) (*rows.Batch, error) {
	batch := rows.NewBatch(d.Schemas())
	batch.From, batch.To = cut.From, cut.To
	for _, table := range batch.Tables {
		if s, ok := d.Segment(table.Name, cut); ok {
			if err := d.ReadSegment(s, table); err != nil {
				return nil, err
			}
		}
	}
	return batch, nil
}

// CheckNest refuses a nest other than the one that the dataset was built from.
func (d *Dataset) CheckNest(n *nest.Nest) error {
	switch {
	case d.Decoding > nest.DecodingVersion:
		return fmt.Errorf("%w: %s was decoded by version %d of the rules and this mynah has version %d; upgrade mynah",
			ErrMismatch, d.dir, d.Decoding, nest.DecodingVersion)
	case d.Nest != n.Identity():
		return fmt.Errorf("%w: %s was built from a nest with other contracts, events or seal settings; restore the nest, or backfill into a new --data folder",
			ErrMismatch, d.dir)
	}
	return nil
}

// CheckSizes finds missing and cut-off files without reading any.
func (d *Dataset) CheckSizes() error {
	for _, segments := range d.Tables {
		for _, s := range segments {
			if info, err := d.files.Stat(d.Path(s)); errors.Is(err, fs.ErrNotExist) {
				return d.damaged(s, "is missing")
			} else if err != nil {
				return err
			} else if info.Size() != s.Bytes {
				return d.damaged(s, "is not the size that the manifest lists")
			}
		}
	}
	return nil
}

// Snapshot returns the dataset as it is now, for reading while it changes.
func (d *Dataset) Snapshot() *Dataset {
	m := *d.Manifest
	m.Cuts, m.Tables = slices.Clone(m.Cuts), maps.Clone(m.Tables)
	for table, segments := range m.Tables {
		m.Tables[table] = slices.Clone(segments)
	}
	return &Dataset{&m, d.files, d.dir}
}
