package reference

import (
	"cmp"
	"slices"
	"strings"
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

	var roots map[string]*frame
	if p.readsTraces() {
		roots, err = b.traces(transactions)
		if err != nil {
			return err
		}
	}

	for _, tx := range transactions {
		add := func(table string, row Row) {
			row["tx_hash"] = hexOrNull(tx.Hash)
			row["tx_index"] = tx.Index.value()
			b.add(table, b.stamp(row, body.Hash, body.Timestamp.value()))
		}

		if err := p.addTransaction(b, tx, body.Hash, add); err != nil {
			return err
		}
		if root := roots[tx.Hash]; root != nil {
			p.addFrame(b, tx, tx.ownFrame(root), []int{}, true, add)
		}
	}
	return nil
}

// addTransaction adds the rows that follow from a transaction and its receipt.
func (p *plan) addTransaction(b *blockRows, tx *transaction, blockHash string, add func(table string, row Row)) error {
	isKept := !p.extract.OnlyForEvents || b.logged[strings.ToLower(tx.Hash)]
	if isKept && p.extract.Transactions {
		add("transactions", tx.ownColumns())
	}
	if isKept && p.extract.Receipts {
		r, err := b.receiptOf(tx, blockHash)
		if err != nil {
			return err
		}
		add("receipts", r.ownColumns(tx))
	}

	if p.extract.InternalCalls {
		return nil
	}
	return p.topLevel.addCall(b, tx, blockHash, add)
}

func (tx *transaction) ownColumns() Row {
	return Row{
		"tx_from":                  addressOrNull(tx.From),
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
