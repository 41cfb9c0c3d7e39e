package audit

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/parity"
	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/tapes"
)

// Piece is what a strict replay of some blocks found: of their rows, or in the search of them for children.
type Piece struct {
	From, To uint64
	Search   bool
	Findings *indexer.Findings
	Checks   []reports.Check
}

// Spread is an audit whose pieces were proven apart.
type Spread struct {
	Name        string
	Nest        *nest.Nest
	ClaimedNest string
	Claims      []*tapes.Session
	Proven      bool
	// Refuted says why a piece failed, if one did. Otherwise Data holds the rows of all Pieces, which are in order.
	Refuted string
	Data    string
	Pieces  []Piece
	// Offered, if set, holds the dataset that is published with the tapes.
	Offered string
}

// Join links the pieces' proofs to each other and to the trusted hash, and judges the rows as Tape does.
func Join(ctx context.Context, s Spread, o Options) (*reports.Report, error) {
	o.FS = vfs.Default
	a := auditor{Options: o, Result: Result{Report: reports.New("audit")}, nest: s.Nest, data: s.Data, unproven: withoutProve}
	a.Note("tape", "%s", s.Name)
	if a.describeNest(); s.Refuted == "" && s.Proven {
		a.Findings, s.Refuted = link(s.Pieces)
	}
	if s.Refuted != "" {
		a.Add(reports.Judge("evidence", "", []string{s.Refuted}))
		return a.Report, nil
	}
	sameNest := s.ClaimedNest == a.nest.Identity()
	a.nest = Tamed(a.nest)
	return a.Report, a.judge(ctx, s.Claims, sameNest, func(d *segment.Dataset) error {
		a.Add(joinParity(s.Pieces))
		return a.checkPublished(d, s.Offered, "stored")
	})
}

// link goes down from the last block. A piece is on that block's chain if it ends at a block known to be, and then so is the block before it.
func link(pieces []Piece) (all *indexer.Findings, problem string) {
	all = &indexer.Findings{Recorded: map[string]uint64{}}
	pieces = slices.DeleteFunc(slices.Clone(pieces), func(p Piece) bool { return p.Search && (p.Findings == nil || p.Findings.Headers == 0) })
	for _, p := range pieces {
		if p.Findings == nil || p.Findings.First == nil || p.Findings.Last == nil {
			return nil, fmt.Sprintf("nothing was proven of blocks %d to %d", p.From, p.To)
		}
		all.Add(p.Findings)
	}
	all.Last = pieces[len(pieces)-1].Findings.Last
	known := map[uint64]evm.Hash{all.Last.Number: all.Last.Hash}
	slices.SortStableFunc(pieces, func(a, b Piece) int { return cmp.Compare(b.To, a.To) })
	for _, p := range pieces {
		first, last := p.Findings.First, p.Findings.Last
		if known[last.Number] != last.Hash {
			return nil, fmt.Sprintf("block %d is %s in the evidence of blocks %d to %d, which is not the chain of the blocks after it", last.Number, last.Hash, p.From, p.To)
		} else if first.Hash == (evm.Hash{}) { // the chain's first block has no parent
			continue
		} else if other, seen := known[first.Number]; seen && other != first.Hash {
			return nil, fmt.Sprintf("block %d has two hashes, %s and %s", first.Number, other, first.Hash)
		}
		known[first.Number] = first.Hash
	}
	return all, ""
}

func joinParity(pieces []Piece) reports.Check {
	const mostDetails = 50
	all, compared := reports.New(""), 0
	for _, p := range pieces {
		p.Checks = slices.DeleteFunc(p.Checks, parity.FoundNoRow)
		for _, check := range p.Checks {
			if check.Status != reports.Pass {
				check.Summary = fmt.Sprintf("%s, blocks %d to %d: %s", check.Name, p.From, p.To, check.Summary)
				all.Add(check)
			}
		}
		compared += min(len(p.Checks), 1)
	}
	joined := reports.Check{Name: "built-in parity", Status: reports.Pass, Summary: fmt.Sprintf("go-ethereum decodes the same rows in all %d spans that have any", compared)}
	if len(all.Checks) > 0 {
		joined.Status, joined.Summary = all.Status, all.Checks[0].Summary
		for _, check := range all.Checks[1:min(len(all.Checks), mostDetails)] {
			joined.Details = append(joined.Details, check.Summary)
		}
	} else if compared == 0 {
		joined.Status, joined.Summary = reports.Unclear, "nothing was compared: there is no row"
	}
	return joined
}
