package fetch

import (
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/proof"
	"github.com/mynah-indexer/mynah/indexer/source"
)

const (
	// maxListedStateSync bounds Findings.StateSync.
	maxListedStateSync = 10_000
	// maxUnansweredSize bounds the memory of Findings.Unanswered.
	maxUnansweredSize = 32 << 20
)

// Findings is what a run has proven, and what it could not.
type Findings struct {
	// First is the parent of the first block that was proven, and Last the last such block.
	// They are about the rows or, in a run that only searches, about the children.
	First *evm.Link `json:"first,omitempty"`
	Last  *evm.Link `json:"last,omitempty"`
	// Headers and Bodies count the blocks that were proven so far, and Overruled the windows in which an answer was refuted.
	Headers   uint64 `json:"headers"`
	Bodies    uint64 `json:"bodies"`
	Overruled uint64 `json:"overruled"`
	// Recorded gives, for each table.column with a value that nothing proves, the first block that has one.
	Recorded map[string]uint64 `json:"recorded,omitempty"`
	// StateSync places the first of the logs that lie outside their receipts roots.
	StateSync []string `json:"state_sync,omitempty"`
	// Calls says, by table, how many results of contract calls were proven.
	Calls map[string]source.CallStanding `json:"calls,omitempty"`

	// Unanswered has the first of the proven calls whose answers were rejected when they were
	// recorded, and so are not on the tape. Only a strict run keeps them.
	Unanswered     []ProvenCall `json:"-"`
	unansweredSize int
}

// ProvenCall is a contract call, and what running it on proven state gives.
type ProvenCall struct {
	Call   evm.Call
	Result evm.CallResult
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

	for table, standing := range more.Calls {
		if f.Calls == nil {
			f.Calls = map[string]source.CallStanding{}
		}
		f.Calls[table] = f.Calls[table].Plus(standing)
	}

	const overhead = 128
	for _, proven := range more.Unanswered {
		f.unansweredSize += overhead + len(proven.Call.Data) + len(proven.Result.Data)
		if f.unansweredSize <= maxUnansweredSize {
			f.Unanswered = append(f.Unanswered, proven)
		}
	}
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

	f.Add(&Findings{
		Headers:    uint64(len(e.blocks)),
		Bodies:     uint64(len(e.outcomes)),
		Recorded:   e.recorded,
		StateSync:  e.stateSync,
		Calls:      e.calls,
		Unanswered: e.unanswered,
	})
	if e.overruled {
		f.Overruled++
	}
	return nil
}
