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
	s := &Source{
		EveryBlock: Header,
		Decode:     func(w *Window) { decoder.Decode(w.Blocks, w.Batch) },
	}

	if n.Blocks != nil {
		s.Tables = append(s.Tables, n.Blocks)
	}
	if n.Transactions != nil {
		s.Tables = append(s.Tables, n.Transactions)
		s.EveryBlock = Body
		s.HasRow = func(uint64, *evm.Transaction) bool { return true }
	}

	s.Doubt = func(d *Doubts) {
		for _, table := range s.Tables {
			d.addRecorded(table.Name, table)
		}
	}
	return []*Source{s}
}
