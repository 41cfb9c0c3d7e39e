package source

import (
	"github.com/mynah-indexer/mynah/indexer/decode"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// calldataSources makes the tables of functions from the transactions that are sent to the nest's contracts.
func calldataSources(n *nest.Nest, family decode.Family) []*Source {
	if n.CallsRaw == nil || n.InternalCalls {
		return nil
	}

	tables := calldataTables(n)
	decoder := decode.NewBlocks(n, family)
	return []*Source{{
		Tables:       tables,
		EveryBlock:   Body,
		HasRow:       decoder.Wants,
		NeedsReceipt: decoder.Wants,
		Decode: func(w *Window) {
			calls := decoder.Wanted(w.Blocks)
			for i := range calls {
				calls[i].Success = w.Receipts[calls[i].Tx].Success
			}
			w.tally(decoder.DecodeCalls(calls, w.Batch))
		},
		Doubt: func(d *Doubts) { d.addRecorded("calls", tables...) },
	}}
}

func calldataTables(n *nest.Nest) []*rows.Schema {
	tables := []*rows.Schema{n.CallsRaw}
	for _, contract := range n.Sources {
		for _, function := range contract.Functions {
			tables = append(tables, function.Table)
		}
	}
	return tables
}
