package source

import (
	"github.com/mynah-indexer/mynah/indexer/decode"
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// receiptSources makes the table receipts.
func receiptSources(n *nest.Nest, family decode.Family) []*Source {
	if n.Receipts == nil {
		return nil
	}

	s := &Source{
		Tables:       []*rows.Schema{n.Receipts},
		NeedsReceipt: func(_ uint64, tx *evm.Transaction) bool { return n.KeepsTransaction(tx) },
		ReadsFees:    true,
		Decode:       addReceipts,
		Doubt:        func(d *Doubts) { d.addRecorded("receipts", n.Receipts) },
	}
	s.readTransactions(n, family)
	return []*Source{s}
}

func addReceipts(w *Window) {
	table := w.Table(w.Nest.Receipts)
	for i := range w.Blocks {
		block := &w.Blocks[i]
		for j := range block.Transactions {
			tx := &block.Transactions[j]
			if w.Nest.KeepsTransaction(tx) {
				decode.AddReceipt(w.Nest, table, block, tx, w.Receipts[tx])
			}
		}
	}
}
