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

// ProveHeaders returns headers that have been checked against their hashes.
func (c *Client) ProveHeaders(numbers []uint64) (Fetched[*proof.Block], error) {
	return c.proveBlocks(c.blockBatch(numbers, false, 0), func(read *blockText) (*proof.Block, error) {
		return proof.Header(read.text, read.Block, c.options.ChainID)
	})
}

// Bodies says what is wanted of proven blocks' transactions.
type Bodies struct {
	// HasRow reports whether a transaction gives a row, so that its sender must be proven too.
	HasRow func(block uint64, tx *evm.Transaction) bool
	// Keep says that the transactions are needed after they have been proven.
	Keep bool
	// Budget is as for Blocks.
	Budget int
}

// ProveBodies returns blocks whose headers and transactions have been checked against their hashes.
func (c *Client) ProveBodies(numbers []uint64, want Bodies) (Fetched[*proof.Block], error) {
	fetched, err := c.proveBlocks(c.blockBatch(numbers, true, want.Budget), func(read *blockText) (*proof.Block, error) {
		hasRow := func(tx *evm.Transaction) bool { return want.HasRow(read.Number, tx) }
		proven, err := proof.Body(read.text, read.Block, c.options.ChainID, hasRow)
		if err == nil && !want.Keep {
			proven.Transactions = nil
		}
		return proven, err
	})
	if err != nil {
		return fetched, err
	}

	err = c.loop.Each(len(fetched.Values), c.options.Concurrency, func(i int) error { return c.completeBody(fetched.Values[i]) })
	return fetched, err
}

// completeBody fetches the encodings of the transactions that a block's JSON does not spell out.
func (c *Client) completeBody(block *proof.Block) error {
	for tx, lacks := block.Lacks(); lacks; tx, lacks = block.Lacks() {
		b := batch[[]byte]{
			method: "eth_getRawTransactionByHash",
			size:   1,
			params: func(int, *endpoint) []byte { return fmt.Appendf(nil, `["%s"]`, tx.Hex()) },
			what:   func(int) string { return fmt.Sprintf("transaction %s of block %d", tx.Hex(), block.Number) },
			parse:  (*scanner).bytes,
			check:  func(_ int, encoding *[]byte) error { return block.Supply(*encoding) },
		}

		_, err := b.fetch(c)
		if isUnserved(err) {
			return proof.Unprovable(block.Number, "no endpoint serves %s, which transaction %s takes", b.method, tx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *Client) proveBlocks(b batch[blockText], prove func(*blockText) (*proof.Block, error)) (Fetched[*proof.Block], error) {
	proven := make([]*proof.Block, b.size)
	checkNumber := b.check
	b.check = func(i int, read *blockText) error {
		err := checkNumber(i, read)
		if err == nil {
			proven[i], err = prove(read)
		}
		*read = blockText{} // Only the proven block is kept in memory.
		return err
	}

	fetched, err := b.fetch(c)
	return Fetched[*proof.Block]{Values: proven, Origins: fetched.Origins, Bytes: fetched.Bytes}, err
}

// ProveReceipts returns what the receipts of blocks prove. It asks for them by block where that
// is served, and else one by one. With fees, it also reads the receipts for rows.
func (c *Client) ProveReceipts(blocks []*proof.Block, wanted func(*evm.Log) bool, withFees bool) (Fetched[proof.Outcome], error) {
	all := Fetched[proof.Outcome]{Values: make([]proof.Outcome, len(blocks))}

	var withTransactions []int
	for i, block := range blocks {
		if block.TransactionCount > 0 {
			withTransactions = append(withTransactions, i)
			continue
		}
		if _, err := block.Receipts(nil, wanted); err != nil {
			return all, err
		}
	}

	byBlock := func(positions []int) (Fetched[[]byte], error) {
		numbers := make([]uint64, len(positions))
		for n, i := range positions {
			numbers[n] = blocks[i].Number
		}

		b := blockReceiptsBatch(c, numbers, (*scanner).raw)
		b.check = func(n int, text *[]byte) error {
			outcome, err := blocks[positions[n]].ReceiptList(*text, wanted)
			if err == nil && withFees {
				outcome.Read, err = readReceipts(*text)
			}
			all.Values[positions[n]] = outcome
			return err
		}
		return b.fetch(c)
	}

	if !c.noBlockReceipts {
		fetched, err := byBlock(withTransactions)
		all.Origins = fetched.Origins
		all.Bytes = fetched.Bytes

		if isUnserved(err) {
			c.noBlockReceipts = true
		} else if !env.IsMiss(err) {
			return all, err
		}
	}

	err := c.loop.Each(len(withTransactions), c.options.Concurrency, func(n int) (err error) {
		i := withTransactions[n]
		all.Values[i], err = c.proveEachReceipt(blocks[i], wanted, withFees)
		if !env.IsMiss(err) {
			return err
		}

		// A transport may have some blocks' receipts in one form, and others' in the other.
		_, byBlockErr := byBlock([]int{i})
		if byBlockErr == nil || errors.Is(byBlockErr, proof.ErrWrong) {
			return byBlockErr
		}
		return err
	})
	return all, err
}

// readReceipts reads a JSON array of receipts, with their fees.
func readReceipts(text []byte) ([]evm.Receipt, error) {
	s := scanner{body: newBody(bytes.NewReader(text), len(text))}
	defer s.free()

	s.readRest()
	receipts := s.receipts(true)
	return receipts, s.err
}

// unservedClasses are the failures that another method could avoid.
var unservedClasses = []Class{UnsupportedMethod, InvalidRequest, Unauthorized, Unknown, Oversized, WrongChain, Unreliable}

// isUnserved reports whether no endpoint serves the method that gave an error.
func isUnserved(err error) bool {
	exhausted, isExhausted := errors.AsType[*ExhaustedError](err)
	if !isExhausted {
		return false
	}
	return !slices.ContainsFunc(exhausted.Failures, func(f *Failure) bool { return !slices.Contains(unservedClasses, f.Class) })
}

func (c *Client) proveEachReceipt(block *proof.Block, wanted func(*evm.Log) bool, withFees bool) (outcome proof.Outcome, err error) {
	hashes := block.TxHashes()
	b := batch[[]byte]{
		method: "eth_getTransactionReceipt",
		size:   len(hashes),
		params: func(i int, _ *endpoint) []byte { return fmt.Appendf(nil, `["%s"]`, hashes[i].Hex()) },
		what:   func(i int) string { return fmt.Sprintf("transaction %s of block %d", hashes[i].Hex(), block.Number) },
		parse:  func(s *scanner) []byte { return bytes.Clone(s.raw()) },
	}

	for range 2 + len(c.endpoints) {
		fetched, fetchErr := b.fetch(c)
		if fetchErr != nil {
			return outcome, fetchErr
		}

		err = c.loop.Do(func() (err error) {
			outcome, err = block.Receipts(fetched.Values, wanted)
			if err == nil && withFees {
				outcome.Read, err = readReceipts(fmt.Appendf(nil, "[%s]", bytes.Join(fetched.Values, []byte(","))))
			}
			return err
		})
		if err == nil {
			return outcome, nil
		}

		c.Withdraw(fetched.Origins, err.Error())
		// These receipts are asked for by no block, so at the head a reorg may be the cause.
		if c.head.unfinal {
			return outcome, fmt.Errorf("%w: %s", ErrUnsettled, err.Error())
		}
	}
	return outcome, err
}
