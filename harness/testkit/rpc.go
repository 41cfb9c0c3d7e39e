package testkit

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// PostRPC sends a body to a transport, and returns the body of the answer.
func PostRPC(t Failer, transport http.RoundTripper, body string) []byte {
	t.Helper()
	request := Must(http.NewRequest(http.MethodPost, "http://node", strings.NewReader(body)))(t)
	response := Must(transport.RoundTrip(request))(t)
	defer response.Body.Close()
	return Must(io.ReadAll(response.Body))(t)
}

// RPCReply is the answer to one JSON-RPC call.
type RPCReply struct {
	Result json.RawMessage
	Error  json.RawMessage
}

// AskRPC makes one JSON-RPC call. Its parameters are formatted as by fmt.Sprintf.
func AskRPC(t Failer, transport http.RoundTripper, method, params string, args ...any) RPCReply {
	t.Helper()
	call := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, method, fmt.Sprintf(params, args...))
	var reply RPCReply
	Check(t, json.Unmarshal(PostRPC(t, transport, call), &reply))
	return reply
}

// RPCResult is AskRPC for a call that must succeed.
func RPCResult(t Failer, transport http.RoundTripper, method, params string, args ...any) json.RawMessage {
	t.Helper()
	reply := AskRPC(t, transport, method, params, args...)
	if reply.Error != nil {
		t.Fatalf("%s was refused: %s", method, reply.Error)
	}
	return reply.Result
}
