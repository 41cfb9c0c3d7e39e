package decode

import (
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// Blocks decodes blocks, their transactions and the calldata in those. It is safe for concurrent use.
type Blocks struct {
	nest       *nest.Nest
	bySelector map[selector]*routes
	// anySelector holds the sources that want every call, whatever its selector.
	anySelector routes
}

// NewBlocks compiles the decoders of a nest's functions.
func NewBlocks(n *nest.Nest, family Family) *Blocks {
	b := &Blocks{nest: n, bySelector: map[selector]*routes{}}
	for _, s := range n.Sources {
		for _, function := range s.Functions {
			addRoute(b.bySelector, selector(function.ID[:]), newRoute(n, family, s, function))
		}
		if s.AnySelector {
			b.anySelector.add(route{emitters: family.emittersOf(s)})
		}
	}
	return b
}

// Decode appends the rows of the tables blocks and transactions, if the nest has them.
func (b *Blocks) Decode(blocks []evm.Block, batch *rows.Batch) {
	if b.nest.Blocks != nil {
		table := batch.Tables[b.nest.TableIndex(b.nest.Blocks)]
		for i := range blocks {
			addBlock(table, &blocks[i])
		}
	}

	if b.nest.Transactions != nil {
		table := batch.Tables[b.nest.TableIndex(b.nest.Transactions)]
		for i := range blocks {
			for j := range blocks[i].Transactions {
				tx := &blocks[i].Transactions[j]
				if b.nest.KeepsTransaction(tx) {
					b.addTransaction(table, &blocks[i], tx)
				}
			}
		}
	}
}

func addBlock(table *rows.Table, block *evm.Block) {
	var count *uint64
	if block.Listed {
		count = new(uint64(block.TransactionCount))
	}

	c := addBlockPosition(table, true, block.Number, &block.Hash, block.Time)
	c[0].AddHex(block.Parent[:])
	addAddress(&c[1], block.Miner)
	addUint(&c[2], block.GasUsed)
	addUint(&c[3], block.GasLimit)
	addWide(&c[4], block.BaseFee)
	addUint(&c[5], block.Size)
	addUint(&c[6], count)
}

func (b *Blocks) addTransaction(table *rows.Table, block *evm.Block, tx *evm.Transaction) {
	c := addTxPosition(table, b.nest.Timestamps, block, tx)
	addAddress(&c[0], tx.From)
	addAddress(&c[1], tx.To)
	addUint(&c[2], tx.Type)
	addWide(&c[3], tx.Nonce)
	addWide(&c[4], tx.Value)
	addUint(&c[5], tx.Gas)
	addWide(&c[6], tx.GasPrice)
	addWide(&c[7], tx.MaxFee)
	addWide(&c[8], tx.MaxPriority)
	addBytes(&c[9], tx.Input)
}
