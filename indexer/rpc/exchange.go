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

type call struct {
	method string
	params []byte
}

// reply is the answer to one call.
type reply[T any] struct {
	value   T
	failure *Failure
	// general says that the failure came without this call's id.
	general bool
}

// exchange is one HTTP request with its calls and what came of them.
type exchange[T any] struct {
	calls []call
	parse func(*scanner) T
	// streamed says that parse reads on by itself, so the body need not be held whole.
	streamed bool
	// judge may find fault with the replies. It runs before the answer is handed
	// to the recorder, so that no tape ever holds a bad answer without its mark.
	judge func([]reply[T]) *Failure

	// failure is set if no reply may be used.
	failure   *Failure
	replies   []reply[T]
	source    Source
	size      int
	sawResult bool
	// reached is how far an oversized list of logs had got at its target size.
	reached uint64
}

// Source is an answer that rows may come to depend on.
type Source struct {
	endpoint *endpoint
	method   string
	response *http.Response
}

// send performs the exchange on the endpoint that the attempt holds, and frees it.
func (x *exchange[T]) send(a *attempt) {
	c, ep, limit := a.client, a.endpoint, a.answerLimit()
	firstID := c.lastID + 1
	c.lastID += uint64(len(x.calls))
	c.loop.Offload(func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, c.options.Timeout)
		defer cancel()
		response, err := c.post(ctx, ep.url, encode(x.calls, firstID))
		if err != nil {
			x.failure = c.transportFailure(err)
			return
		}
		x.source = Source{ep, a.method, response}
		x.receive(c, response, firstID, limit)
		if err := response.Body.Close(); env.IsPermanent(err) {
			x.failure = c.transportFailure(err)
		}
	})
	c.Stats.Count(x.calls[len(x.calls)-1].method, Traffic{1, uint64(x.size)})
	c.world.Monitor.Request(ep.name, x.calls[len(x.calls)-1].method, string(cmp.Or(x.firstFailure(), &Failure{Class: "ok"}).Class))
	a.release()
}

func encode(calls []call, firstID uint64) []byte {
	var body []byte
	for i, c := range calls {
		body = fmt.Appendf(body, `,{"jsonrpc":"2.0","id":%d,"method":"%s","params":%s}`, firstID+uint64(i), c.method, c.params)
	}
	if len(calls) == 1 {
		return body[1:] // some servers refuse even a batch of one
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
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err // the URL may hold a key
	}
	if env.IsPermanent(err) {
		return &Failure{permanent: err}
	}
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		return failuref(TimedOut, "no whole answer within %s", c.options.Timeout)
	}
	return failuref(Unreachable, "%s", quotable(err.Error()))
}

func (x *exchange[T]) receive(c *Client, response *http.Response, firstID uint64, limit int) {
	s := scanner{body: newBody(response.Body, limit), target: c.TargetSize()}
	defer s.free()
	if !x.streamed {
		s.readRest()
	}
	x.failure = x.read(&s, response, firstID)
	s.readRest()
	switch x.size, x.reached = s.dropped+len(s.data), s.reached; {
	case x.size > limit:
		x.failure = failuref(Oversized, "the answer is larger than the limit of %d MiB", limit>>20)
		return
	case !errors.Is(s.end, io.EOF):
		// A body that breaks off is often one that took the server too long.
		if x.failure = c.transportFailure(s.end); x.failure.Class == Unreachable {
			x.failure.Class = Malformed
		}
		return
	case x.failure == nil && x.judge != nil:
		x.failure = x.judge(x.replies)
	}
	if x.failure != nil && x.sawResult {
		c.world.Journal.Reject(response, x.failure.Words)
	}
}

func (x *exchange[T]) firstFailure() *Failure {
	failure := x.failure
	for _, r := range x.replies {
		failure = cmp.Or(failure, r.failure)
	}
	return failure
}
