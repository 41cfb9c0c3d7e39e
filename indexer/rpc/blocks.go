package rpc

import (
	"fmt"

	"github.com/mynah-indexer/mynah/indexer/evm"
)

// Blocks returns blocks by number, with their transactions if full. With a
// budget, it gives up once the answers have come to that many bytes.
func (c *Client) Blocks(numbers []uint64, full bool, budget int) (Fetched[evm.Block], error) {
	fetched, err := c.blockBatch(numbers, full, budget).fetch(c)
	blocks := make([]evm.Block, len(numbers))
	for i, read := range fetched.Values {
		blocks[i] = read.Block
	}
	return Fetched[evm.Block]{blocks, fetched.Sources, fetched.Bytes}, err
}

// textBlock is a block with its JSON, which is valid only while the answer is being checked.
type textBlock struct {
	evm.Block
	text []byte
}

func (c *Client) blockBatch(numbers []uint64, full bool, budget int) batch[textBlock] {
	method, read, pinned := "eth_getBlockByNumber", (*scanner).block, c.pinned
	if full {
		read = (*scanner).fullBlock
	}
	if pinned != nil {
		method = "eth_getBlockByHash"
	}
	return batch[textBlock]{
		method: method, size: len(numbers), budget: budget,
		params: func(i int) []byte { return fmt.Appendf(nil, `["%s",%t]`, c.blockName(numbers[i]), full) },
		what:   func(i int) string { return fmt.Sprintf("block %d", numbers[i]) },
		parse: func(s *scanner) textBlock {
			start := s.pos
			block := read(s)
			return textBlock{block, s.data[start:s.pos]}
		},
		check: func(i int, b *textBlock) error {
			if b.Number != numbers[i] || pinned != nil && b.Hash != pinned[b.Number] {
				return fmt.Errorf("it answered with block %d, %s", b.Number, b.Hash)
			}
			return nil
		},
	}
}

// Receipts returns how transactions ended.
func (c *Client) Receipts(hashes []evm.Hash) (Fetched[evm.Receipt], error) {
	return batch[evm.Receipt]{
		method: "eth_getTransactionReceipt", size: len(hashes), parse: (*scanner).receipt,
		params: func(i int) []byte { return fmt.Appendf(nil, `["%s"]`, hashes[i].Hex()) },
		what:   func(i int) string { return "transaction " + hashes[i].Hex() },
		check: func(i int, r *evm.Receipt) error {
			if r.TxHash != hashes[i] {
				return fmt.Errorf("it answered with the receipt of %s", r.TxHash)
			}
			return nil
		},
	}.fetch(c)
}

// callGas is fixed so that running out of gas is the contract's doing, not a node's setting.
const callGas = 50_000_000

// Calls makes eth_calls. A revert is an answer; no other failure is. The budget is as for Blocks.
func (c *Client) Calls(calls []evm.Call, budget int) (Fetched[evm.CallResult], error) {
	all, err := c.call(calls, budget)
	if err != nil {
		return all, err
	}
	// Nodes in trouble have been seen to answer "0x", so that is asked again.
	var doubted []evm.Call
	var positions []int
	for i, result := range all.Values {
		if !result.Reverted && len(result.Data) == 0 {
			doubted, positions = append(doubted, calls[i]), append(positions, i)
		}
	}
	again, err := c.call(doubted, budget)
	for n, i := range positions {
		all.Values[i] = again.Values[n]
	}
	return all, err
}

func (c *Client) call(calls []evm.Call, budget int) (Fetched[evm.CallResult], error) {
	return batch[evm.CallResult]{
		method: "eth_call", size: len(calls), budget: budget, revert: &evm.CallResult{Reverted: true},
		params: func(i int) []byte {
			block := `"%s"`
			if c.pinned != nil {
				block = `{"blockHash":"%s"}`
			}
			return fmt.Appendf(nil, `[{"to":"%#x","data":"0x%x","gas":"%#x"},`+block+`]`, calls[i].To[:], calls[i].Data, callGas, c.blockName(calls[i].Block))
		},
		what:  func(i int) string { return fmt.Sprintf("%#x at block %d", calls[i].To[:], calls[i].Block) },
		parse: func(s *scanner) evm.CallResult { return evm.CallResult{Data: s.bytes()} },
	}.fetch(c)
}
