package audit

import (
	"strings"
	"testing"

	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/evm"
)

func TestPiecesOfAnotherForkDoNotJoin(t *testing.T) {
	piece := func(from, to uint64, search bool) Piece {
		return Piece{From: from, To: to, Search: search, Findings: &indexer.Findings{
			First: &evm.Link{Number: from - 1, Hash: evm.Hash{1, byte(from - 1)}}, Last: &evm.Link{Number: to, Hash: evm.Hash{1, byte(to)}}, Headers: to - from + 1,
		}}
	}
	for planted := -1; planted < 5; planted++ {
		pieces := []Piece{piece(1, 9, true), piece(10, 19, true), piece(20, 25, true), piece(15, 19, false), piece(20, 25, false)}
		if planted >= 0 {
			pieces[planted].Findings.Last.Hash[0] = 2
		}
		if all, problem := link(pieces); strings.Contains(problem, "not the chain") != (planted >= 0) || planted < 0 && all.Last.Number != 25 {
			t.Errorf("piece %d: %q", planted, problem)
		}
	}
}
