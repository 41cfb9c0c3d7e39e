package faulty

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/ethereum/go-ethereum/common/hexutil"

	"github.com/mynah-indexer/mynah/harness/sim"
	"github.com/mynah-indexer/mynah/tapes"
)

var finalTags = regexp.MustCompile(`"finalized"|"safe"`)

// answer fills in the reply to one call, within the limits.
func (x *exchange) answer(r *reply) error {
	p := x.provider
	if p.NoFinalized && bytes.Contains(r.call.Params, []byte(`"finalized"`)) {
		r.refuse(-32602, "invalid argument 0: hex string without 0x prefix")
		return nil
	}
	if p.NoDebug && strings.HasPrefix(r.call.Method, "debug_") || p.NoTraceBlock && r.call.Method == "trace_block" {
		r.refuseMethod()
		return nil
	}

	params := r.call.Params
	if p.NeverFinalizes {
		params = finalTags.ReplaceAll(params, []byte(`"0x0"`))
	}

	var err error
	switch r.call.Method {
	case "eth_getLogs":
		err = x.answerLogs(r, params)
	case "eth_getBlockReceipts":
		err = x.answerBlockReceipts(r, params)
	case "eth_getTransactionReceipt":
		err = x.answerReceipt(r, params)
	case "eth_getBlockByNumber":
		err = x.answerBlock(r, params)
	case "eth_call":
		err = x.answerCall(r, params)
	default:
		err = x.ask(x.request.Context(), r, params)
	}
	if err != nil {
		return err
	}

	if p.NullForNullRounds && r.failure != nil && errorCode(r.failure) == sim.NullRoundCode {
		r.failure = nil
		r.result = null
	}
	return p.respell(r)
}

func errorCode(failure []byte) int {
	var parsed struct{ Code int }
	_ = json.Unmarshal(failure, &parsed) // An error of another shape has no code.
	return parsed.Code
}

func (r *reply) refuseMethod() {
	r.refuse(-32601, "the method %s does not exist/is not available", r.call.Method)
}

func (x *exchange) answerBlock(r *reply, params []byte) error {
	p := x.provider
	if err := x.ask(x.request.Context(), r, params); err != nil || !p.PrunedBlocks {
		return err
	}

	var block struct{ Number hexutil.Uint64 }
	_ = json.Unmarshal(r.result, &block) // A refusal has no number, and stays as it is.
	if 0 < block.Number && uint64(block.Number) < p.PrunedBelow {
		r.result = null
	}
	return nil
}

func (x *exchange) answerBlockReceipts(r *reply, params []byte) error {
	if x.provider.NoReceipts {
		r.refuseMethod()
		return nil
	}
	if err := x.ask(x.request.Context(), r, params); err != nil {
		return err
	}

	x.provider.pruneReceipts(r, emptyList)
	return nil
}

func (x *exchange) answerReceipt(r *reply, params []byte) error {
	p := x.provider
	if p.NoReceiptsByHash {
		r.refuseMethod()
		return nil
	}
	if err := x.ask(x.request.Context(), r, params); err != nil {
		return err
	}

	if block, found := firstBlockNumber(r.result); found && block < p.IndexedFrom {
		p.count(FiredUnindexed)
		r.result = null
	}
	p.pruneReceipts(r, null)
	return nil
}

// pruneReceipts replaces receipts that a pruned node has lost. empty is what the method gives for none.
func (p *Provider) pruneReceipts(r *reply, empty []byte) {
	block, found := firstBlockNumber(r.result)
	if !found || block >= p.PrunedBelow {
		return
	}

	switch p.PrunedReceipts {
	case ReceiptsEmpty:
		r.result = empty
	case ReceiptsNull:
		r.result = null
	case ReceiptsRefused:
		r.refuse(4444, "pruned history unavailable")
	}
}

var blockNumberField = regexp.MustCompile(`"blockNumber":\s*"(0x[0-9a-fA-F]+)"`)

// firstBlockNumber finds the block of the first log or receipt in some JSON.
func firstBlockNumber(text []byte) (uint64, bool) {
	match := blockNumberField.FindSubmatch(text)
	if match == nil {
		return 0, false
	}
	return quantity(string(match[1])), true
}

func (x *exchange) answerCall(r *reply, params []byte) error {
	p := x.provider
	var call struct{ Gas, Data, Input string }
	_ = json.Unmarshal(params, &[]any{&call}) // The node refuses parameters that are malformed.

	gasCap := cmp.Or(p.GasCap, math.MaxUint64)
	gas := cmp.Or(quantity(call.Gas), gasCap)
	switch {
	case gas > gasCap && !p.LowersGas && p.Seed%2 == 0:
		p.count(FiredGasRefused)
		r.refuse(-32000, "gas limit too high: the most allowed is %d", gasCap)
	case gas > gasCap && !p.LowersGas:
		p.count(FiredGasRefused)
		r.refuse(-32600, "gas limit reached in the pool")
	case call.Data+call.Input == sim.GasProbe:
		return x.ask(x.request.Context(), r, withGas(params, min(gas, gasCap)))
	case min(gas, gasCap) < p.CallGas:
		p.count(FiredOutOfGas)
		r.refuse(-32000, "out of gas")
	default:
		return x.ask(x.request.Context(), r, params)
	}
	return nil
}

// withGas returns the parameters of eth_call with another limit of gas, unless that is no limit.
func withGas(params []byte, gas uint64) []byte {
	var call object
	var block any
	if gas == math.MaxUint64 || json.Unmarshal(params, &[]any{&call, &block}) != nil {
		return params
	}
	call["gas"] = fmt.Sprintf("%#x", gas)
	return encode([]any{call, block})
}

// resolve returns the number of the block that a filter names by number, tag or hash.
func (x *exchange) resolve(name string) (number uint64, found bool, err error) {
	const hashLength = len("0x") + 64
	if strings.HasPrefix(name, "0x") && len(name) < hashLength {
		number, err := strconv.ParseUint(name, 0, 64)
		return number, err == nil, nil
	}

	r := &reply{call: tapes.Call{ID: []byte("1"), Method: "eth_getBlockByNumber"}}
	if len(name) == hashLength {
		r.call.Method = "eth_getBlockByHash"
	}
	if err := x.ask(x.request.Context(), r, encode([]any{cmp.Or(name, "latest"), false})); err != nil {
		return 0, false, err
	}

	var header struct{ Number string }
	_ = json.Unmarshal(r.result, &header) // A block that is not known has no number.
	return quantity(header.Number), header.Number != "", nil
}
