package rpc

import (
	"fmt"
	"slices"

	"github.com/mynah-indexer/mynah/indexer/env"
	"github.com/mynah-indexer/mynah/indexer/evm"
)

// TxPlace is a transaction in a block.
type TxPlace struct {
	Block uint64
	Hash  evm.Hash
}

// Receipts returns how transactions ended.
//
// It asks for them by hash. go-ethereum answers null for a transaction that is older than its
// index of hashes, so a receipt that is null is taken from those of its block.
func (c *Client) Receipts(places []TxPlace) (Fetched[evm.Receipt], error) {
	all, err := c.receiptsIfAny(places)
	if err != nil {
		return all, err
	}

	lacking := func() (positions []int, wanted []TxPlace) {
		for i, place := range places {
			if all.Values[i].TxHash != place.Hash {
				positions = append(positions, i)
				wanted = append(wanted, place)
			}
		}
		return positions, wanted
	}
	take := func(positions []int, more Fetched[evm.Receipt]) {
		for n, i := range positions {
			all.Values[i] = more.Values[n]
		}
		all.Origins = append(all.Origins, more.Origins...)
	}

	positions, wanted := lacking()
	if len(wanted) == 0 {
		return all, nil
	}
	if !c.noBlockReceipts {
		more, err := c.receiptsByBlock(wanted)
		c.noBlockReceipts = isUnserved(err)
		if err != nil && !c.noBlockReceipts && !env.IsMiss(err) {
			return all, err
		}
		take(positions, more)
	}

	// For the rest, a null is a failure like any other.
	positions, wanted = lacking()
	more, err := c.receiptBatch(wanted).fetch(c)
	take(positions, more)
	return all, err
}

// receiptsIfAny leaves a receipt empty if it is null.
func (c *Client) receiptsIfAny(places []TxPlace) (Fetched[evm.Receipt], error) {
	b := c.receiptBatch(places)
	b.accept = func(f *Failure) (evm.Receipt, bool) { return evm.Receipt{}, f == nullResult }
	return b.fetch(c)
}

func (c *Client) receiptBatch(places []TxPlace) batch[evm.Receipt] {
	return batch[evm.Receipt]{
		method: "eth_getTransactionReceipt",
		size:   len(places),
		params: func(i int, _ *endpoint) []byte { return fmt.Appendf(nil, `["%s"]`, places[i].Hash.Hex()) },
		what:   func(i int) string { return "transaction " + places[i].Hash.Hex() },
		parse:  (*scanner).receipt,
		check: func(i int, r *evm.Receipt) error {
			if r.TxHash != places[i].Hash {
				return fmt.Errorf("it answered with the receipt of %s", r.TxHash)
			}
			return nil
		},
	}
}

// receiptsByBlock leaves a receipt empty if those of its block do not have it.
func (c *Client) receiptsByBlock(places []TxPlace) (Fetched[evm.Receipt], error) {
	var numbers []uint64
	for _, place := range places {
		numbers = append(numbers, place.Block)
	}
	slices.Sort(numbers)
	numbers = slices.Compact(numbers)

	lists, err := blockReceiptsBatch(c, numbers, (*scanner).receipts).fetch(c)

	found := map[TxPlace]evm.Receipt{}
	for i, list := range lists.Values {
		for _, receipt := range list {
			found[TxPlace{Block: numbers[i], Hash: receipt.TxHash}] = receipt
		}
	}

	fetched := Fetched[evm.Receipt]{Origins: lists.Origins, Bytes: lists.Bytes}
	for _, place := range places {
		fetched.Values = append(fetched.Values, found[place])
	}
	return fetched, err
}

func blockReceiptsBatch[T any](c *Client, numbers []uint64, parse func(*scanner) T) batch[T] {
	return batch[T]{
		method: "eth_getBlockReceipts",
		size:   len(numbers),
		params: func(i int, _ *endpoint) []byte { return fmt.Appendf(nil, `["%s"]`, c.blockName(numbers[i])) },
		what:   func(i int) string { return fmt.Sprintf("block %d", numbers[i]) },
		parse:  parse,
	}
}
