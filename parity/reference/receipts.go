package reference

import (
	"cmp"
	"strconv"
	"strings"
)

type receipt struct {
	BlockHash    string   `json:"blockHash"`
	Status       quantity `json:"status"`
	GasUsed      quantity `json:"gasUsed"`
	GasPrice     quantity `json:"effectiveGasPrice"`
	Contract     string   `json:"contractAddress"`
	BlobGasUsed  quantity `json:"blobGasUsed"`
	BlobGasPrice quantity `json:"blobGasPrice"`
	L1Fee        quantity `json:"l1Fee"`
	L1GasUsed    quantity `json:"l1GasUsed"`
	L1GasPrice   quantity `json:"l1GasPrice"`
	GasUsedForL1 quantity `json:"gasUsedForL1"`
}

// receiptOf gives an empty receipt for a transaction whose only one is of another block.
func (b *blockRows) receiptOf(tx *transaction, blockHash string) (*receipt, error) {
	r, err := ask[receipt](b.source, "eth_getTransactionReceipt", strings.ToLower(tx.Hash))
	if err == nil && r.BlockHash != "" && !strings.EqualFold(r.BlockHash, blockHash) {
		return &receipt{}, nil
	}
	return r, err
}

func (r *receipt) success() *string {
	if r.Status == "" {
		return nil
	}
	return new(strconv.FormatBool(r.Status != "0"))
}

func (r *receipt) ownColumns(tx *transaction) Row {
	row := Row{
		"success":             r.success(),
		"gas_used":            r.GasUsed.value(),
		"effective_gas_price": nil,
		"contract_address":    nil,
		"blob_gas_used":       nil,
		"blob_gas_price":      nil,
		"l1_fee":              r.L1Fee.value(),
		"l1_gas_used":         r.L1GasUsed.value(),
		"l1_gas_price":        r.L1GasPrice.value(),
		"gas_used_for_l1":     r.GasUsedForL1.value(),
	}

	if r.GasUsed != "" {
		row["effective_gas_price"] = cmp.Or(r.GasPrice.value(), tx.GasPrice.value())
	}
	if addressOrNull(tx.To) == nil && r.Status != "0" {
		row["contract_address"] = addressOrNull(r.Contract)
	}
	if tx.Type == "3" {
		row["blob_gas_used"] = r.BlobGasUsed.value()
		row["blob_gas_price"] = r.BlobGasPrice.value()
	}
	return row
}
