package segment

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// Format is the version of the dataset format.
const Format = 1

// Manifest lists everything that is sealed. Its cuts, and each table's segments, are in block order.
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

// Range is the blocks From to To, inclusive, and the number of rows in them.
type Range struct {
	From uint64 `json:"from_block"`
	To   uint64 `json:"to_block"`
	Rows uint64 `json:"rows"`
	// Provisional marks the tail that the next backfill replaces.
	Provisional bool `json:"provisional,omitempty"`
	// Incomplete marks rows that wait for a document.
	Incomplete bool `json:"incomplete,omitempty"`
}

// Cut is one range of blocks that was sealed together. Cuts leave no gap, even where there are no rows.
type Cut struct {
	Range
	// Tree is what the cut's rows add to the dataset's digest.
	Tree rows.Tree `json:"tree"`
}

// Segment is the file that holds one table's rows of one cut.
type Segment struct {
	// File is relative to the manifest, and Hash is its SHA-256.
	File string `json:"file"`
	Hash string `json:"hash"`
	Range
	Bytes        int64  `json:"bytes"`
	MinTimestamp uint64 `json:"min_timestamp,omitempty"`
	MaxTimestamp uint64 `json:"max_timestamp,omitempty"`
}

// NewManifest returns the manifest of a dataset that has no cuts yet.
func NewManifest(n *nest.Nest, from uint64) *Manifest {
	m := &Manifest{
		Format:    Format,
		Decoding:  n.Decoding(),
		Nest:      n.Identity(),
		ChainID:   n.ChainID,
		FromBlock: from,
		Columns:   map[string][]rows.Field{},
		Tables:    map[string][]Segment{},
	}
	for _, table := range n.Tables {
		m.Columns[table.Name] = table.Fields
		m.Tables[table.Name] = []Segment{}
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

// Segment returns a table's file in a cut, if the table has rows there.
func (m *Manifest) Segment(table string, cut Cut) (Segment, bool) {
	segments := m.Tables[table]
	i, found := slices.BinarySearchFunc(segments, cut.From, func(s Segment, block uint64) int { return cmp.Compare(s.From, block) })
	if !found {
		return Segment{}, false
	}
	return segments[i], true
}

// Totals works out the number of rows and the digest from the cuts.
func (m *Manifest) Totals() (count uint64, digest string) {
	var tree rows.Tree
	for _, cut := range m.Cuts {
		count += cut.Rows
		tree = append(tree, cut.Tree...)
	}
	return count, tree.Digest(m.FromBlock, m.SealedThrough)
}

// put adds a cut in place of any that it overlaps, and returns the files of those.
func (m *Manifest) put(cut Cut, segments map[string]Segment) (replaced []Segment) {
	lo, hi := overlapping(m.Cuts, cut.Range)
	m.Cuts = slices.Replace(m.Cuts, lo, hi, cut)
	m.SealedThrough = m.Cuts[len(m.Cuts)-1].To

	for table, list := range m.Tables {
		lo, hi := overlapping(list, cut.Range)
		replaced = append(replaced, list[lo:hi]...)
		list = slices.Delete(list, lo, hi)
		if s, ok := segments[table]; ok {
			list = slices.Insert(list, lo, s)
		}
		m.Tables[table] = list
	}
	return replaced
}

// drop removes the cuts from block from on, and returns their files.
func (m *Manifest) drop(from uint64) []Segment {
	// An endless cut without files replaces them all, and is then removed itself.
	dropped := m.put(Cut{Range: Range{From: from, To: math.MaxUint64}}, nil)
	m.Cuts = m.Cuts[:len(m.Cuts)-1]
	m.SealedThrough = max(from, 1) - 1
	return dropped
}

func (r Range) blocks() Range { return r }

// overlapping returns the cuts or segments lo to hi-1 that share a block with a
// range. It searches from the end, which is where nearly every change is.
func overlapping[T interface{ blocks() Range }](list []T, with Range) (lo, hi int) {
	hi = len(list)
	for hi > 0 && list[hi-1].blocks().From > with.To {
		hi--
	}
	lo = hi
	for lo > 0 && list[lo-1].blocks().To >= with.From {
		lo--
	}
	return lo, hi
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
	summary := Summary{
		ChainID:       m.ChainID,
		Synthetic:     m.ChainID == nest.SyntheticChainID,
		FromBlock:     m.FromBlock,
		SealedThrough: m.SealedThrough,
		Rows:          m.Rows,
		Digest:        m.Digest,
		Tables:        map[string]uint64{},
		Incomplete:    slices.ContainsFunc(m.Cuts, func(c Cut) bool { return c.Incomplete }),
	}
	for table, segments := range m.Tables {
		var count uint64
		for _, s := range segments {
			count += s.Rows
		}
		summary.Tables[table] = count
	}
	return summary
}
