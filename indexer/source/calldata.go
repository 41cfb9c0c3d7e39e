package source

import (
	"github.com/mynah-indexer/mynah/indexer/decode"
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// calldataSources makes the tables of functions from the transactions that are sent to the nest's contracts.
func calldataSources(n *nest.Nest, family decode.Family) []*Source {
	if n.CallsRaw == nil {
		return nil
	}

	tables := []*rows.Schema{n.CallsRaw}
	for _, contract := range n.Sources {
		for _, function := range contract.Functions {
			tables = append(tables, function.Table)
		}
	}

	decoder := decode.NewBlocks(n, family)
	return []*Source{{
		Tables:       tables,
		EveryBlock:   Body,
		HasRow:       decoder.Wants,
		NeedsReceipt: decoder.Wants,
		Decode: func(w *Window) {
			calls := decoder.Wanted(w.Blocks)
			receipts := make([]evm.Receipt, len(calls))
			for i, call := range calls {
				receipts[i] = w.Receipts[call.Tx]
			}
			w.tally(decoder.DecodeCalls(calls, receipts, w.Batch))
		},
		Doubt: func(d *Doubts) { d.addRecorded("calls", tables...) },
	}}
}
