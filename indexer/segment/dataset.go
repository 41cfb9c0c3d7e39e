package segment

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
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

// Dataset is the sealed part of a dataset, as of one manifest. Several goroutines may read it at once.
type Dataset struct {
	*Manifest
	files vfs.FS
	dir   string
}

// Open reads the manifest of the dataset in dir.
func Open(files vfs.FS, dir string) (*Dataset, error) {
	m, err := ReadManifest(files, dir)
	if err != nil {
		return nil, err
	}
	return &Dataset{Manifest: m, files: files, dir: dir}, nil
}

// Path returns where a segment's file is.
func (d *Dataset) Path(s Segment) string { return d.files.PathJoin(d.dir, Folder, s.File) }

func (d *Dataset) damaged(s Segment, problem string) error {
	return fmt.Errorf("%w: %s (blocks %d to %d) %s; restore it and the manifest from one backup, or backfill into a new data folder",
		ErrDamaged, d.Path(s), s.From, s.To, problem)
}

// fileError explains a failure to reach a segment's file.
func (d *Dataset) fileError(s Segment, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return d.damaged(s, "is missing")
	}
	return err
}

// Bytes returns a segment's file, after checking it against its hash.
func (d *Dataset) Bytes(s Segment) ([]byte, error) {
	data, err := disk.ReadFile(d.files, d.Path(s))
	if err != nil {
		return nil, d.fileError(s, err)
	}

	sum := sha256.Sum256(data)
	if hex.EncodeToString(sum[:]) != s.Hash {
		return nil, d.damaged(s, "does not match its hash in the manifest")
	}
	return data, nil
}

// ReadSegment checks a segment against its hash, and appends its rows to a table.
func (d *Dataset) ReadSegment(s Segment, table *rows.Table) error {
	data, err := d.Bytes(s)
	if err != nil {
		return err
	}
	return d.readAll(bytes.NewReader(data), s, table)
}

// ReadBlocks appends a segment's rows of the blocks from to to. It reads only
// part of the file, so the caller must have checked the file against its hash.
func (d *Dataset) ReadBlocks(s Segment, table *rows.Table, from, to uint64) error {
	file, err := d.files.Open(d.Path(s))
	if err != nil {
		return d.fileError(s, err)
	}
	defer file.Close()

	if from <= s.From && s.To <= to {
		return d.readAll(file, s, table)
	}
	if err := recentDecoders.read(file, s, table, from, to); err != nil {
		return d.damaged(s, err.Error())
	}
	return nil
}

func (d *Dataset) readAll(file io.ReaderAt, s Segment, table *rows.Table) error {
	dec, err := newDecoder(file, s, table.Schema)
	if err != nil {
		return d.damaged(s, err.Error())
	}
	defer dec.close()

	if err := dec.read(file, table, s.From, s.To); err != nil {
		return d.damaged(s, err.Error())
	}
	return nil
}

// ReadCut returns all rows of a cut.
func (d *Dataset) ReadCut(cut Cut) (*rows.Batch, error) {
	batch := rows.NewBatch(d.Schemas())
	batch.From, batch.To = cut.From, cut.To
	for _, table := range batch.Tables {
		s, ok := d.Segment(table.Name, cut)
		if !ok {
			continue
		}
		if err := d.ReadSegment(s, table); err != nil {
			return nil, err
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
		return fmt.Errorf("%w: %s was built from a nest with other contracts, events or seal settings; backfill to bring it up to this one, restore the nest, or use another data folder",
			ErrMismatch, d.dir)
	}
	return nil
}

// CheckSizes finds missing and cut-off files without reading any.
func (d *Dataset) CheckSizes() error {
	for _, segments := range d.Tables {
		for _, s := range segments {
			info, err := d.files.Stat(d.Path(s))
			if err != nil {
				return d.fileError(s, err)
			}
			if info.Size() != s.Bytes {
				return d.damaged(s, "is not the size that the manifest lists")
			}
		}
	}
	return nil
}

// Snapshot returns a copy that later changes to the manifest do not reach.
func (d *Dataset) Snapshot() *Dataset {
	m := *d.Manifest
	m.Cuts = slices.Clone(m.Cuts)
	m.Tables = maps.Clone(m.Tables)
	for table, segments := range m.Tables {
		m.Tables[table] = slices.Clone(segments)
	}
	return &Dataset{Manifest: &m, files: d.files, dir: d.dir}
}
