package sim

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"

	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/tapes/spare"
)

// The node's own limits, which are those of a generous real one.
const (
	maxRequest = 8 << 20
	maxAnswer  = 80 << 20
	maxBatch   = 1000
)

// Node is an honest JSON-RPC node and IPFS gateway of a chain, as an http.RoundTripper.
type Node struct {
	*Chain
	// Slow is how long its gateway takes over the feed's slow documents.
	Slow time.Duration
	// Tip, if set, replaces the chain's own head and final block.
	Tip *Tip
	// Orphans are the forks that lost, whose blocks it still serves by hash.
	Orphans []*Chain
}

// Tip is how far a node has got.
type Tip struct{ Head, Final uint64 }

func (n Node) tip() Tip {
	if n.Tip == nil {
		return Tip{Head: n.Head(), Final: n.Blocks}
	}
	return Tip{Head: n.AtOrBelow(n.Tip.Head), Final: n.AtOrBelow(n.Tip.Final)}
}

type rpcError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func (e *rpcError) Error() string { return e.Message }

// NullRoundCode is the code of the error that Filecoin's nodes give for a height with no block.
const NullRoundCode = 12

// RoundTrip answers one call or a batch.
func (n Node) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodGet {
		return n.serveDocument(request)
	}

	body, err := readBody(request)
	if err != nil {
		return nil, err
	}
	calls, isBatch, err := tapes.ParseCalls(body)
	if err != nil || len(calls) > maxBatch {
		const refusal = `{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"expected one JSON-RPC call, or a batch of at most 1000"}}`
		return Respond(request, http.StatusBadRequest, []byte(refusal)), nil
	}

	out := spareAnswers.Get()
	if isBatch {
		out = append(out, '[')
	}
	for i, call := range calls {
		if i > 0 {
			out = append(out, ',')
		}
		out = n.appendReply(request.Context(), out, call)
	}
	if isBatch {
		out = append(out, ']')
	}

	response := Respond(request, http.StatusOK, out)
	response.Body = &reusedBody{Reader: bytes.NewReader(out), buffer: out}
	return response, nil
}

func readBody(request *http.Request) ([]byte, error) {
	if request.Body == nil {
		return nil, nil
	}
	defer request.Body.Close()
	return io.ReadAll(io.LimitReader(request.Body, maxRequest))
}

// spareAnswers keeps a benchmark's node from spending more on its answers than its client does.
var spareAnswers = make(spare.List[[]byte], 8)

// reusedBody gives its buffer back when it is closed.
type reusedBody struct {
	*bytes.Reader
	buffer []byte
}

func (b *reusedBody) Close() error {
	const largestKept = 16 << 20
	b.Reset(nil)
	if b.buffer != nil && cap(b.buffer) <= largestKept {
		spareAnswers.Put(b.buffer[:0])
	}
	b.buffer = nil
	return nil
}

// Respond wraps a body as the answer to a request.
func Respond(request *http.Request, status int, body []byte) *http.Response {
	return &http.Response{
		StatusCode:    status,
		Header:        http.Header{"Content-Type": {"application/json"}},
		Body:          io.NopCloser(bytes.NewReader(body)),
		ContentLength: int64(len(body)),
		Request:       request,
	}
}

func (n Node) appendReply(ctx context.Context, out []byte, call tapes.Call) []byte {
	if call.ID == nil {
		call.ID = []byte("null")
	}
	out = fmt.Appendf(out, `{"jsonrpc":"2.0","id":%s,`, call.ID)

	n.Chain = n.chainAskedAbout(call)
	answered, err := n.appendResult(ctx, append(out, `"result":`...), call)
	if err == nil {
		return append(answered, '}')
	}

	failure, ok := errors.AsType[*rpcError](err)
	if !ok {
		failure = &rpcError{Code: -32602, Message: "invalid params: " + err.Error()}
	}
	out = appendJSON(append(out, `"error":`...), failure)
	return append(out, '}')
}

var namedHash = regexp.MustCompile(`(?:^\[|"blockHash": ?)"(0x[0-9a-f]{64})"`)

// chainAskedAbout returns the fork that has the block that a call names by hash. By default that is the node's own.
func (n Node) chainAskedAbout(call tapes.Call) *Chain {
	if len(n.Orphans) == 0 {
		return n.Chain
	}
	match := namedHash.FindSubmatch(call.Params)
	if match == nil {
		return n.Chain
	}

	hash := common.HexToHash(string(match[1]))
	for _, chain := range append([]*Chain{n.Chain}, n.Orphans...) {
		if _, known := chain.number(hash); known {
			return chain
		}
	}
	return n.Chain
}

func appendJSON(out []byte, value any) []byte {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return append(out, text...)
}

func (n Node) appendResult(ctx context.Context, out []byte, call tapes.Call) ([]byte, error) {
	switch call.Method {
	case "eth_chainId":
		return appendJSON(out, hexutil.Uint64(n.ID())), nil
	case "net_version":
		return appendJSON(out, fmt.Sprint(n.ID())), nil
	case "web3_clientVersion":
		return appendJSON(out, "mynah/synthetic"), nil
	case "eth_blockNumber":
		return appendJSON(out, hexutil.Uint64(n.tip().Head)), nil
	case "eth_getLogs":
		return n.appendLogs(ctx, out, call.Params)
	case "eth_call":
		return n.appendCallResult(out, call.Params)
	case "eth_getTransactionReceipt":
		return n.appendReceipt(out, call.Params)
	case "eth_getBlockByNumber", "eth_getBlockByHash", "eth_getBlockReceipts":
		return n.appendBlock(out, call)
	case "debug_traceBlockByNumber", "debug_traceBlockByHash", "trace_block":
		return n.appendTraces(out, call)
	}
	return nil, &rpcError{Code: -32601, Message: "the method " + call.Method + " does not exist/is not available"}
}

// blockName is a number, a tag or a hash, which may come wrapped in an object.
type blockName string

func (b *blockName) UnmarshalJSON(data []byte) error {
	if data[0] != '{' {
		return json.Unmarshal(data, (*string)(b))
	}

	var object struct{ BlockHash, BlockNumber string }
	err := json.Unmarshal(data, &object)
	*b = blockName(object.BlockHash + object.BlockNumber)
	return err
}

// resolve finds a height by number, tag or hash.
func (n Node) resolve(name string) (number uint64, exists bool, err error) {
	switch {
	case name == "" || name == "latest" || name == "pending":
		return n.tip().Head, true, nil
	case name == "finalized" || name == "safe":
		return n.tip().Final, true, nil
	case name == "earliest":
		return 0, true, nil
	case len(name) == len("0x")+2*common.HashLength:
		number, exists = n.number(common.HexToHash(name))
		return number, exists, nil
	}

	number, err = hexutil.DecodeUint64(name)
	return number, err == nil && number <= n.tip().Head, err
}
