package verify

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sort"

	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
	"github.com/mynah-indexer/mynah/reports"
)

const (
	// stretchesOfEachKind is how many stretches are spread over the blocks, and how many over the rows.
	stretchesOfEachKind = 32
	// stretchRows and stretchBlocks bound one stretch.
	stretchRows   = 1000
	stretchBlocks = 10_000
	// mostListed bounds the differences that a report lists.
	mostListed = 10
)

// ChainOptions says how to hold a dataset against the chain.
type ChainOptions struct {
	World    indexer.World
	Settings indexer.Settings
	// All fetches every sealed block. Otherwise Seed picks a sample.
	All  bool
	Seed uint64
	// GoLive lets a dataset that was built from a tape go on from endpoints, if it passes.
	GoLive bool
}

// Mismatch is a window of blocks in which the chain gives other rows than a dataset has.
type Mismatch struct {
	// First is the first block of the window that differs, and To the window's last.
	First uint64 `json:"first_block"`
	To    uint64 `json:"to_block"`
	// Stored and Fetched count the rows of those blocks.
	Stored  int `json:"stored_rows"`
	Fetched int `json:"fetched_rows"`
}

// Chain fetches some of a dataset's sealed blocks again, and compares their rows with the stored ones.
func Chain(ctx context.Context, s Subject, o ChainOptions) (*reports.Report, error) {
	r, err := s.open(ctx, "verify chain")
	if err != nil {
		return nil, err
	}
	snap, err := s.Source().Take(ctx)
	if err != nil {
		return nil, err
	}
	defer snap.Release()

	if snap.Sealed == nil {
		r.Add(unclear("rows", "nothing was compared: no block is sealed yet"))
		return r, nil
	}
	stretches := []indexer.Stretch{{From: snap.Sealed.FromBlock, To: snap.Sealed.SealedThrough}}
	if !o.All {
		stretches = pickStretches(snap.Sealed.Manifest, o.Seed)
	}

	c := comparison{snap: snap, nest: s.Nest}
	stats, err := indexer.Sample(ctx, o.World, s.Nest, o.Settings, indexer.Sampler{Stretches: stretches, Take: c.take, Forget: c.forget})
	if err != nil {
		return nil, err
	}

	r.Note("calls", "%d", stats.Calls)
	r.Add(c.judge(stretches))
	if o.GoLive && r.Status == reports.Pass {
		r.Note("origin", "backfill and run may continue it from endpoints")
		return r, segment.MarkChecked(o.World.FS, s.Data, snap.Sealed.Digest)
	}
	return r, nil
}

// pickStretches samples a dataset in two ways. Stretches that are spread over its blocks find
// rows that are missing altogether, and those that are spread over its rows find lists that were cut.
func pickStretches(m *segment.Manifest, seed uint64) []indexer.Stretch {
	random := rand.New(rand.NewPCG(seed, 0))
	blocks := m.SealedThrough - m.FromBlock + 1

	var stretches []indexer.Stretch
	add := func(start uint64) {
		cut := m.Cuts[sort.Search(len(m.Cuts), func(i int) bool { return m.Cuts[i].To >= start })]
		width := (cut.To - cut.From + 1) * stretchRows / max(cut.Rows, 1)
		width = max(1, min(width, stretchBlocks))
		stretches = append(stretches, indexer.Stretch{From: start, To: min(start+width-1, m.SealedThrough)})
	}

	// A pruned node leaves out the first blocks.
	add(m.FromBlock)
	for i := range stretchesOfEachKind {
		share := (float64(i) + random.Float64()) / stretchesOfEachKind
		add(m.FromBlock + min(uint64(share*float64(blocks)), blocks-1))

		if m.Rows > 0 {
			cut := cutWithRow(m, uint64(share*float64(m.Rows)))
			add(cut.From + random.Uint64N(cut.To-cut.From+1))
		}
	}
	return joined(stretches)
}

// cutWithRow returns the cut that has a dataset's nth row.
func cutWithRow(m *segment.Manifest, nth uint64) segment.Cut {
	for _, cut := range m.Cuts {
		if nth < cut.Rows {
			return cut
		}
		nth -= cut.Rows
	}
	return m.Cuts[len(m.Cuts)-1]
}

// joined sorts stretches, and makes one of those that touch.
func joined(stretches []indexer.Stretch) []indexer.Stretch {
	slices.SortFunc(stretches, func(a, b indexer.Stretch) int { return cmp.Compare(a.From, b.From) })

	all := stretches[:1]
	for _, next := range stretches[1:] {
		last := &all[len(all)-1]
		if next.From <= last.To+1 {
			last.To = max(last.To, next.To)
		} else {
			all = append(all, next)
		}
	}
	return all
}

// comparison holds fetched windows against a snapshot.
type comparison struct {
	snap       *snapshot.Snapshot
	nest       *nest.Nest
	mismatches []Mismatch
	// lacksDocuments says that some blocks were compared without their derived tables.
	lacksDocuments bool
}

func (c *comparison) take(fetched *rows.Batch) error {
	return c.snap.Read(fetched.From, fetched.To, snapshot.AllTables, func(stored *rows.Batch) error {
		from, to := stored.From, stored.To
		fetched := fetched.Slice(from, to)

		// A document may have reached one side only.
		if c.snap.CutAt(from).Incomplete || len(c.nest.Unresolved(fetched, from, to)) > 0 {
			c.lacksDocuments = true
			c.dropDerived(stored)
			c.dropDerived(fetched)
		}

		storedTree := stored.Leaves()
		fetchedTree := fetched.Leaves()
		differsThrough := func(block uint64) bool {
			return storedTree.Between(from, block).Digest(from, block) != fetchedTree.Between(from, block).Digest(from, block)
		}
		if !differsThrough(to) {
			return nil
		}

		first := from + uint64(sort.Search(int(to-from), func(i int) bool { return differsThrough(from + uint64(i)) }))
		c.mismatches = append(c.mismatches, Mismatch{
			First:   first,
			To:      to,
			Stored:  stored.Slice(first, to).Len(),
			Fetched: fetched.Slice(first, to).Len(),
		})
		return nil
	})
}

func (c *comparison) dropDerived(batch *rows.Batch) {
	for _, table := range batch.Tables {
		if c.nest.IsDerived(table.Schema) {
			table.Truncate(0)
		}
	}
}

func (c *comparison) forget(from uint64) {
	c.mismatches = slices.DeleteFunc(c.mismatches, func(m Mismatch) bool { return m.First >= from })
}

func (c *comparison) judge(stretches []indexer.Stretch) reports.Check {
	sealed := c.snap.Sealed
	total := sealed.SealedThrough - sealed.FromBlock + 1
	var sampled uint64
	for _, stretch := range stretches {
		sampled += stretch.To - stretch.From + 1
	}

	if len(c.mismatches) == 0 && c.lacksDocuments {
		return unclear("rows", "documents are unresolved, in the dataset or now, so the tables that follow from other tables were not all compared; the others agree")
	}
	if len(c.mismatches) == 0 {
		return reports.Judge("rows", fmt.Sprintf("the endpoints give the same rows in %d of the %d sealed blocks", sampled, total), nil)
	}

	check := reports.Check{Name: "rows", Status: reports.Fail, Data: c.mismatches}
	first := c.mismatches[0].First
	check.Summary = fmt.Sprintf("the endpoints give other rows, first in block %d (%d of the %d sealed blocks were compared)", first, sampled, total)
	for _, m := range c.mismatches[:min(len(c.mismatches), mostListed)] {
		check.Details = append(check.Details, fmt.Sprintf("blocks %d to %d: %d rows are stored, and the endpoints give %d", m.First, m.To, m.Stored, m.Fetched))
	}

	var remedy string
	switch {
	case first == sealed.FromBlock:
		remedy = "backfill again, into a new data folder"
	case sampled < total:
		remedy = "earlier blocks may differ too: `mynah verify chain --all` finds the first, or backfill again into a new data folder"
	default:
		remedy = fmt.Sprintf("run `mynah rewind --to %d`, and backfill again", first-1)
	}
	check.Details = append(check.Details, remedy)
	return check
}
