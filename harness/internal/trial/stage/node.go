package stage

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"

	"github.com/mynah-indexer/mynah/harness/sim"
	"github.com/mynah-indexer/mynah/tapes"
)

// MaxRequest is the largest request that a node reads, in bytes.
const MaxRequest = 8 << 20

var null = json.RawMessage("null")

// RoundTrip answers one call or a batch as an honest node would, and an IPFS request as the source does.
func (v View) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodPost || request.Body == nil {
		return v.chain.history.state.RoundTrip(request)
	}
	defer request.Body.Close()
	body, err := io.ReadAll(io.LimitReader(request.Body, MaxRequest))
	if err != nil {
		return nil, err
	}

	calls, isBatch, err := tapes.ParseCalls(body)
	if err != nil || len(calls) == 0 {
		refusal := appendReply(nil, null, nil, &rpcError{Code: -32700, Message: "expected a JSON-RPC call or a batch of them"})
		return sim.Respond(request, http.StatusBadRequest, refusal), nil
	}

	var out []byte
	for i, call := range calls {
		if i > 0 {
			out = append(out, ',')
		}
		result, err := v.answer(call)
		out = appendReply(out, call.ID, result, err)
	}
	if isBatch {
		out = fmt.Appendf(nil, "[%s]", out)
	}
	return sim.Respond(request, http.StatusOK, out), nil
}

func appendReply(out []byte, id, result json.RawMessage, err error) []byte {
	if id == nil {
		id = null
	}
	if err == nil {
		return fmt.Appendf(out, `{"jsonrpc":"2.0","id":%s,"result":%s}`, id, result)
	}

	failure, isRPC := errors.AsType[*rpcError](err)
	if !isRPC {
		failure = &rpcError{Code: -32602, Message: "invalid params: " + err.Error()}
	}
	return fmt.Appendf(out, `{"jsonrpc":"2.0","id":%s,"error":%s}`, id, encode(failure))
}

// arguments reads a call's parameters, of which later ones may be missing.
func arguments(call tapes.Call, into ...any) error {
	if call.Params == nil {
		return nil
	}
	return json.Unmarshal(call.Params, &into)
}

func (v View) answer(call tapes.Call) (json.RawMessage, error) {
	switch call.Method {
	case "eth_chainId":
		return encode(hexutil.Uint64(v.chain.ID)), nil
	case "net_version":
		return encode(strconv.FormatUint(v.chain.ID, 10)), nil
	case "web3_clientVersion":
		return encode("mynah/staged"), nil
	case "eth_syncing":
		return encode(false), nil
	case "eth_blockNumber":
		return encode(hexutil.Uint64(v.Head)), nil
	case "eth_getLogs":
		return v.answerLogs(call)
	case "eth_getBlockByNumber", "eth_getBlockByHash", "eth_getBlockReceipts":
		return v.answerBlock(call)
	case "eth_getTransactionByHash", "eth_getTransactionReceipt":
		return v.answerTransaction(call)
	case "eth_call", "eth_getCode", "eth_getBalance", "eth_getTransactionCount":
		return v.answerState(call, 1)
	case "eth_getStorageAt":
		return v.answerState(call, 2)
	}
	return v.passOn(call)
}

// passOn lets the source answer any other call just as it was recorded, such as one for traces.
func (v View) passOn(call tapes.Call) (json.RawMessage, error) {
	var params []json.RawMessage
	if call.Params != nil {
		if err := json.Unmarshal(call.Params, &params); err != nil {
			return nil, err
		}
	}

	result, err := ask(v.chain.history.state, call.Method, params...)
	if isMiss(err) {
		return nil, &rpcError{Code: -32601, Message: fmt.Sprintf("the method %s does not exist/is not available", call.Method)}
	}
	return result, err
}

func isMiss(err error) bool {
	_, missed := errors.AsType[*tapes.Miss](err)
	return missed
}

func (v View) answerLogs(call tapes.Call) (json.RawMessage, error) {
	var f filter
	if err := arguments(call, &f); err != nil {
		return nil, err
	}
	blocks, err := v.selected(f)
	if err != nil {
		return nil, err
	}
	return encode(v.chain.logsIn(blocks, f)), nil
}

func (v View) answerBlock(call tapes.Call) (json.RawMessage, error) {
	var name blockName
	var full bool
	if err := arguments(call, &name, &full); err != nil {
		return nil, err
	}

	b := v.resolve(name)
	switch {
	case b == nil:
		return null, nil
	case call.Method == "eth_getBlockReceipts":
		return v.chain.render(b, asReceipts), nil
	case full:
		return v.chain.render(b, withTransactions), nil
	}
	return v.chain.render(b, withHashes), nil
}

func (v View) answerTransaction(call tapes.Call) (json.RawMessage, error) {
	var hash common.Hash
	if err := arguments(call, &hash); err != nil {
		return nil, err
	}

	b, index := v.findTransaction(hash)
	switch {
	case b == nil:
		return null, nil
	case call.Method == "eth_getTransactionReceipt":
		return encode(b.receiptJSON(v.chain.body(b), index)), nil
	}
	return encode(b.transactionJSON(v.chain.body(b), index)), nil
}

// answerState passes on to the source a call whose argument at a position names a block.
//
// The source knows nothing of orphans. For an orphan it is asked about the blocks whose
// transactions the orphan holds, and for a block after the range about the range's last.
func (v View) answerState(call tapes.Call, position int) (json.RawMessage, error) {
	var params []json.RawMessage
	if err := json.Unmarshal(call.Params, &params); err != nil {
		return nil, err
	}
	if len(params) == position {
		params = append(params, encode("latest"))
	}
	if len(params) <= position {
		return nil, errors.New("too few arguments")
	}

	var name blockName
	if err := json.Unmarshal(params[position], &name); err != nil {
		return nil, err
	}
	b := v.resolve(name)
	if b == nil {
		return nil, &rpcError{Code: -32000, Message: "header not found"}
	}

	var candidates []json.RawMessage
	for _, number := range append([]uint64{min(b.number, v.chain.To)}, b.origins...) {
		candidates = append(candidates, encode(hexutil.Uint64(number)))
	}
	candidates = append(candidates, params[position])

	for _, candidate := range candidates {
		params[position] = candidate
		result, err := ask(v.chain.history.state, call.Method, params...)
		if !isMiss(err) {
			return result, err
		}
	}

	// Nothing after the range is judged, so a call there need not stop the program.
	if b.number > v.chain.To {
		return nil, &rpcError{Code: 3, Message: "execution reverted"}
	}
	return nil, &rpcError{Code: -32001, Message: fmt.Sprintf("the tape has no answer to %s", call)}
}
