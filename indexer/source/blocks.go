package source

import (
	"github.com/mynah-indexer/mynah/indexer/decode"
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/nest"
)

// blockSources makes the tables blocks and transactions.
func blockSources(n *nest.Nest, family decode.Family) []*Source {
	if n.Blocks == nil && n.Transactions == nil {
		return nil
	}

	decoder := decode.NewBlocks(n, family)
	s := &Source{Decode: func(w *Window) { decoder.Decode(w.Blocks, w.Batch) }}

	if n.Blocks != nil {
		s.Tables = append(s.Tables, n.Blocks)
		s.EveryBlock = Header
	}
	if n.Transactions != nil {
		s.Tables = append(s.Tables, n.Transactions)
		s.readTransactions(n, family)
	}

	s.Doubt = func(d *Doubts) {
		for _, table := range s.Tables {
			d.addRecorded(table.Name, table)
		}
	}
	return []*Source{s}
}

// readTransactions asks for the transactions that the tables transactions and receipts are about.
func (s *Source) readTransactions(n *nest.Nest, family decode.Family) {
	// Which transactions have events is not known yet when a body is proven, so all count as having rows.
	s.HasRow = func(uint64, *evm.Transaction) bool { return true }

	if !n.OnlyForEvents {
		s.EveryBlock = Body
		return
	}

	s.EventBodies = true
	s.Logs = eventLogs(n)
	s.KeepLogs = decode.NewEvents(n, family).Wanted
}
