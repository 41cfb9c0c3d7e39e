package sim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/crypto"
	"github.com/holiman/uint256"

	"github.com/mynah-indexer/mynah/tapes"
)

// No code runs on the chain, so its frames are made up from what each transaction logged. They
// take no draw from a block's random stream, and so change no block. The node tells them in both
// dialects, each with its own habits, and expectedTraces says what a table should make of either.

// SwapRouter is the contract through which every swap passes. It has the address of Uniswap V2's router.
var SwapRouter = common.HexToAddress("0x7a250d5630b4cf539739df2c5dacb4c659f2488d")

var (
	swapSelector = crypto.Keccak256([]byte("swapExactTokensForTokens(uint256,uint256,address[],address,uint256)"))[:4]
	ecrecover    = common.BytesToAddress([]byte{1})
)

// frame is a call, a creation or a self-destruction. Its kind is spelled as in a table.
type frame struct {
	kind     string
	from, to common.Address
	value    uint64
	input    []byte
	failed   bool
	inner    []frame
}

// frameOf returns a transaction's own frame.
func (c *Chain) frameOf(b *body, index int) frame {
	a := b.actions[index]
	root := frame{kind: "call", from: senders()[a.sender], to: a.to, input: a.input, failed: a.reverted}

	for _, e := range a.events {
		switch {
		case e.kind == transfer && e.emitter != a.to:
			input := slices.Concat(transferSelector, e.args[1].PaddedBytes(32), e.args[2].PaddedBytes(32))
			root.inner = append(root.inner, frame{kind: "call", from: a.to, to: e.emitter, input: input})
		case e.kind == pairSwap:
			inPair := frame{kind: "staticcall", from: SwapRouter, to: e.emitter}
			root.inner = append(root.inner, frame{kind: "call", from: a.to, to: SwapRouter, input: c.swapInput(e, b.number), inner: []frame{inPair}})
		}
	}

	root.inner = append(root.inner, c.sideFrames(a.to, mix(c.Seed^c.salt(b.number)^mix(b.number)+uint64(index)))...)
	return root
}

func (c *Chain) swapInput(e event, block uint64) []byte {
	amountIn := new(uint256.Int).Or(&e.args[1], &e.args[2])
	amountOut := new(uint256.Int).Or(&e.args[3], &e.args[4])
	const pathOffset, pathLength = 5 * 32, 2

	return slices.Concat(swapSelector,
		amountIn.PaddedBytes(32), amountOut.PaddedBytes(32), abiWord(pathOffset), e.args[5].PaddedBytes(32), abiWord(Time(block)),
		abiWord(pathLength), common.LeftPadBytes(c.Token().Bytes(), 32), common.LeftPadBytes(c.address("token", 1).Bytes(), 32))
}

// sideFrames is what else a contract does in half of its transactions.
func (c *Chain) sideFrames(self common.Address, dice uint64) []frame {
	other := c.address("helper", dice>>8%4)
	wei := 1 + dice>>16
	payment := frame{kind: "call", from: other, to: c.address("holder", dice>>8%16), value: wei}

	switch dice % 12 {
	case 0:
		return []frame{{kind: "staticcall", from: self, to: ecrecover, input: abiWord(dice)}, {kind: "call", from: self, to: other, value: wei}}
	case 1:
		failedToo := frame{kind: "call", from: other, to: c.Token(), input: transferSelector, failed: true}
		return []frame{{kind: "call", from: self, to: other, failed: true, inner: []frame{payment, failedToo}}}
	case 2:
		return []frame{{kind: "call", from: self, to: other, value: wei, inner: []frame{{kind: "delegatecall", from: other, to: c.Token(), input: []byte{1}}, payment}}}
	case 3:
		return []frame{{kind: "create", from: self, to: other, value: wei, input: abiWord(dice), inner: []frame{{kind: "selfdestruct", from: other, to: self, value: wei}}}}
	case 4:
		return []frame{{kind: "create", from: self, to: other, input: abiWord(dice), failed: true}}
	case 5:
		return []frame{{kind: "callcode", from: self, to: other, value: wei}}
	}
	return nil
}

// tracedTransaction is a transaction's hash with its own frame.
type tracedTransaction struct {
	hash common.Hash
	root frame
}

func (c *Chain) traces(number uint64) []tracedTransaction {
	var all []tracedTransaction
	for home, index := range c.listed(c.body(number)) {
		all = append(all, tracedTransaction{hash: c.txHash(home, index), root: c.frameOf(home, index)})
	}
	return all
}

// appendTraces answers a call for a block's traces.
func (n Node) appendTraces(out []byte, call tapes.Call) ([]byte, error) {
	var name blockName
	var options struct{ Tracer string }
	if err := json.Unmarshal(call.Params, &[]any{&name, &options}); err != nil {
		return nil, err
	}

	isFlat := call.Method == "trace_block"
	if !isFlat && options.Tracer != "callTracer" {
		return nil, &rpcError{Code: -32000, Message: "only the callTracer is available"}
	}
	number, exists, err := n.resolve(string(name))
	if !exists || n.IsNullRound(number) {
		return nil, cmp.Or(err, error(&rpcError{Code: -32000, Message: "block not found"}))
	}

	answer := remember(n.Chain, answerKey{method: call.Method, number: number}, func() []byte {
		if isFlat {
			return appendJSON(nil, n.flatTracesJSON(number))
		}
		return appendJSON(nil, n.nestedTracesJSON(number))
	})
	return append(out, answer...), nil
}

type object = map[string]any

func (c *Chain) nestedTracesJSON(number uint64) []object {
	list := []object{}
	for _, tx := range c.traces(number) {
		list = append(list, object{"txHash": tx.hash, "result": tx.root.nestedJSON(0)})
	}
	return list
}

// nestedJSON describes a frame as go-ethereum does. That gives a delegatecall the value of the frame above it.
func (f frame) nestedJSON(valueAbove uint64) object {
	o := object{"type": strings.ToUpper(f.kind), "from": f.from, "to": f.to, "input": hexutil.Bytes(f.input), "gas": "0x5208", "gasUsed": "0x5208"}
	switch f.kind {
	case "staticcall":
	case "delegatecall":
		o["value"] = hexutil.Uint64(valueAbove)
	default:
		o["value"] = hexutil.Uint64(f.value)
	}

	if f.failed {
		o["error"] = "execution reverted"
	}
	if f.failed && f.kind == "create" {
		delete(o, "to")
	}

	var calls []object
	for _, inner := range f.inner {
		calls = append(calls, inner.nestedJSON(f.value))
	}
	if calls != nil {
		o["calls"] = calls
	}
	return o
}

// shown returns the inner frames but for calls to a precompile.
func (f frame) shown() []frame {
	return slices.DeleteFunc(slices.Clone(f.inner), func(inner frame) bool { return inner.to == ecrecover })
}

// visit passes on a frame and then those that it shows. standing says that none above has failed.
func (f frame) visit(path []int, standing bool, take func(f frame, path []int, standing bool)) {
	standing = standing && !f.failed
	take(f, path, standing)
	for i, inner := range f.shown() {
		inner.visit(append(slices.Clone(path), i), standing, take)
	}
}

// flatTracesJSON describes a block's frames as Erigon does, with a reward at the end.
func (c *Chain) flatTracesJSON(number uint64) []object {
	var list []object
	add := func(o object, path []int) {
		o["traceAddress"] = path
		o["blockHash"] = c.Hash(number)
		o["blockNumber"] = number
		list = append(list, o)
	}

	for index, tx := range c.traces(number) {
		tx.root.visit([]int{}, true, func(f frame, path []int, _ bool) {
			o := f.flatJSON()
			o["transactionHash"] = tx.hash
			o["transactionPosition"] = index
			add(o, path)
		})
	}

	reward := object{"author": c.address("miner", number%5), "rewardType": "block", "value": "0x1"}
	add(object{"type": "reward", "action": reward, "result": nil, "subtraces": 0}, []int{})
	return list
}

func (f frame) flatJSON() object {
	value := hexutil.Uint64(f.value)
	o := object{"type": "call", "subtraces": len(f.shown()), "result": object{"gasUsed": "0x0", "output": "0x"}}
	if f.failed {
		o["error"] = "Reverted"
	}

	switch f.kind {
	case "create":
		o["type"] = "create"
		o["action"] = object{"from": f.from, "value": value, "init": hexutil.Bytes(f.input), "gas": "0x0"}
		o["result"] = object{"address": f.to, "code": "0x", "gasUsed": "0x0"}
	case "selfdestruct":
		o["type"] = "suicide"
		o["action"] = object{"address": f.from, "refundAddress": f.to, "balance": value}
		o["result"] = nil
	default:
		o["action"] = object{"callType": f.kind, "from": f.from, "to": f.to, "value": value, "input": hexutil.Bytes(f.input), "gas": "0x0"}
	}
	return o
}

// expectedTraces returns the rows of the table traces for a block.
func (c *Chain) expectedTraces(number uint64) []Row {
	var all []Row
	for index, tx := range c.traces(number) {
		tx.root.visit([]int{}, true, func(f frame, path []int, standing bool) {
			row := Row{
				"block_number":  fmt.Sprint(number),
				"block_hash":    c.Hash(number).Hex(),
				"tx_hash":       tx.hash.Hex(),
				"tx_index":      fmt.Sprint(index),
				"trace_address": string(appendJSON(nil, path)),
				"type":          f.kind,
				"from":          hexutil.Encode(f.from[:]),
				"to":            hexutil.Encode(f.to[:]),
				"value":         fmt.Sprint(f.value),
				"input":         hexutil.Encode(f.input),
				"success":       strconv.FormatBool(standing),
			}

			if f.kind == "callcode" {
				row["to"] = row["from"]
			}
			if f.kind == "create" && f.failed {
				row["to"] = "NULL"
			}
			all = append(all, row)
		})
	}
	return all
}

// extract adds to the text of a nest.toml the keys of [extract] that the config asks for.
func (c *Chain) extract(text string) string {
	var keys string
	if c.Traced {
		keys += "traces = true\n"
	}
	if c.Traced && c.Workload != Uniswap {
		keys += "internal_calls = true\n"
	}
	if c.Receipts != NoReceipts {
		keys += "receipts = true\n"
	}
	if c.Receipts == EventReceipts {
		keys += "only_for_events = true\n"
	}

	const heading = "\n[extract]\n"
	if keys != "" && !strings.Contains(text, heading) {
		text += heading
	}
	return strings.Replace(text, heading, heading+keys, 1)
}

// ReceiptRows says which receipts the chain's nest indexes.
type ReceiptRows int

const (
	NoReceipts ReceiptRows = iota
	AllReceipts
	// EventReceipts is those of the transactions that logged one of the nest's events.
	EventReceipts
)
