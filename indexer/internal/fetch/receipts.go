package fetch

import (
	"fmt"
	"slices"

	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/proof"
	"github.com/mynah-indexer/mynah/indexer/rpc"
)

// fetchReceipts gets the receipts that the sources need.
func (a *assembly) fetchReceipts() error {
	f, w := a.fetcher, &a.window

	var transactions []*evm.Transaction
	var places []rpc.TxPlace
	for i := range w.Blocks {
		block := &w.Blocks[i]
		for j := range block.Transactions {
			tx := &block.Transactions[j]
			if !f.sources.NeedsReceipt(block.Number, tx) {
				continue
			}
			if w.Receipts == nil {
				w.Receipts = map[*evm.Transaction]evm.Receipt{}
			}

			// A second answer for a proven block would take the proven one's place on a tape.
			proven, found := a.evidence.receipt(block.Number, tx)
			if !found {
				transactions = append(transactions, tx)
				places = append(places, rpc.TxPlace{Block: block.Number, Hash: tx.Hash})
				continue
			}

			var err error
			w.Receipts[tx], err = a.checkReceipt(block, tx, proven)
			if err != nil {
				return err
			}
		}
	}
	if len(places) == 0 {
		return nil
	}

	fetched, err := f.Clients.Chain.Receipts(places, f.sources.ReadsFees())
	if err != nil {
		return err
	}
	a.origins = append(a.origins, fetched.Origins...)
	if f.sources.ReadsFees() {
		a.bytes += fetched.Bytes
	}

	for i, tx := range transactions {
		block := rpc.FindBlock(w.Blocks, places[i].Block)
		w.Receipts[tx], err = a.checkReceipt(block, tx, fetched.Values[i])
		if err != nil {
			return err
		}
	}
	return nil
}

// checkReceipt returns the receipt that counts for a transaction in a block.
func (a *assembly) checkReceipt(block *evm.Block, tx *evm.Transaction, r evm.Receipt) (evm.Receipt, error) {
	if r.BlockHash != block.Hash {
		repeated, err := a.isRepeated(block, r)
		if err != nil {
			return r, err
		}
		if !repeated {
			return r, a.forked(fmt.Errorf("transaction %s is in block %d, %s, but its receipt is from %s", r.TxHash, block.Number, block.Hash, r.BlockHash))
		}
		r = evm.Receipt{TxHash: tx.Hash, BlockHash: block.Hash, Block: block.Number}
	}

	if a.evidence != nil && !a.evidence.confirms(block.Number, tx, r) {
		return r, a.forked(proof.Wrong(block.Number, "the receipt of %s is not the proven one", r.TxHash))
	}
	return r, nil
}

// isRepeated reports whether a receipt from another block is right: that block is on the chain,
// and lists the transaction too. Moonbeam has such transactions, with one receipt for both blocks.
func (a *assembly) isRepeated(block *evm.Block, r evm.Receipt) (bool, error) {
	if r.Block == block.Number || a.evidence != nil {
		return false, nil
	}

	other := rpc.FindBlock(a.window.Blocks, r.Block)
	if other == nil {
		fetched, err := a.fetcher.Clients.Chain.Blocks([]uint64{r.Block}, true, 0)
		if err != nil {
			return false, err
		}
		other = rpc.FindBlock(fetched.Values, r.Block)
	}

	if other == nil || other.Hash != r.BlockHash {
		return false, nil
	}
	return slices.ContainsFunc(other.Transactions, func(tx evm.Transaction) bool { return tx.Hash == r.TxHash }), nil
}
