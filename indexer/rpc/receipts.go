package rpc

import (
	"errors"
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

// leastByBlock is how many of a block's receipts must be wanted before all of them are asked for in one call.
const leastByBlock = 4

// Receipts returns how transactions ended and, with fees, what they paid. The places are in chain order.
//
// It asks for them by hash, and with fees by block where that saves calls. Each way stands in for
// the other: some nodes do not serve a block's receipts, and go-ethereum answers null for a
// transaction that is older than its index of hashes.
func (c *Client) Receipts(places []TxPlace, withFees bool) (Fetched[evm.Receipt], error) {
	q := receiptsQuery{places: places, withFees: withFees}
	q.all.Values = make([]evm.Receipt, len(places))

	inBlock := map[uint64]int{}
	for _, place := range places {
		inBlock[place.Block]++
	}
	isCrowded := func(place TxPlace) bool { return withFees && inBlock[place.Block] >= leastByBlock }
	isAny := func(TxPlace) bool { return true }

	// Whatever keeps the endpoints from serving a block's receipts, they may still serve them by hash.
	err := q.fill(isCrowded, c.receiptsByBlock)
	if _, exhausted := errors.AsType[*ExhaustedError](err); err != nil && !exhausted {
		return q.all, err
	}
	// A tape with proofs may have them only by block.
	if err := q.fill(isAny, c.receiptsIfAny); err != nil && !env.IsMiss(err) {
		return q.all, err
	}
	if err := q.fill(isAny, c.receiptsByBlock); err != nil {
		return q.all, err
	}

	// For the rest, a null is a failure like any other.
	err = q.fill(isAny, func(rest []TxPlace, withFees bool) (Fetched[evm.Receipt], error) {
		return c.receiptBatch(rest, withFees).fetch(c)
	})
	return q.all, err
}

// receiptsQuery gathers receipts from several ways of asking.
type receiptsQuery struct {
	places   []TxPlace
	withFees bool
	all      Fetched[evm.Receipt]
}

// fill asks in one way for those receipts that are still lacking and that the way suits.
func (q *receiptsQuery) fill(suits func(TxPlace) bool, ask func([]TxPlace, bool) (Fetched[evm.Receipt], error)) error {
	var positions []int
	var wanted []TxPlace
	for i, place := range q.places {
		if q.all.Values[i].TxHash != place.Hash && suits(place) {
			positions = append(positions, i)
			wanted = append(wanted, place)
		}
	}
	if len(wanted) == 0 {
		return nil
	}

	more, err := ask(wanted, q.withFees)
	for n, receipt := range more.Values {
		q.all.Values[positions[n]] = receipt
	}
	q.all.Origins = append(q.all.Origins, more.Origins...)
	q.all.Bytes += more.Bytes
	return err
}

// receiptsIfAny leaves a receipt empty if it is null.
func (c *Client) receiptsIfAny(places []TxPlace, withFees bool) (Fetched[evm.Receipt], error) {
	b := c.receiptBatch(places, withFees)
	b.accept = func(f *Failure) (evm.Receipt, bool) { return evm.Receipt{}, f == nullResult }
	return b.fetch(c)
}

func (c *Client) receiptBatch(places []TxPlace, withFees bool) batch[evm.Receipt] {
	return batch[evm.Receipt]{
		method: "eth_getTransactionReceipt",
		size:   len(places),
		params: func(i int, _ *endpoint) []byte { return fmt.Appendf(nil, `["%s"]`, places[i].Hash.Hex()) },
		what:   func(i int) string { return "transaction " + places[i].Hash.Hex() },
		parse:  func(s *scanner) evm.Receipt { return s.receipt(withFees) },
		check: func(i int, r *evm.Receipt) error {
			if r.TxHash != places[i].Hash {
				return fmt.Errorf("it answered with the receipt of %s", r.TxHash)
			}
			return nil
		},
	}
}

// receiptsByBlock leaves a receipt empty if those of its block do not have it, or are not served.
func (c *Client) receiptsByBlock(places []TxPlace, withFees bool) (Fetched[evm.Receipt], error) {
	if c.noBlockReceipts {
		return Fetched[evm.Receipt]{}, nil
	}

	var numbers []uint64
	for _, place := range places {
		numbers = append(numbers, place.Block)
	}
	slices.Sort(numbers)
	numbers = slices.Compact(numbers)

	parse := func(s *scanner) []evm.Receipt { return s.receipts(withFees) }
	lists, err := blockReceiptsBatch(c, numbers, parse).fetch(c)
	c.noBlockReceipts = isUnserved(err)
	if c.noBlockReceipts || env.IsMiss(err) {
		err = nil
	}

	found := make(map[TxPlace]evm.Receipt, len(places))
	for i, list := range lists.Values {
		for _, receipt := range list {
			found[TxPlace{Block: numbers[i], Hash: receipt.TxHash}] = receipt
		}
	}

	fetched := Fetched[evm.Receipt]{Origins: lists.Origins, Bytes: lists.Bytes}
	fetched.Values = make([]evm.Receipt, len(places))
	for i, place := range places {
		fetched.Values[i] = found[place]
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
