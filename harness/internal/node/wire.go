package node

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/mynah-indexer/mynah/tapes"
)

// The codes of JSON-RPC errors.
const (
	serverError    = -32000
	invalidRequest = -32600
	methodNotFound = -32601
	invalidParams  = -32602
	internalError  = -32603
)

type rpcError struct {
	Code    int             `json:"code"`
	Message string          `json:"message"`
	Data    json.RawMessage `json:"data,omitempty"`
}

func (e *rpcError) Error() string { return e.Message }

// isLasting reports whether asking again is pointless: the query is wrong, or a tape lacks all or some of its answer.
func (e *rpcError) isLasting() bool {
	return e.Code == invalidParams || e.Code == tapes.MissCode || e.Code == tapes.PartialCode
}

func badParams(format string, args ...any) error {
	return &rpcError{Code: invalidParams, Message: fmt.Sprintf(format, args...)}
}

// reply is the answer to one call.
type reply struct {
	Version string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id"`
	Result  json.RawMessage `json:"result,omitempty"`
	Error   *rpcError       `json:"error,omitempty"`
}

func newReply(id json.RawMessage, result any, err error) reply {
	if err == nil {
		return reply{Version: "2.0", ID: id, Result: encode(result)}
	}

	failure, ok := errors.AsType[*rpcError](err)
	if !ok {
		failure = &rpcError{Code: internalError, Message: err.Error()}
	}
	return reply{Version: "2.0", ID: id, Error: failure}
}

func (r reply) decode(result any) error {
	if r.Error != nil {
		return r.Error
	}
	return json.Unmarshal(r.Result, result)
}

// encode is for values that are plain, or that came from JSON, and so cannot fail.
func encode(value any) json.RawMessage {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return text
}

func newCall(method string, args ...any) tapes.Call {
	return tapes.Call{Method: method, Params: encode(append([]any{}, args...))}
}

// arguments returns a call's first n arguments. Those that it lacks are nil.
func arguments(c tapes.Call, n int) []json.RawMessage {
	var args []json.RawMessage
	_ = json.Unmarshal(c.Params, &args) // Named or absent parameters are simply no arguments.
	return append(args, make([]json.RawMessage, max(0, n-len(args)))...)
}

func encodeCalls(calls []tapes.Call, isBatch bool) []byte {
	type versioned struct {
		Version string `json:"jsonrpc"`
		tapes.Call
	}
	list := make([]versioned, len(calls))
	for i, c := range calls {
		list[i] = versioned{Version: "2.0", Call: c}
	}

	if isBatch {
		return encode(list)
	}
	return encode(list[0])
}

func withBody(request *http.Request, body []byte) *http.Request {
	request = request.Clone(request.Context())
	request.Body = io.NopCloser(bytes.NewReader(body))
	request.ContentLength = int64(len(body))
	return request
}

func respond(request *http.Request, status int, body io.ReadCloser) *http.Response {
	return &http.Response{
		StatusCode:    status,
		Header:        http.Header{"Content-Type": {"application/json"}},
		Body:          body,
		ContentLength: -1,
		Request:       request,
	}
}

// send posts a body through a transport of this process.
func send(ctx context.Context, transport http.RoundTripper, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://node/", bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	return transport.RoundTrip(request)
}

// post sends a body, and reads the whole answer.
func post(ctx context.Context, transport http.RoundTripper, body []byte) (status int, answer []byte, err error) {
	response, err := send(ctx, transport, body)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()

	answer, err = io.ReadAll(response.Body)
	return response.StatusCode, answer, err
}
