package faulty

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
)

type object = map[string]any

func encode(value any) []byte {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return text
}

// quantity reads hex text; anything else is zero.
func quantity(value any) uint64 {
	text, _ := value.(string)
	n, _ := strconv.ParseUint(text, 0, 64)
	return n
}

func (r *reply) filter() (filter object) {
	_ = json.Unmarshal(r.call.Params, &[]any{&filter}) // other calls have no filter
	return filter
}

// edit rewrites a result that has the given shape, and reports whether it changed.
func edit[T any](r *reply, change func(T) T) bool {
	var value T
	if string(r.Result) == "null" || json.Unmarshal(r.Result, &value) != nil {
		return false
	}
	before := encode(value)
	if value = change(value); r.Error == nil {
		r.Result = encode(value)
	}
	return !bytes.Equal(before, r.Result)
}

func (r *reply) editLogs(change func([]object) []object) bool {
	return r.call.Method == "eth_getLogs" && edit(r, change)
}

// some applies a change to each reply, and reports whether any changed.
func (x *exchange) some(change func(*reply) bool) (changed bool) {
	for _, r := range x.replies {
		changed = change(r) || changed
	}
	return changed
}

func (x *exchange) editLogs(change func([]object) []object) bool {
	return x.some(func(r *reply) bool { return r.editLogs(change) })
}

func (x *exchange) editEachLog(change func(object)) bool {
	return x.editLogs(func(logs []object) []object {
		for _, log := range logs {
			change(log)
		}
		return logs
	})
}

func (x *exchange) body() []byte {
	if x.document != nil {
		return x.document
	}
	if x.isBatch {
		return encode(x.replies)
	}
	return encode(x.replies[0])
}

func (x *exchange) respond(status int, body io.Reader) *http.Response {
	return &http.Response{StatusCode: status, Header: http.Header{}, Request: x.request, Body: io.NopCloser(body), ContentLength: -1}
}

func (x *exchange) refuseAll(status, code int, message string) *http.Response {
	r := reply{Version: "2.0", ID: []byte("null")}
	r.refuse(code, "%s", message)
	return x.respond(status, bytes.NewReader(encode(r)))
}
