package sim

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"

	"github.com/mynah-indexer/mynah/indexer/spare"
	"github.com/mynah-indexer/mynah/tapes"
)

// maxAnswer is where the node refuses a list of logs, as real ones do.
const maxAnswer = 80 << 20

// Node is an honest JSON-RPC node and IPFS gateway of a chain, as an http.RoundTripper.
type Node struct {
	*Chain
	// Slow is how long its gateway takes over the feed's slow documents.
	Slow time.Duration
	// Tip, if set, replaces the chain's own head and final block. Orphans are the forks that it knows by hash.
	Tip     *Tip
	Orphans []*Chain
}

type rpcError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func (e *rpcError) Error() string { return e.Message }

// RoundTrip answers one call or a batch.
func (n Node) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodGet {
		return n.serveDocument(request)
	}
	var body []byte
	if request.Body != nil {
		defer request.Body.Close()
		var err error
		if body, err = io.ReadAll(io.LimitReader(request.Body, 8<<20)); err != nil {
			return nil, err
		}
	}
	calls, isBatch, err := tapes.ParseCalls(body)
	if err != nil || len(calls) > 1000 {
		return Respond(request, http.StatusBadRequest, []byte(`{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"expected one JSON-RPC call, or a batch of at most 1000"}}`)), nil
	}
	out := spareAnswers.Get()
	if isBatch {
		out = append(out, '[')
	}
	for i, call := range calls {
		if i > 0 {
			out = append(out, ',')
		}
		out = n.reply(out, call)
	}
	if isBatch {
		out = append(out, ']')
	}
	response := Respond(request, http.StatusOK, out)
	response.Body = &reusedBody{bytes.NewReader(out), out}
	return response, nil
}

// spareAnswers keeps a benchmark's node from spending more on its answers than its client does.
var spareAnswers = make(spare.List[[]byte], 8)

type reusedBody struct {
	*bytes.Reader
	buffer []byte
}

func (b *reusedBody) Close() error {
	if b.Reset(nil); b.buffer != nil && cap(b.buffer) <= 16<<20 {
		spareAnswers.Put(b.buffer[:0])
	}
	b.buffer = nil
	return nil
}

// Respond wraps a body as the answer to a request.
func Respond(request *http.Request, status int, body []byte) *http.Response {
	return &http.Response{
		StatusCode: status, Header: http.Header{"Content-Type": {"application/json"}}, Request: request,
		Body: io.NopCloser(bytes.NewReader(body)), ContentLength: int64(len(body)),
	}
}

func (n Node) reply(out []byte, call tapes.Call) []byte {
	if call.ID == nil {
		call.ID = []byte("null")
	}
	out = fmt.Appendf(out, `{"jsonrpc":"2.0","id":%s,`, call.ID)
	answered, err := n.holding(call).answer(append(out, `"result":`...), call)
	if err != nil {
		failure, ok := errors.AsType[*rpcError](err)
		if !ok {
			failure = &rpcError{-32602, "invalid params: " + err.Error()}
		}
		answered = appendJSON(append(out, `"error":`...), failure)
	}
	return append(answered, '}')
}

func appendJSON(out []byte, value any) []byte {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return append(out, text...)
}

func (n Node) answer(out []byte, call tapes.Call) ([]byte, error) {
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
		return n.logs(out, call.Params)
	case "eth_call":
		return n.call(out, call.Params)
	case "eth_getTransactionReceipt":
		return n.receipt(out, call.Params)
	case "eth_getBlockByNumber", "eth_getBlockByHash", "eth_getBlockReceipts":
		var name blockName
		var full bool
		if err := json.Unmarshal(call.Params, &[]any{&name, &full}); err != nil {
			return nil, err
		}
		number, exists, err := n.resolve(string(name))
		if !exists {
			return append(out, "null"...), err
		}
		return append(out, remember(n.Chain, fmt.Sprint(call.Method, number, full), func() []byte {
			if call.Method == "eth_getBlockReceipts" {
				return appendJSON(nil, n.receiptsJSON(n.body(number)))
			}
			return appendJSON(nil, n.blockJSON(n.body(number), full))
		})...), nil
	}
	return nil, &rpcError{-32601, "the method " + call.Method + " does not exist/is not available"}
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

// resolve finds a block by number, tag or hash.
func (n Node) resolve(name string) (number uint64, exists bool, err error) {
	switch {
	case name == "" || name == "latest" || name == "pending":
		return n.tip().Head, true, nil
	case name == "finalized" || name == "safe":
		return n.tip().Final, true, nil
	case name == "earliest":
		return 0, true, nil
	case len(name) == 2+2*common.HashLength:
		number, exists = n.number(common.HexToHash(name))
		return number, exists, nil
	}
	number, err = hexutil.DecodeUint64(name)
	return number, err == nil && number <= n.tip().Head, err
}
