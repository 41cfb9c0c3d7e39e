package faulty

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"

	"github.com/go-faster/jx"

	"github.com/mynah-indexer/mynah/tapes"
)

// exchange is a request with the answer that it is about to get.
type exchange struct {
	provider *Provider
	request  *http.Request
	random   *rand.Rand
	fault    Fault

	isBatch bool
	replies []*reply
	// document is the answer instead, if the request is for a gateway.
	document []byte
}

// reply is the answer to one call. It has either a result or a failure, as JSON text.
type reply struct {
	call    tapes.Call
	result  []byte
	failure []byte
	// bare makes the failure stand for the whole reply, with no id around it.
	bare bool
}

var (
	null      = []byte("null")
	emptyList = []byte("[]")
)

// refuse replaces the reply by an error.
func (r *reply) refuse(code int, format string, args ...any) {
	r.result = nil
	r.failure = encode(object{"code": code, "message": fmt.Sprintf(format, args...)})
}

func (r *reply) appendTo(out []byte) []byte {
	if r.bare {
		return append(out, r.failure...)
	}

	id := []byte(r.call.ID)
	if id == nil {
		id = null
	}
	out = fmt.Appendf(out, `{"jsonrpc":"2.0","id":%s,`, id)
	if r.failure != nil {
		out = append(append(out, `"error":`...), r.failure...)
	} else {
		out = append(append(out, `"result":`...), r.result...)
	}
	return append(out, '}')
}

// serve answers each call within the limits, and then lets the fault strike.
func (x *exchange) serve(calls []tapes.Call) (*http.Response, error) {
	p := x.provider
	if x.isBatch && p.MaxBatch > 0 && len(calls) > p.MaxBatch {
		p.count(FiredMaxBatch)
		return x.refuseBatch(), nil
	}

	for _, call := range calls {
		r := &reply{call: call}
		x.replies = append(x.replies, r)
		if p.admit() {
			if err := x.answer(r); err != nil {
				return nil, err
			}
			continue
		}

		r.refuse(-32005, "Too Many Requests")
		if !x.isBatch {
			return x.respond(http.StatusTooManyRequests, bytes.NewReader(x.body())), nil
		}
		r.bare = true
	}

	if p.KeepsRemovedLogs && x.addRemovedLogs() {
		p.count(FiredRemovedLogs)
	}
	return x.deliver()
}

func (x *exchange) refuseBatch() *http.Response {
	if x.provider.Seed%2 == 0 {
		return x.refuseAll(http.StatusOK, -32600, "batch too large")
	}
	return x.refuseAll(http.StatusOK, -32005, "Number of requests exceeds max batch size")
}

// deliver lets the fault strike, and returns the answer.
func (x *exchange) deliver() (*http.Response, error) {
	if fail := failures[x.fault]; fail != nil {
		x.provider.count(x.fault)
		return fail(x)
	}

	change := edits[x.fault]
	if change != nil && len(x.replies) > 0 && change(x) {
		x.provider.count(x.fault)
	}
	return x.respond(http.StatusOK, bytes.NewReader(x.body())), nil
}

// forward sends a body to the honest node.
func (x *exchange) forward(ctx context.Context, body []byte) (*http.Response, error) {
	request := x.request.Clone(ctx)
	request.Body = io.NopCloser(bytes.NewReader(body))
	request.ContentLength = int64(len(body))
	return x.provider.Next.RoundTrip(request)
}

// ask fills in a reply with the honest node's answer to its method and the given parameters.
func (x *exchange) ask(ctx context.Context, r *reply, params json.RawMessage) error {
	response, err := x.forward(ctx, encode(object{"jsonrpc": "2.0", "id": r.call.ID, "method": r.call.Method, "params": params}))
	if err != nil {
		return err
	}
	defer response.Body.Close()

	body := bytes.NewBuffer(make([]byte, 0, max(response.ContentLength, 0)+bytes.MinRead))
	if _, err := body.ReadFrom(response.Body); err != nil {
		return err
	}

	r.result = null
	return jx.DecodeBytes(body.Bytes()).ObjBytes(func(d *jx.Decoder, key []byte) error {
		name := string(key)
		raw, err := d.Raw()
		value := bytes.TrimSpace(raw)
		if name == "result" {
			r.result = value
		}
		if name == "error" && !bytes.Equal(value, null) {
			r.failure = value
		}
		return err
	})
}

// body is the text of the answer.
func (x *exchange) body() []byte {
	if x.document != nil {
		return x.document
	}
	if !x.isBatch {
		return x.replies[0].appendTo(nil)
	}

	out := []byte("[")
	for i, r := range x.replies {
		if i > 0 {
			out = append(out, ',')
		}
		out = r.appendTo(out)
	}
	return append(out, ']')
}

func (x *exchange) respond(status int, body io.Reader) *http.Response {
	return &http.Response{
		StatusCode:    status,
		Header:        http.Header{},
		Body:          io.NopCloser(body),
		ContentLength: -1,
		Request:       x.request,
	}
}

// refuseAll answers the whole request with one error that has no id.
func (x *exchange) refuseAll(status, code int, message string) *http.Response {
	var r reply
	r.refuse(code, "%s", message)
	return x.respond(status, bytes.NewReader(r.appendTo(nil)))
}
