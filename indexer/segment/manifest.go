// Package segment keeps a dataset's sealed rows: Parquet files and the manifest
// that commits them. All that it writes under segments/ is a function of the
// rows alone. docs/dataset-format.md describes the layout.
package segment

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"path/filepath"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/indexer/disk"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// Format is the version of the dataset format.
const Format = 1

const (
	// Folder is where in a dataset the segments are.
	Folder       = "segments"
	ManifestName = "manifest.json"
)

var (
	// ErrNoDataset means that nothing has been sealed in a folder.
	ErrNoDataset = errors.New("no dataset")
	// ErrDamaged means that a dataset's files are not what its manifest says.
	ErrDamaged = errors.New("damaged dataset")
	// ErrMismatch means that a dataset cannot be used as asked.
	ErrMismatch = errors.New("dataset mismatch")
)

// Manifest lists everything that is sealed.
type Manifest struct {
	Format        int                     `json:"format"`
	Decoding      int                     `json:"decoding"`
	Nest          string                  `json:"nest"`
	ChainID       uint64                  `json:"chain_id"`
	FromBlock     uint64                  `json:"from_block"`
	SealedThrough uint64                  `json:"sealed_through"`
	Rows          uint64                  `json:"rows"`
	Digest        string                  `json:"digest"`
	Columns       map[string][]rows.Field `json:"columns"`
	Cuts          []Cut                   `json:"cuts"`
	Tables        map[string][]Segment    `json:"tables"`
}

// Range is some blocks, inclusive, and the number of rows in them.
type Range struct {
	From uint64 `json:"from_block"`
	To   uint64 `json:"to_block"`
	Rows uint64 `json:"rows"`
	// Provisional marks the tail that the next backfill replaces.
	Provisional bool `json:"provisional,omitempty"`
	// Incomplete marks rows that wait for a document.
	Incomplete bool `json:"incomplete,omitempty"`
}

// Cut is one range of blocks sealed together. Cuts leave no gap, even where
// there are no rows.
type Cut struct {
	Range
	Tree rows.Tree `json:"tree"`
}

// Segment is the file that holds one table's rows of one cut.
type Segment struct {
	File string `json:"file"`
	Hash string `json:"hash"`
	Range
	Bytes        int64  `json:"bytes"`
	MinTimestamp uint64 `json:"min_timestamp,omitempty"`
	MaxTimestamp uint64 `json:"max_timestamp,omitempty"`
}

// NewManifest returns that of a dataset with no cuts yet.
func NewManifest(n *nest.Nest, from uint64) *Manifest {
	m := &Manifest{
		Format: Format, Decoding: n.Decoding(), Nest: n.Identity(), ChainID: n.ChainID,
		FromBlock: from, Columns: map[string][]rows.Field{}, Tables: map[string][]Segment{},
	}
	for _, t := range n.Tables {
		m.Columns[t.Name], m.Tables[t.Name] = t.Fields, []Segment{}
	}
	return m
}

// Schemas returns the tables in the order of their names.
func (m *Manifest) Schemas() []*rows.Schema {
	var schemas []*rows.Schema
	for _, name := range slices.Sorted(maps.Keys(m.Columns)) {
		schemas = append(schemas, rows.NewSchema(name, m.Columns[name]))
	}
	return schemas
}

// Segment returns a table's file in a cut, if it has rows there.
func (m *Manifest) Segment(table string, cut Cut) (Segment, bool) {
	i, found := slices.BinarySearchFunc(m.Tables[table], cut.From, byFirstBlock)
	if !found {
		return Segment{}, false
	}
	return m.Tables[table][i], true
}

func byFirstBlock(s Segment, block uint64) int { return int(int64(s.From - block)) }

// Totals works out the rows and the digest from the cuts.
func (m *Manifest) Totals() (count uint64, digest string) {
	var tree rows.Tree
	for _, cut := range m.Cuts {
		count, tree = count+cut.Rows, append(tree, cut.Tree...)
	}
	return count, tree.Digest(m.FromBlock, m.SealedThrough)
}

// put adds a cut in place of any that it overlaps, and returns their files.
func (m *Manifest) put(cut Cut, segments map[string]Segment) (replaced []Segment) {
	lo, hi := overlap(len(m.Cuts), func(i int) Range { return m.Cuts[i].Range }, cut.Range)
	m.Cuts = slices.Replace(m.Cuts, lo, hi, cut)
	m.SealedThrough = m.Cuts[len(m.Cuts)-1].To
	for table, list := range m.Tables {
		lo, hi := overlap(len(list), func(i int) Range { return list[i].Range }, cut.Range)
		replaced = append(replaced, list[lo:hi]...)
		list = slices.Delete(list, lo, hi)
		if s, ok := segments[table]; ok {
			list = slices.Insert(list, lo, s)
		}
		m.Tables[table] = list
	}
	return replaced
}

// drop removes the cuts from a block on, and returns their files.
func (m *Manifest) drop(from uint64) (dropped []Segment) {
	dropped = m.put(Cut{Range: Range{From: from, To: math.MaxUint64}}, nil)
	m.Cuts, m.SealedThrough = m.Cuts[:len(m.Cuts)-1], max(from, 1)-1
	return dropped
}

func overlap(n int, at func(int) Range, with Range) (lo, hi int) {
	for hi = n; hi > 0 && at(hi-1).From > with.To; {
		hi--
	}
	for lo = hi; lo > 0 && at(lo-1).To >= with.From; {
		lo--
	}
	return lo, hi
}

// ReadManifest reads the manifest of the dataset in dir.
func ReadManifest(files vfs.FS, dir string) (*Manifest, error) {
	path := files.PathJoin(dir, Folder, ManifestName)
	data, err := disk.ReadFile(files, path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w in %s: run `mynah backfill`, or name the dataset with --data", ErrNoDataset, dir)
	} else if err != nil {
		return nil, err
	}
	return ParseManifest(data, path)
}

// Encode returns the manifest's file.
func (m *Manifest) Encode() []byte { return encodeJSON(m) }

func encodeJSON(value any) []byte {
	data, _ := json.MarshalIndent(value, "", " ") // it has only plain values
	return append(data, '\n')
}

// ParseManifest reads a manifest's file, which errors name by its path.
func ParseManifest(data []byte, path string) (*Manifest, error) {
	m := &Manifest{}
	err := json.Unmarshal(data, m)
	if m.Format > Format {
		return nil, fmt.Errorf("%w: %s has format %d, and this mynah knows formats up to %d; upgrade mynah", ErrMismatch, path, m.Format, Format)
	}
	if err == nil {
		err = m.checkShape()
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %s: %w; restore it, or backfill into a new --data folder", ErrDamaged, path, err)
	}
	return m, nil
}

// checkShape makes a manifest safe to work with, whoever wrote it.
func (m *Manifest) checkShape() error {
	if m.Format < 1 || len(m.Cuts) == 0 || len(m.Tables) != len(m.Columns) {
		return errors.New("it is not a mynah manifest")
	}
	for table, segments := range m.Tables {
		if fields := m.Columns[table]; len(fields) == 0 || fields[0] != (rows.Field{Name: "block_number", Type: rows.Uint}) {
			return fmt.Errorf("table %q has no columns", table)
		}
		for _, s := range segments {
			if !filepath.IsLocal(s.File) {
				return fmt.Errorf("the file %q lies outside the dataset", s.File)
			}
		}
	}
	return nil
}

// Summary is what a dataset holds.
type Summary struct {
	ChainID       uint64            `json:"chain_id"`
	Synthetic     bool              `json:"synthetic,omitempty"`
	FromBlock     uint64            `json:"from_block"`
	SealedThrough uint64            `json:"sealed_through"`
	Rows          uint64            `json:"rows"`
	Digest        string            `json:"digest"`
	Tables        map[string]uint64 `json:"tables"`
	// Incomplete says that some rows wait for documents.
	Incomplete bool `json:"incomplete,omitempty"`
}

// Summary returns the manifest's totals.
func (m *Manifest) Summary() Summary {
	s := Summary{m.ChainID, m.ChainID == nest.SyntheticChainID, m.FromBlock, m.SealedThrough, m.Rows, m.Digest, map[string]uint64{}, slices.ContainsFunc(m.Cuts, func(c Cut) bool { return c.Incomplete })}
	for table, segments := range m.Tables {
		s.Tables[table] = 0
		for _, segment := range segments {
			s.Tables[table] += segment.Rows
		}
	}
	return s
}
