package reference

import (
	"cmp"
	"slices"
)

type blockBody struct {
	Hash         string         `json:"hash"`
	Timestamp    quantity       `json:"timestamp"`
	Transactions []*transaction `json:"transactions"`
}

type transaction struct {
	Hash        string   `json:"hash"`
	Index       quantity `json:"transactionIndex"`
	From        string   `json:"from"`
	To          string   `json:"to"`
	Type        quantity `json:"type"`
	Nonce       quantity `json:"nonce"`
	Value       quantity `json:"value"`
	Gas         quantity `json:"gas"`
	GasPrice    quantity `json:"gasPrice"`
	MaxFee      quantity `json:"maxFeePerGas"`
	PriorityFee quantity `json:"maxPriorityFeePerGas"`
	Input       string   `json:"input"`
}

func (p *plan) addBody(b *blockRows) error {
	body, err := ask[blockBody](b.source, "eth_getBlockByNumber", hexNumber(b.number), true)
	if err != nil {
		return err
	}

	transactions := slices.DeleteFunc(body.Transactions, func(tx *transaction) bool { return tx == nil })
	slices.SortStableFunc(transactions, func(x, y *transaction) int { return cmp.Compare(x.Index.rank(), y.Index.rank()) })

	for _, tx := range transactions {
		add := func(table string, row Row) {
			row["tx_hash"] = hexOrNull(tx.Hash)
			row["tx_index"] = tx.Index.value()
			row["tx_from"] = addressOrNull(tx.From)
			b.add(table, b.stamp(row, body.Hash, body.Timestamp.value()))
		}

		if p.extract.Transactions {
			add("transactions", tx.ownColumns())
		}
		if err := p.topLevel.addCall(b, tx, add); err != nil {
			return err
		}
	}
	return nil
}

func (tx *transaction) ownColumns() Row {
	return Row{
		"tx_to":                    addressOrNull(tx.To),
		"type":                     tx.Type.value(),
		"nonce":                    tx.Nonce.value(),
		"value":                    tx.Value.value(),
		"gas":                      tx.Gas.value(),
		"gas_price":                tx.GasPrice.value(),
		"max_fee_per_gas":          tx.MaxFee.value(),
		"max_priority_fee_per_gas": tx.PriorityFee.value(),
		"input":                    hexOrNull(tx.Input),
	}
}
