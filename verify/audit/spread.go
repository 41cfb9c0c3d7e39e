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

// Piece is what a strict replay of some blocks found.
type Piece struct {
	From, To uint64
	// Search says that the blocks were searched for factories' children, and gave no rows.
	Search   bool
	Findings *indexer.Findings
	// Checks is the piece's built-in parity.
	Checks []reports.Check
}

// Spread is an audit whose pieces were proven apart.
type Spread struct {
	Name string
	Nest *nest.Nest
	// ClaimedNest is the identity of the nest that the tapes say they ran, and Claims their sessions with digests.
	ClaimedNest string
	Claims      []*tapes.Session
	// Proven says that the tapes were recorded with proofs.
	Proven bool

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
	a := newAuditor(o)
	a.report.Note("tape", "%s", s.Name)
	a.takeNest(s.Nest, s.ClaimedNest)
	a.claims = s.Claims
	a.data = s.Data
	a.unproven = withoutProve

	problem := s.Refuted
	if problem == "" && s.Proven {
		a.findings, problem = link(s.Pieces)
	}
	if problem != "" {
		a.fail("evidence", problem)
		return a.report, nil
	}

	err := a.judge(ctx, func(sealed *segment.Dataset) error {
		a.report.Add(joinParity(s.Pieces))
		return a.checkPublished(sealed, s.Offered, "stored")
	})
	return a.report, err
}

// link adds up the pieces' findings, if all are on the chain of the last block.
func link(pieces []Piece) (all *indexer.Findings, problem string) {
	searchedNothing := func(p Piece) bool { return p.Search && (p.Findings == nil || p.Findings.Headers == 0) }
	pieces = slices.DeleteFunc(slices.Clone(pieces), searchedNothing)

	all = &indexer.Findings{Recorded: map[string]uint64{}}
	for _, p := range pieces {
		if p.Findings == nil || p.Findings.First == nil || p.Findings.Last == nil {
			return nil, fmt.Sprintf("nothing was proven of blocks %d to %d", p.From, p.To)
		}
		all.Add(p.Findings)
		all.Last = p.Findings.Last
	}

	// This goes down from the last block. A piece is on that block's chain if it ends at
	// a block that is known to be, and then so is the parent of its first block.
	known := map[uint64]evm.Hash{all.Last.Number: all.Last.Hash}
	slices.SortStableFunc(pieces, func(a, b Piece) int { return cmp.Compare(b.To, a.To) })
	for _, p := range pieces {
		last := p.Findings.Last
		if known[last.Number] != last.Hash {
			return nil, fmt.Sprintf("block %d is %s in the evidence of blocks %d to %d, which is not the chain of the blocks after it",
				last.Number, last.Hash, p.From, p.To)
		}

		parent := p.Findings.First
		if parent.Hash == (evm.Hash{}) {
			continue // The chain's first block has no parent.
		}
		if other, seen := known[parent.Number]; seen && other != parent.Hash {
			return nil, fmt.Sprintf("block %d has two hashes, %s and %s", parent.Number, other, parent.Hash)
		}
		known[parent.Number] = parent.Hash
	}
	return all, ""
}

// joinParity makes one check of the pieces' built-in parity.
func joinParity(pieces []Piece) reports.Check {
	const mostDetails = 50

	problems := reports.New("")
	compared := 0
	for _, p := range pieces {
		checks := slices.DeleteFunc(slices.Clone(p.Checks), parity.FoundNoRow)
		if len(checks) > 0 {
			compared++
		}

		for _, check := range checks {
			if check.Status != reports.Pass {
				check.Summary = fmt.Sprintf("%s, blocks %d to %d: %s", check.Name, p.From, p.To, check.Summary)
				problems.Add(check)
			}
		}
	}

	joined := reports.Check{Name: "built-in parity"}
	switch {
	case len(problems.Checks) > 0:
		joined.Status = problems.Status
		joined.Summary = problems.Checks[0].Summary
		for _, check := range problems.Checks[1:min(len(problems.Checks), mostDetails)] {
			joined.Details = append(joined.Details, check.Summary)
		}
	case compared == 0:
		joined.Status = reports.Unclear
		joined.Summary = "nothing was compared: there is no row"
	default:
		joined.Status = reports.Pass
		joined.Summary = fmt.Sprintf("go-ethereum decodes the same rows in all %d spans that have any", compared)
	}
	return joined
}
