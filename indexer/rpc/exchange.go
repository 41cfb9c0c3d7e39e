package rpc

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"

	"github.com/mynah-indexer/mynah/indexer/env"
)

// call is one JSON-RPC call.
type call struct {
	method string
	params []byte
}

var noParams = []byte("[]")

// reply is the answer to one call.
type reply[T any] struct {
	value   T
	failure *Failure
	// withoutID says that the failure came without this call's id, so it may be about another call.
	withoutID bool
}

// exchange is one HTTP request with its calls and what came of them.
type exchange[T any] struct {
	calls []call
	parse func(*scanner) T
	// streamed says that parse reads on by itself, so the body need not be held whole.
	streamed bool
	// judge may find fault with the replies. It runs off the loop, before the answer is
	// handed to the recorder, so that no tape ever holds a bad answer without its mark.
	judge func([]reply[T]) *Failure
	// isCheck says that the answer only checks others, so that a replay must take no row from it.
	isCheck bool

	// failure is set if no reply may be used.
	failure *Failure
	replies []reply[T]
	origin  Origin
	size    int
	// sawResult says that the answer had a result, which a replay could take for a fact.
	sawResult bool
	// reached is the block that a list of logs had got to at the target size.
	reached uint64
}

// send performs the exchange on the endpoint that the attempt holds, and releases the endpoint.
func (x *exchange[T]) send(a *attempt) {
	c, ep := a.client, a.endpoint
	limit := a.answerLimit()
	target := c.TargetSize()
	firstID := c.lastID + 1
	c.lastID += uint64(len(x.calls))

	ep.pace.spend(len(x.calls), c.loop.Now())
	c.loop.Alarm(ep.pace.next)

	c.loop.Offload(func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, c.options.Timeout)
		defer cancel()

		response, err := c.post(ctx, ep.url, encode(x.calls, firstID))
		if err != nil {
			x.failure = c.transportFailure(err)
			return
		}
		x.origin = Origin{endpoint: ep, method: a.method, response: &http.Response{Header: response.Header}}

		x.receive(c, response, firstID, limit, target)
		switch {
		case x.isCheck:
			c.world.Journal.SetAside(response)
		case x.failure != nil && (x.sawResult || x.failure.Class == LowGas):
			c.world.Journal.Reject(response, x.failure.Words)
		}

		if err := response.Body.Close(); env.IsPermanent(err) {
			x.failure = c.transportFailure(err)
		}
	})

	x.count(c, ep)
	a.release()
}

func (x *exchange[T]) count(c *Client, ep *endpoint) {
	method := x.calls[len(x.calls)-1].method
	c.Stats.Count(method, Traffic{Requests: 1, Bytes: uint64(x.size)})
	for _, sent := range x.calls {
		c.Stats.Count(sent.method, Traffic{Calls: 1})
	}

	served := 0
	for _, r := range x.replies {
		if r.failure == nil {
			served++
		}
	}
	ep.pace.serve(served, c.loop.Now())

	outcome := "ok"
	if failure := x.firstFailure(); failure != nil {
		outcome = string(failure.Class)
	}
	c.world.Monitor.Request(ep.name, method, outcome)
}

func encode(calls []call, firstID uint64) []byte {
	var body []byte
	for i, c := range calls {
		body = fmt.Appendf(body, `,{"jsonrpc":"2.0","id":%d,"method":"%s","params":%s}`, firstID+uint64(i), c.method, c.params)
	}

	// Some servers refuse even a batch of one.
	if len(calls) == 1 {
		return body[1:]
	}
	body[0] = '['
	return append(body, ']')
}

func (c *Client) post(ctx context.Context, url string, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}

	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "mynah")
	return c.http.Do(request)
}

func (c *Client) transportFailure(err error) *Failure {
	// The URL may hold a key.
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}

	if env.IsPermanent(err) {
		return &Failure{permanent: err}
	}
	if netErr, ok := errors.AsType[net.Error](err); ok && netErr.Timeout() {
		return failuref(TimedOut, "no whole answer within %s", c.options.Timeout)
	}
	return failuref(Unreachable, "%s", quotable(err.Error()))
}

// receive reads and judges an answer of at most limit bytes.
func (x *exchange[T]) receive(c *Client, response *http.Response, firstID uint64, limit, target int) {
	s := scanner{body: newBody(response.Body, limit), target: target}
	defer s.free()

	if !x.streamed {
		s.readRest()
	}
	x.failure = x.read(&s, response, firstID)
	s.readRest()
	x.size = s.dropped + len(s.data)
	x.reached = s.reached

	switch {
	case x.size > limit:
		x.failure = failuref(Oversized, "the answer is larger than the limit of %d MiB", limit>>20)
	case !errors.Is(s.end, io.EOF):
		// A body that breaks off is often one that took the server too long, so less is asked for.
		x.failure = c.transportFailure(s.end)
		if x.failure.Class == Unreachable {
			x.failure.Class = Malformed
		}
	case x.failure == nil && x.judge != nil:
		x.failure = x.judge(x.replies)
	}
}

func (x *exchange[T]) firstFailure() *Failure {
	failure := x.failure
	for _, r := range x.replies {
		failure = cmp.Or(failure, r.failure)
	}
	return failure
}
