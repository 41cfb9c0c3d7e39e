package decode

import (
	"cmp"

	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// blobTxType is the type of the transactions that carry blobs.
const blobTxType = 3

// AddReceipt appends a row to the table receipts. Nodes differ in what they fill in where
// a field does not apply, so the transaction decides that.
func AddReceipt(n *nest.Nest, table *rows.Table, block *evm.Block, tx *evm.Transaction, r evm.Receipt) {
	var fees evm.Fees
	if r.Fees != nil {
		fees = *r.Fees
		// Nodes from before EIP-1559 do not repeat the price in the receipt.
		fees.GasPrice = cmp.Or(fees.GasPrice, tx.GasPrice)
	}
	if tx.Type == nil || *tx.Type != blobTxType {
		fees.BlobGasUsed = nil
		fees.BlobGasPrice = nil
	}
	if tx.To != nil || r.Success != nil && !*r.Success {
		r.Contract = nil
	}

	c := addTxPosition(table, n.Timestamps, block, tx)
	addBool(&c[0], r.Success)
	addUint(&c[1], fees.GasUsed)
	addWide(&c[2], fees.GasPrice)
	addAddress(&c[3], r.Contract)
	addUint(&c[4], fees.BlobGasUsed)
	addWide(&c[5], fees.BlobGasPrice)
	addWide(&c[6], fees.L1Fee)
	addWide(&c[7], fees.L1GasUsed)
	addWide(&c[8], fees.L1GasPrice)
	addUint(&c[9], fees.GasUsedForL1)
}
