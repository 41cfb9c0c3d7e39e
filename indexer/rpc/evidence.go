package rpc

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/mynah-indexer/mynah/indexer/env"
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/proof"
)

// Evidence returns proven blocks: their headers or, if wanted is set, their bodies too.
// Unless keep is set, the transactions are dropped once they are proven.
func (c *Client) Evidence(numbers []uint64, wanted func(uint64, *evm.Transaction) bool, keep bool, budget int) (Fetched[*proof.Block], error) {
	proven := make([]*proof.Block, len(numbers))
	b := c.blockBatch(numbers, wanted != nil, budget)
	isRight := b.check
	b.check = func(i int, read *textBlock) (err error) {
		if err = isRight(i, read); err == nil && wanted == nil {
			proven[i], err = proof.Header(read.text, read.Block, c.options.ChainID)
		} else if err == nil {
			proven[i], err = proof.Body(read.text, read.Block, c.options.ChainID, func(tx *evm.Transaction) bool { return wanted(read.Number, tx) })
		}
		if *read = (textBlock{}); err == nil && !keep {
			proven[i].Transactions = nil
		}
		return err
	}
	fetched, err := b.fetch(c)
	return Fetched[*proof.Block]{proven, fetched.Sources, fetched.Bytes}, err
}

// ProveReceipts returns what the receipts of blocks prove, asking for them by
// block where that is served and else one by one.
func (c *Client) ProveReceipts(blocks []*proof.Block, wanted func(*evm.Log) bool) (Fetched[proof.Outcome], error) {
	all := Fetched[proof.Outcome]{Values: make([]proof.Outcome, len(blocks))}
	var busy []int
	for i, block := range blocks {
		if block.TransactionCount > 0 {
			busy = append(busy, i)
		} else if _, err := block.Receipts(nil, wanted); err != nil {
			return all, err
		}
	}
	byBlock := func(busy []int) (Fetched[[]byte], error) {
		return batch[[]byte]{
			method: "eth_getBlockReceipts", size: len(busy), parse: (*scanner).raw,
			params: func(i int) []byte { return fmt.Appendf(nil, `["%s"]`, c.blockName(blocks[busy[i]].Number)) },
			what:   func(i int) string { return fmt.Sprintf("block %d", blocks[busy[i]].Number) },
			check: func(i int, text *[]byte) (err error) {
				all.Values[busy[i]], err = blocks[busy[i]].ReceiptList(*text, wanted)
				return err
			},
		}.fetch(c)
	}
	if !c.noBlockReceipts {
		fetched, err := byBlock(busy)
		unserved := isUnserved(err)
		if all.Sources, all.Bytes = fetched.Sources, fetched.Bytes; !unserved && !env.IsMiss(err) {
			return all, err
		}
		c.noBlockReceipts = c.noBlockReceipts || unserved
	}
	err := c.loop.Each(len(busy), c.options.Concurrency, func(i int) (err error) {
		// A recording may have had some blocks' receipts in one way, and others' in the other.
		if all.Values[busy[i]], err = c.proveEachReceipt(blocks[busy[i]], wanted); env.IsMiss(err) {
			if _, other := byBlock(busy[i : i+1]); other == nil || errors.Is(other, proof.ErrWrong) {
				return other
			}
		}
		return err
	})
	return all, err
}

// isUnserved reports whether a method failed in a way that asking for less at a time could mend.
func isUnserved(err error) bool {
	exhausted, _ := errors.AsType[*ExhaustedError](err)
	return exhausted != nil && !slices.ContainsFunc(exhausted.Failures, func(f *Failure) bool {
		return !slices.Contains([]Class{UnsupportedMethod, InvalidRequest, Unauthorized, Unknown, Oversized, WrongChain}, f.Class)
	})
}

func (c *Client) proveEachReceipt(block *proof.Block, wanted func(*evm.Log) bool) (outcome proof.Outcome, err error) {
	hashes := block.TxHashes()
	for range 2 + len(c.endpoints) {
		fetched, fetchErr := batch[[]byte]{
			method: "eth_getTransactionReceipt", size: len(hashes), parse: func(s *scanner) []byte { return bytes.Clone(s.raw()) },
			params: func(i int) []byte { return fmt.Appendf(nil, `["%s"]`, hashes[i].Hex()) },
			what:   func(i int) string { return fmt.Sprintf("transaction %s of block %d", hashes[i].Hex(), block.Number) },
		}.fetch(c)
		if fetchErr != nil {
			return outcome, fetchErr
		}
		if err = c.loop.Do(func() (err error) { outcome, err = block.Receipts(fetched.Values, wanted); return err }); err == nil {
			break
		}
		if c.Distrust(fetched.Sources, err.Error()); c.pinned != nil { // these are asked for by no block, so a reorg may be the cause
			return outcome, fmt.Errorf("%w: %s", ErrUnsettled, err.Error())
		}
	}
	return outcome, err
}
