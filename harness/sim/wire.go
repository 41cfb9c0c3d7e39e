package sim

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/core/types"
	"github.com/ethereum/go-ethereum/crypto"
)

// oneOrMany is a filter's address or topic: null, a value or a list.
type oneOrMany[T comparable] []T

func (o *oneOrMany[T]) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	return json.Unmarshal(data, (*[]T)(o))
}

func (o oneOrMany[T]) admits(value T) bool { return len(o) == 0 || slices.Contains(o, value) }

type filter struct {
	FromBlock, ToBlock, BlockHash string
	Address                       oneOrMany[common.Address]
	Topics                        []oneOrMany[common.Hash]
}

func (f *filter) matches(log *types.Log) bool {
	for i, set := range f.Topics {
		if i >= len(log.Topics) || !set.admits(log.Topics[i]) {
			return false
		}
	}
	return f.Address.admits(log.Address)
}

func (n Node) logs(out, params []byte) ([]byte, error) {
	var f filter
	if err := json.Unmarshal(params, &[]any{&f}); err != nil {
		return nil, err
	}
	if f.BlockHash != "" {
		f.FromBlock, f.ToBlock = f.BlockHash, f.BlockHash
	}
	from, _, err := n.resolve(f.FromBlock)
	to, exists, toErr := n.resolve(f.ToBlock)
	switch {
	case err != nil || toErr != nil || from > to:
		return nil, &rpcError{-32602, "invalid block range params"}
	case !exists && f.BlockHash != "":
		return nil, &rpcError{-32000, "unknown block"}
	case !exists:
		return nil, &rpcError{-32602, "block range extends beyond current head block"}
	}
	out = append(out, '[')
	for number := from; number <= to; number++ {
		for _, log := range n.renderedLogs(number) {
			if f.matches(log.Log) {
				out = append(append(out, log.text...), ',')
			}
		}
		if len(out) > maxAnswer {
			return nil, &rpcError{-32008, "Response is too big"}
		}
	}
	if out[len(out)-1] == ',' {
		out = out[:len(out)-1]
	}
	return append(out, ']'), nil
}

type renderedLog struct {
	*types.Log
	text []byte
}

// renderedLogs keeps the first blocks that it makes, up to Keep logs, so that a
// benchmark's node need not be slower than its client.
func (c *Chain) renderedLogs(number uint64) (logs []renderedLog) {
	if kept, ok := c.rendered.Load(number); ok {
		return kept.([]renderedLog)
	}
	hash, b := c.Hash(number), c.body(number)
	for _, receipt := range b.receipts {
		for _, log := range receipt.Logs {
			logs = append(logs, renderedLog{log, appendLog(make([]byte, 0, 704), log, hash)})
		}
	}
	if _, log := c.stateSync(b); log != nil {
		logs = append(logs, renderedLog{log, appendLog(nil, log, hash)})
	}
	if c.kept.Add(int64(len(logs))+1) <= c.Keep || c.Remember {
		c.rendered.Store(number, logs)
	}
	return logs
}

// Warm generates the chain as far as its head, so that no request has to wait for that.
func (c *Chain) Warm(ctx context.Context) error {
	for block := uint64(0); block <= c.Head() && ctx.Err() == nil; block++ {
		if block%1024 == 0 {
			c.Hash(min(block+1023, c.Head()))
		}
		if c.kept.Load() < c.Keep {
			c.renderedLogs(block)
		}
	}
	return context.Cause(ctx)
}

// appendLog writes a log as go-ethereum does, only faster.
func appendLog(out []byte, log *types.Log, block common.Hash) []byte {
	bytes := func(key string, value []byte) { out = append(hex.AppendEncode(append(out, key...), value), '"') }
	number := func(key string, value uint64) { out = append(strconv.AppendUint(append(out, key...), value, 16), '"') }
	bytes(`{"address":"0x`, log.Address[:])
	for i, topic := range log.Topics {
		bytes([]string{`,"topics":["0x`, `,"0x`}[min(i, 1)], topic[:])
	}
	bytes(`],"data":"0x`, log.Data)
	number(`,"blockNumber":"0x`, log.BlockNumber)
	bytes(`,"transactionHash":"0x`, log.TxHash[:])
	number(`,"transactionIndex":"0x`, uint64(log.TxIndex))
	bytes(`,"blockHash":"0x`, block[:])
	number(`,"blockTimestamp":"0x`, log.BlockTimestamp)
	number(`,"logIndex":"0x`, uint64(log.Index))
	return append(out, `,"removed":false}`...)
}

// fields turns a value's JSON into a map, leaving out its nulls.
func fields(value any) map[string]any {
	var object map[string]any
	if err := json.Unmarshal(appendJSON(nil, value), &object); err != nil {
		panic(err)
	}
	for key, v := range object {
		if v == nil {
			delete(object, key)
		}
	}
	return object
}

const effectiveGasPrice = hexutil.Uint64(baseFee + 1_000_000_000)

func (n Node) blockJSON(b *body, full bool) map[string]any {
	header := n.linkedHeader(b)
	block, transactions := fields(header), make([]any, len(b.txs))
	for i, tx := range b.txs {
		if transactions[i] = tx.Hash(); full {
			object := fields(tx)
			object["blockHash"], object["blockNumber"], object["transactionIndex"] = block["hash"], block["number"], hexutil.Uint(i)
			object["from"], object["gasPrice"] = senders()[b.actions[i].sender], effectiveGasPrice
			transactions[i] = object
			n.calls.Store(tx.Hash(), [2]uint64{b.number, uint64(i)})
		}
	}
	n.Hash(b.number) // so that it can be found by hash from now on
	size := types.NewBlockWithHeader(header).WithBody(types.Body{Transactions: b.txs}).Size()
	block["transactions"], block["uncles"], block["size"] = transactions, []any{}, hexutil.Uint64(size)
	return block
}

func (n Node) receiptsJSON(b *body) []any {
	receipts, hash := []any{}, n.Hash(b.number)
	for i, r := range b.receipts {
		logs := []json.RawMessage{}
		for _, log := range r.Logs {
			logs = append(logs, appendLog(nil, log, hash))
		}
		receipts = append(receipts, map[string]any{
			"blockHash": hash, "blockNumber": hexutil.Uint64(b.number), "transactionHash": r.TxHash, "transactionIndex": hexutil.Uint(i),
			"from": senders()[b.actions[i].sender], "to": b.actions[i].to, "contractAddress": nil, "type": hexutil.Uint(r.Type),
			"status": hexutil.Uint64(r.Status), "gasUsed": hexutil.Uint64(r.GasUsed), "cumulativeGasUsed": hexutil.Uint64(r.CumulativeGasUsed),
			"effectiveGasPrice": effectiveGasPrice, "logs": logs, "logsBloom": r.Bloom,
		})
	}
	return receipts
}

func (n Node) receipt(out, params []byte) ([]byte, error) {
	var hash common.Hash
	if err := json.Unmarshal(params, &[]any{&hash}); err != nil {
		return nil, err
	}
	place, known := n.calls.Load(hash)
	if !known {
		return append(out, "null"...), nil
	}
	at := place.([2]uint64)
	b := n.body(at[0])
	if at[0] > n.tip().Head || at[1] >= uint64(len(b.txs)) || b.txs[at[1]].Hash() != hash {
		return append(out, "null"...), nil
	}
	return appendJSON(out, remember(n.Chain, b, func() []any { return n.receiptsJSON(b) })[at[1]]), nil
}

// call makes up the token's state: a number that follows from the block and the
// question, or now and then a revert. Other addresses have no code.
func (n Node) call(out, params []byte) ([]byte, error) {
	var call struct {
		To          common.Address
		Data, Input hexutil.Bytes
	}
	var name blockName
	if err := json.Unmarshal(params, &[]any{&call, &name}); err != nil {
		return nil, err
	}
	block, exists, _ := n.resolve(string(name))
	state := crypto.Keccak256(call.Data, call.Input, fmt.Append(nil, n.Seed^n.salt(block), block))
	switch {
	case !exists:
		return nil, &rpcError{-32000, "header not found"}
	case call.To != n.Token():
		return append(out, `"0x"`...), nil
	case state[0] < 16:
		return nil, &rpcError{3, "execution reverted"}
	}
	return appendJSON(out, common.BytesToHash(state[22:])), nil
}
