package sim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/core/types"
	"github.com/ethereum/go-ethereum/crypto"

	"github.com/mynah-indexer/mynah/tapes"
)

const effectiveGasPrice = hexutil.Uint64(baseFee + priorityFee)

// answerKey is the key under which an answer about a block is remembered.
type answerKey struct {
	method string
	number uint64
	full   bool
}

// appendBlock answers a call for a block or for its receipts.
func (n Node) appendBlock(out []byte, call tapes.Call) ([]byte, error) {
	var name blockName
	var full bool
	if err := json.Unmarshal(call.Params, &[]any{&name, &full}); err != nil {
		return nil, err
	}

	number, exists, err := n.resolve(string(name))
	if !exists {
		return append(out, "null"...), err
	}
	if n.IsNullRound(number) {
		return nil, &rpcError{Code: NullRoundCode, Message: fmt.Sprintf("requested epoch was a null round (%d)", number)}
	}

	answer := remember(n.Chain, answerKey{method: call.Method, number: number, full: full}, func() []byte {
		if call.Method == "eth_getBlockReceipts" {
			return appendJSON(nil, n.receiptsJSON(n.body(number)))
		}
		return appendJSON(nil, n.blockJSON(n.body(number), full))
	})
	return append(out, answer...), nil
}

// fields turns a value's JSON into a map, leaving out its nulls.
func fields(value any) map[string]any {
	var object map[string]any
	if err := json.Unmarshal(appendJSON(nil, value), &object); err != nil {
		panic(err)
	}
	maps.DeleteFunc(object, func(_ string, field any) bool { return field == nil })
	return object
}

// listed yields each transaction that a block lists: the body that it was made for, and its index there.
func (c *Chain) listed(b *body) iter.Seq2[*body, int] {
	return func(yield func(*body, int) bool) {
		for i := range b.txs {
			if !yield(b, i) {
				return
			}
		}

		if c.RepeatedTransactions && b.number%4 == 2 {
			if before := c.body(b.number - 1); len(before.txs) > 0 {
				c.indexTransactions(before)
				yield(before, 0)
			}
		}
	}
}

// blockJSON describes a block, with its transactions in full or as hashes.
func (c *Chain) blockJSON(b *body, full bool) map[string]any {
	header := c.header(b)
	if b.number > 0 {
		header.ParentHash = c.Hash(b.number - 1)
	}
	hash := c.Hash(b.number)
	c.indexTransactions(b)

	transactions := []any{}
	for home, index := range c.listed(b) {
		if !full {
			transactions = append(transactions, c.txHash(home, index))
			continue
		}
		tx := fields(home.txs[index])
		tx["hash"] = c.txHash(home, index)
		tx["blockHash"] = hash
		tx["blockNumber"] = hexutil.Uint64(b.number)
		tx["transactionIndex"] = hexutil.Uint(len(transactions))
		tx["from"] = senders()[home.actions[index].sender]
		tx["gasPrice"] = effectiveGasPrice
		transactions = append(transactions, tx)
	}

	block := fields(header)
	block["hash"] = hash
	block["transactions"] = transactions
	block["uncles"] = []any{}
	block["size"] = hexutil.Uint64(types.NewBlockWithHeader(header).WithBody(types.Body{Transactions: b.txs}).Size())
	return block
}

func (c *Chain) receiptsJSON(b *body) []any {
	hash := c.Hash(b.number)
	receipts := []any{}
	for i, r := range b.receipts {
		logs := []json.RawMessage{}
		for _, log := range r.Logs {
			logs = append(logs, appendLog(nil, log, hash))
		}

		receipts = append(receipts, map[string]any{
			"blockHash":         hash,
			"blockNumber":       hexutil.Uint64(b.number),
			"transactionHash":   r.TxHash,
			"transactionIndex":  hexutil.Uint(i),
			"from":              senders()[b.actions[i].sender],
			"to":                b.actions[i].to,
			"contractAddress":   nil,
			"type":              hexutil.Uint(r.Type),
			"status":            hexutil.Uint64(r.Status),
			"gasUsed":           hexutil.Uint64(r.GasUsed),
			"cumulativeGasUsed": hexutil.Uint64(r.CumulativeGasUsed),
			"effectiveGasPrice": effectiveGasPrice,
			"logs":              logs,
			"logsBloom":         r.Bloom,
		})
	}
	return receipts
}

// receiptsKey is the key under which a block's receipts are remembered.
type receiptsKey uint64

// appendReceipt answers eth_getTransactionReceipt.
func (n Node) appendReceipt(out, params []byte) ([]byte, error) {
	var hash common.Hash
	if err := json.Unmarshal(params, &[]any{&hash}); err != nil {
		return nil, err
	}

	b, index, found := n.findTransaction(hash)
	if !found || b.number > n.tip().Head {
		return append(out, "null"...), nil
	}
	receipts := remember(n.Chain, receiptsKey(b.number), func() []any { return n.receiptsJSON(b) })
	return appendJSON(out, receipts[index]), nil
}

// GasProbe is code that returns the gas that it has left. It is the only code that the node can run.
const GasProbe = "0x5a60005260206000f3"

const (
	defaultGas = 50_000_000
	// gasBeforeProbe is what a creation with the probe's code and its first instruction cost.
	gasBeforeProbe = 53_124
)

// appendCallResult answers eth_call. It makes up the token's state: a number that
// follows from the block and the question, or now and then a revert. Other addresses have no code.
func (n Node) appendCallResult(out, params []byte) ([]byte, error) {
	var call struct {
		To          *common.Address
		Gas         hexutil.Uint64
		Data, Input hexutil.Bytes
	}
	var name blockName
	if err := json.Unmarshal(params, &[]any{&call, &name}); err != nil {
		return nil, err
	}

	height, exists, _ := n.resolve(string(name))
	if !exists {
		return nil, &rpcError{Code: -32000, Message: "header not found"}
	}
	if call.To == nil && hexutil.Encode(slices.Concat(call.Data, call.Input)) == GasProbe {
		gas := cmp.Or(uint64(call.Gas), defaultGas)
		return appendJSON(out, hexutil.Bytes(abiWord(gas-min(gas, gasBeforeProbe)))), nil
	}
	if call.To == nil || *call.To != n.Token() {
		return append(out, `"0x"`...), nil
	}

	// The state at a null round is that of the block before it.
	block := n.AtOrBelow(height)
	state := crypto.Keccak256(call.Data, call.Input, fmt.Append(nil, n.Seed^n.salt(block), block))
	if state[0] < 16 {
		return nil, &rpcError{Code: 3, Message: "execution reverted"}
	}
	return appendJSON(out, common.BytesToHash(state[22:])), nil
}
