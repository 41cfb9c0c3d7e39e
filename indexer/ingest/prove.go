package ingest

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/ethereum/go-ethereum/core/types"

	"github.com/mynah-indexer/mynah/indexer/decode"
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/proof"
	"github.com/mynah-indexer/mynah/indexer/rpc"
)

// Findings is what a run has proven, and what it could not.
type Findings struct {
	// First is the parent of the first block whose rows, or in a search alone whose children, were proven, and Last the last such block.
	First *evm.Link `json:"first,omitempty"`
	Last  *evm.Link `json:"last,omitempty"`
	// Headers and Bodies count the blocks that were proven so far, and Overruled the answers of logs that they refuted.
	Headers   uint64 `json:"headers"`
	Bodies    uint64 `json:"bodies"`
	Overruled uint64 `json:"overruled"`
	// Recorded gives, for each table.column with a value that nothing proves, the first block that has one.
	Recorded map[string]uint64 `json:"recorded,omitempty"`
	// StateSync places the logs that lie outside their receipts roots, as far as maxListed.
	StateSync []string `json:"state_sync,omitempty"`
}

const maxListed = 10_000

// Add takes in the counts and the doubts of later blocks.
func (f *Findings) Add(more *Findings) {
	f.Headers, f.Bodies = f.Headers+more.Headers, f.Bodies+more.Bodies
	for column, block := range more.Recorded {
		if _, known := f.Recorded[column]; !known {
			f.Recorded[column] = block
		}
	}
	f.StateSync = append(f.StateSync, more.StateSync[:min(len(more.StateSync), maxListed-len(f.StateSync))]...)
}

// prover is the fetcher's part in proofs. Without findings it does nothing.
type prover struct {
	findings           *Findings
	strict, searchOnly bool
	// marks holds the bits that an address or a topic sets in a bloom.
	marks sync.Map
}

// evidence is a window's proven blocks.
type evidence struct {
	blocks   []*proof.Block
	outcomes map[uint64]proof.Outcome
	// forRows says that it is not a search for children.
	forRows   bool
	overruled bool
	recorded  map[string]uint64
	stateSync []string
}

func (e *evidence) block(number uint64) *proof.Block { return e.blocks[number-e.blocks[0].Number] }

func (e *evidence) read() (blocks []evm.Block) {
	for _, b := range e.blocks {
		blocks = append(blocks, b.Block)
	}
	return blocks
}

func (e *evidence) record(column string, block uint64) {
	if _, known := e.recorded[column]; !known {
		e.recorded[column] = block
	}
}

// confirms reports whether a receipt says nothing against the proven one.
func (e *evidence) confirms(p decode.Posting, r evm.Receipt) bool {
	proven := e.outcomes[p.Block.Number].Success
	if p.Tx.Index < uint64(len(proven)) && proven[p.Tx.Index] != nil {
		return r.Success != nil && *r.Success == *proven[p.Tx.Index]
	}
	if r.Success != nil {
		e.record("calls.success", p.Block.Number)
	}
	return true
}

// link takes in the windows of a scan in order, which ends at block end.
func (p *prover) link(before, e *evidence, end uint64) error {
	if e == nil {
		return nil
	}
	found, first, last := p.findings, e.blocks[0], e.blocks[len(e.blocks)-1].Link()
	if before != nil && first.Parent != before.blocks[len(before.blocks)-1].Hash {
		return proof.Wrong(first.Number, "it is not the child of block %d, %s", first.Number-1, before.blocks[len(before.blocks)-1].Hash)
	}
	if last.Number == end {
		if found.Last != nil && found.Last.Number == end && *found.Last != last {
			return proof.Wrong(end, "it has two hashes, %s and %s", found.Last.Hash, last.Hash)
		}
		found.Last = &last
	}
	if (e.forRows || p.searchOnly) && (found.First == nil || first.Number <= found.First.Number) {
		found.First = &evm.Link{Number: max(first.Number, 1) - 1, Hash: first.Parent}
	}
	if found.Add(&Findings{Headers: uint64(len(e.blocks)), Bodies: uint64(len(e.outcomes)), Recorded: e.recorded, StateSync: e.stateSync}); e.overruled {
		found.Overruled++
	}
	return nil
}

// explainProof tells a chain with rules of its own from one whose endpoints lie.
func (f *fetcher) explainProof(err error) error {
	if errors.Is(err, proof.ErrHeader) && f.findings.Headers == 0 && nest.ChainByID(f.nest.ChainID).Depth == 0 {
		return fmt.Errorf("chain %d %w: its headers do not hash by Ethereum's rules: %s", f.nest.ChainID, proof.ErrUnknownRules, err.Error())
	}
	return err
}

// inBloom reports whether a bloom has all three bits of a value.
func (p *prover) inBloom(bloom *types.Bloom, value []byte) bool {
	known, ok := p.marks.Load(string(value))
	if !ok {
		var alone types.Bloom
		var marks [][2]byte
		alone.Add(value)
		for i, bits := range alone {
			if bits != 0 {
				marks = append(marks, [2]byte{byte(i), bits})
			}
		}
		known, _ = p.marks.LoadOrStore(string(value), marks)
	}
	return !slices.ContainsFunc(known.([][2]byte), func(mark [2]byte) bool { return bloom[mark[0]]&mark[1] != mark[1] })
}

// mayMatch depends on the block alone, so that a replay needs the same evidence whatever its windows.
func (f *fetcher) mayMatch(interests []interest, b *proof.Block) bool {
	return slices.ContainsFunc(interests, func(in interest) bool {
		has := func(value []byte) bool { return b.Bloom == types.Bloom{} || f.inBloom(&b.Bloom, value) }
		if b.Number < in.start || !slices.ContainsFunc(in.topics, func(topic evm.Hash) bool { return has(topic[:]) }) {
			return false
		} else if !in.source.Template {
			return in.source.Address == nil || has(in.source.Address[:])
		}
		children := f.family[in.source].Before(b.Number + 1)
		return len(children) > maxListedChildren || slices.ContainsFunc(children, func(child decode.Child) bool { return has(child.Address[:]) })
	})
}

func (f *fetcher) wants(interests []interest) func(*evm.Log) bool {
	return func(log *evm.Log) bool {
		return log.NumTopics > 0 && slices.ContainsFunc(interests, func(in interest) bool {
			return log.Block >= in.start && slices.Contains(in.topics, log.Topics[0]) && f.family.Has(in.source, &log.Address, log.Block)
		})
	}
}

// logsOf returns a window's logs and, if the run is proving, its evidence.
func (f *fetcher) logsOf(interests []interest, from, to uint64, forRows bool) (logs rpc.Logs, e *evidence, err error) {
	var g gathering
	if f.findings != nil {
		g = gathering{fetcher: f, interests: interests, evidence: &evidence{outcomes: map[uint64]proof.Outcome{}, recorded: map[string]uint64{}, forRows: forRows}}
		if err := g.gather(from, to); err != nil {
			return logs, nil, err
		}
	}
	// The logs are asked for after the evidence, so that a replay prefers them: Polygon has some that only they hold.
	if logs, err = f.client.AllLogs(filters(interests, f.family, from, to)); err != nil || f.findings == nil {
		return logs, nil, err
	}
	err = g.judge(&logs)
	logs.Bytes += g.bytes / 4 // most of the evidence is dropped once it is checked
	return logs, g.evidence, err
}
