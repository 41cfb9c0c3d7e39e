package fetch

import (
	"errors"
	"fmt"

	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/proof"
)

// maxListedStateSync bounds Findings.StateSync.
const maxListedStateSync = 10_000

// Findings is what a run has proven, and what it could not.
type Findings struct {
	// First is the parent of the first block that was proven, and Last the last such block.
	// They are about the rows or, in a run that only searches, about the children.
	First *evm.Link `json:"first,omitempty"`
	Last  *evm.Link `json:"last,omitempty"`
	// Headers and Bodies count the blocks that were proven so far, and Overruled the answers of logs that they refuted.
	Headers   uint64 `json:"headers"`
	Bodies    uint64 `json:"bodies"`
	Overruled uint64 `json:"overruled"`
	// Recorded gives, for each table.column with a value that nothing proves, the first block that has one.
	Recorded map[string]uint64 `json:"recorded,omitempty"`
	// StateSync places the first of the logs that lie outside their receipts roots.
	StateSync []string `json:"state_sync,omitempty"`
}

// Add takes in the counts and the doubts of later blocks.
func (f *Findings) Add(more *Findings) {
	f.Headers += more.Headers
	f.Bodies += more.Bodies

	for column, block := range more.Recorded {
		if _, known := f.Recorded[column]; !known {
			f.Recorded[column] = block
		}
	}

	room := maxListedStateSync - len(f.StateSync)
	f.StateSync = append(f.StateSync, more.StateSync[:min(len(more.StateSync), room)]...)
}

// take adds the evidence of the next window of a scan that ends at block end. earlier is that
// of the window before, if any. setsFirst says that First is about this scan.
func (f *Findings) take(earlier, e *evidence, end uint64, setsFirst bool) error {
	first := e.blocks[0]
	last := e.blocks[len(e.blocks)-1].Link()

	if earlier != nil {
		parent := earlier.blocks[len(earlier.blocks)-1]
		if first.Parent != parent.Hash {
			return proof.Wrong(first.Number, "it is not the child of block %d, %s", parent.Number, parent.Hash)
		}
	}

	// The search for children and the rows must end in the same block.
	if last.Number == end {
		if f.Last != nil && f.Last.Number == end && *f.Last != last {
			return proof.Wrong(end, "it has two hashes, %s and %s", f.Last.Hash, last.Hash)
		}
		f.Last = &last
	}
	if setsFirst && (f.First == nil || first.Number <= f.First.Number) {
		f.First = &evm.Link{Number: max(first.Number, 1) - 1, Hash: first.Parent}
	}

	f.Add(&Findings{Headers: uint64(len(e.blocks)), Bodies: uint64(len(e.outcomes)), Recorded: e.recorded, StateSync: e.stateSync})
	if e.overruled {
		f.Overruled++
	}
	return nil
}

// explainProof tells a chain with rules of its own from one whose endpoints lie.
func (f *Fetcher) explainProof(err error) error {
	isListed := nest.ChainByID(f.nest.ChainID).Depth > 0
	if errors.Is(err, proof.ErrHeader) && f.Findings.Headers == 0 && !isListed {
		return fmt.Errorf("chain %d %w: its headers do not hash by Ethereum's rules: %s", f.nest.ChainID, proof.ErrUnknownRules, err.Error())
	}
	return err
}
