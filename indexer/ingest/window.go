package ingest

import (
	"context"
	"fmt"
	"slices"

	"github.com/mynah-indexer/mynah/indexer/decode"
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/proof"
	"github.com/mynah-indexer/mynah/indexer/rpc"
)

// A window of several blocks is dropped for a shorter one at WindowBudget bytes. One block may reach blockBudget.
const (
	WindowBudget = 48 << 20
	blockBudget  = decode.MaxBatch
)

// assembly is one try at making a window's rows.
type assembly struct {
	*fetcher
	decoded
	from, to uint64

	logs   []evm.Log
	blocks []evm.Block
	// sources is the answers that must agree on which fork the window is.
	sources []rpc.Source
	bytes   int
	// tooLarge says that decoding stopped at its limit.
	tooLarge bool
}

func (a *assembly) run() error {
	answer, evidence, err := a.logsOf(a.interests, a.from, a.to, true)
	if a.evidence = evidence; err != nil {
		return err
	}
	a.sources, a.bytes, a.Duplicates = answer.Sources, answer.Bytes, answer.Duplicates
	var undated []uint64
	if err := a.loop.Do(func() error {
		if a.logs = answer.Logs; !a.needsBlocks() && len(undatedBlocks(a.logs)) == 0 && rpc.OneFork(a.logs) == nil {
			return nil // no stranger's log can cause a request or a failure, and decoding leaves them out
		}
		if a.logs = a.events.Wanted(answer.Logs); a.nest.Timestamps {
			undated = undatedBlocks(a.logs)
		}
		return rpc.OneFork(a.logs)
	}); err != nil {
		return a.forked(err)
	}
	if err := a.fetchBlocks(undated); err != nil {
		return err
	}
	postings := a.bodies.Wanted(a.blocks)
	receipts, err := a.fetchReceipts(postings)
	if err != nil {
		return err
	}
	a.batch = a.newBatch(a.from, a.to)
	a.loop.Offload(func(context.Context) {
		a.tally(a.events.Decode(a.logs, a.batch))
		answer.Release()
		a.tally(a.bodies.DecodeCalls(postings, receipts, a.batch))
		a.bodies.Decode(a.blocks, a.batch)
		if len(a.nest.Samples)+len(a.nest.Derived) == 0 {
			a.prehash()
		}
	})
	if a.tooLarge {
		return rpc.ErrOverBudget
	}
	return a.derive()
}

// prehash does, side by side with other windows, what the one writer would have to.
func (a *assembly) prehash() {
	if a.settings.Path == Pipelined {
		a.batch.Leaves()
	}
}

func (a *assembly) tally(t decode.Tally) {
	a.add(Oddities{Raw: t.Raw, DirtyAddresses: t.DirtyAddresses})
	a.tooLarge = a.tooLarge || t.TooLarge
}

func (a *assembly) forked(err error) error { return &forkError{err, a.sources} }

func (a *assembly) budget() int {
	if a.from == a.to {
		return blockBudget
	}
	return WindowBudget
}

// needsBlocks reports whether the window has blocks for more than dating its logs.
func (a *assembly) needsBlocks() bool {
	return a.evidence != nil || a.nest.Blocks != nil || a.nest.Transactions != nil || a.nest.CallsRaw != nil || len(a.nest.Samples) > 0
}

// fetchBlocks gets every block if the nest reads them all, else the headers that rows need.
func (a *assembly) fetchBlocks(numbers []uint64) error {
	if a.evidence != nil {
		a.blocks = a.evidence.read()
		return applyHeaders(a.logs, a.blocks)
	}
	full := a.nest.Transactions != nil || a.nest.CallsRaw != nil
	for _, call := range a.nest.Samples {
		for _, q := range decode.SampleQuestions(call, a.from, a.to) {
			numbers = append(numbers, q.Block)
		}
	}
	every := full || a.nest.Blocks != nil
	for block := a.from; every && block <= a.to; block++ {
		numbers = append(numbers, block)
	}
	slices.Sort(numbers)
	budget := 0
	if every { // headers that only date logs are parsed and dropped, so they take no room
		budget = a.budget()
	}
	fetched, err := a.client.Blocks(slices.Compact(numbers), full, budget)
	if err != nil {
		return err
	}
	if a.blocks, a.sources = fetched.Values, append(a.sources, fetched.Sources...); every {
		a.bytes += fetched.Bytes
	}
	for i := 1; i < len(a.blocks); i++ {
		if parent, b := &a.blocks[i-1], &a.blocks[i]; b.Number == parent.Number+1 && b.Parent != parent.Hash && b.Parent != (evm.Hash{}) {
			return a.forked(fmt.Errorf("block %d is not the child of block %d, %s", b.Number, parent.Number, parent.Hash))
		}
	}
	if err := applyHeaders(a.logs, a.blocks); err != nil {
		return a.forked(err)
	}
	return nil
}

func (a *assembly) fetchReceipts(postings []decode.Posting) ([]evm.Receipt, error) {
	hashes := make([]evm.Hash, len(postings))
	for i, p := range postings {
		hashes[i] = p.Tx.Hash
	}
	fetched, err := a.client.Receipts(hashes)
	if err != nil {
		return nil, err
	}
	a.sources = append(a.sources, fetched.Sources...)
	for i, r := range fetched.Values {
		if block := postings[i].Block; r.BlockHash != block.Hash {
			return nil, a.forked(fmt.Errorf("transaction %s is in block %d, %s, but its receipt is from %s", r.TxHash, block.Number, block.Hash, r.BlockHash))
		} else if a.evidence != nil && !a.evidence.confirms(postings[i], r) {
			return nil, a.forked(proof.Wrong(block.Number, "the receipt of %s is not the proven one", r.TxHash))
		}
	}
	return fetched.Values, nil
}
