package fetch

import (
	"cmp"

	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/proof"
)

// receipt returns a transaction's receipt from the answer that was proven, if that was read for rows.
func (e *evidence) receipt(block uint64, tx *evm.Transaction) (evm.Receipt, bool) {
	if e == nil {
		return evm.Receipt{}, false
	}

	read := e.outcomes[block].Read
	if tx.Index >= uint64(len(read)) || read[tx.Index].TxHash != tx.Hash {
		return evm.Receipt{}, false
	}
	return read[tx.Index], true
}

// confirms reports whether a transaction's receipt has the proven status. It notes
// each of the receipt's other values that the evidence does not bear out.
func (e *evidence) confirms(block uint64, tx *evm.Transaction, r evm.Receipt) bool {
	outcome := e.outcomes[block]

	// Only the transaction that Polygon's nodes make up has no receipt under the root.
	if tx.Index >= uint64(len(outcome.Receipts)) {
		e.record("calls.success", block)
		e.record("receipts.*", block)
		return true
	}

	proven := outcome.Receipts[tx.Index]
	if proven.Success != nil && !same(r.Success, proven.Success) {
		return false
	}
	if proven.Success == nil && r.Success != nil {
		e.record("calls.success", block)
		e.record("receipts.success", block)
	}

	if r.Fees != nil {
		for _, column := range unprovenFees(tx, r, proven, outcome.Rollup) {
			e.record("receipts."+column, block)
		}
	}
	return true
}

// unprovenFees lists the columns of the table receipts whose values do not follow from the evidence.
// No hash covers these values themselves, so one that differs is a doubt and not a forgery.
func unprovenFees(tx *evm.Transaction, r evm.Receipt, proven proof.Receipt, rollup proof.Rollup) []string {
	fees := r.Fees
	price := cmp.Or(fees.GasPrice, tx.GasPrice)
	creates := tx.To == nil && (r.Success == nil || *r.Success)

	// A row has the blob columns if the provider says that the transaction is of the type with blobs.
	const blobType = 3
	showsBlobs := same(tx.Type, new(uint64(blobType)))
	hasNoBlobs := proven.BlobGas == 0 && !showsBlobs

	columns := []struct {
		name   string
		proven bool
	}{
		{name: "gas_used", proven: same(fees.GasUsed, &proven.GasUsed)},
		{name: "effective_gas_price", proven: price != nil && same(price, proven.Price)},
		{name: "contract_address", proven: !creates || r.Contract != nil && same(r.Contract, proven.Created)},
		{name: "blob_gas_used", proven: hasNoBlobs || showsBlobs && same(fees.BlobGasUsed, &proven.BlobGas)},
		{name: "blob_gas_price", proven: hasNoBlobs || showsBlobs && proven.BlobPrice != nil && same(fees.BlobGasPrice, proven.BlobPrice)},

		// All that can be proven of these is that a chain has none.
		{name: "l1_fee", proven: !rollup.OPStack && fees.L1Fee == nil},
		{name: "l1_gas_used", proven: !rollup.OPStack && fees.L1GasUsed == nil},
		{name: "l1_gas_price", proven: !rollup.OPStack && fees.L1GasPrice == nil},
		{name: "gas_used_for_l1", proven: !rollup.Arbitrum && fees.GasUsedForL1 == nil},
	}

	var unproven []string
	for _, column := range columns {
		if !column.proven {
			unproven = append(unproven, column.name)
		}
	}
	return unproven
}

func same[T comparable](a, b *T) bool {
	return a != nil && b != nil && *a == *b
}
