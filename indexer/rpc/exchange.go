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
	"strconv"
	"sync"

	"github.com/mynah-indexer/mynah/indexer"
)

type call struct {
	method string
	params []byte
}

// reply is the answer to one call.
type reply[T any] struct {
	value   T
	failure *Failure
}

// exchange is one HTTP request with its calls and what came of them.
type exchange[T any] struct {
	calls []call
	parse func(*scanner) T
	// judge may find fault with the replies. It runs before the answer is handed
	// to the recorder, so that no tape ever holds a bad answer without its mark.
	judge func([]reply[T]) *Failure

	// failure is set if no reply may be used.
	failure *Failure
	replies []reply[T]
	source  Source
	size    int
	// reached is how far an oversized list of logs had got at its target size.
	reached uint64
}

// Source is an answer that rows may come to depend on.
type Source struct {
	endpoint *endpoint
	method   string
	response *http.Response
}

var bodies = sync.Pool{New: func() any { return new(bytes.Buffer) }}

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
		if err := response.Body.Close(); indexer.IsPermanent(err) {
			x.failure = c.transportFailure(err)
		}
	})
	c.Stats.Requests++
	c.Stats.Bytes += uint64(x.size)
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
	if indexer.IsPermanent(err) {
		return &Failure{permanent: err}
	}
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		return failuref(TimedOut, "no whole answer within %s", c.options.Timeout)
	}
	return failuref(Unreachable, "%s", quotable(err.Error()))
}

func (x *exchange[T]) receive(c *Client, response *http.Response, firstID uint64, limit int) {
	buffer := bodies.Get().(*bytes.Buffer)
	defer bodies.Put(buffer)
	buffer.Reset()
	_, err := buffer.ReadFrom(io.LimitReader(response.Body, int64(limit)+1))
	body := buffer.Bytes()
	switch x.size = len(body); {
	case len(body) > limit:
		x.failure = failuref(Oversized, "the answer is larger than the limit of %d MiB", limit>>20)
		x.reached = lastBlockNumber(body[:c.TargetSize()])
		return
	case err != nil:
		// A body that breaks off is often one that took the server too long.
		if x.failure = c.transportFailure(err); x.failure.Class == Unreachable {
			x.failure.Class = Malformed
		}
		return
	}
	if x.failure = x.read(body, response, firstID); x.failure == nil && x.judge != nil {
		x.failure = x.judge(x.replies)
	}
	if x.failure != nil && response.StatusCode == http.StatusOK && bytes.Contains(body, []byte(`"result"`)) {
		c.world.Journal.Reject(response, x.failure.Words)
	}
}

func lastBlockNumber(partial []byte) uint64 {
	s := scanner{data: partial, pos: max(0, bytes.LastIndex(partial[:len(partial)-100], []byte(`"blockNumber"`)))}
	s.key()
	return s.quantity()
}

// missing is the failure of a call that the batch's answer left out.
var missing = failuref(Malformed, "the answer leaves out calls of the batch")

// read matches replies to calls by id, in whatever order and shape they come.
func (x *exchange[T]) read(body []byte, response *http.Response, firstID uint64) *Failure {
	refusal := func(text []byte) *Failure {
		return Classify(Answer{x.calls[len(x.calls)-1].method, response.StatusCode, response.Header, text})
	}
	if response.StatusCode/100 == 3 {
		return failuref(UnsupportedMethod, "HTTP %d: the endpoint redirects; give its final URL", response.StatusCode)
	}
	s := scanner{data: body}
	x.replies = make([]reply[T], len(x.calls))
	for i := range x.replies {
		x.replies[i].failure = missing
	}
	var general *Failure // an error that is about no single call
	isArray, answered, sawResult := s.peek() == '[', 0, false
	for more := !isArray || s.open('[', ']'); more; more = isArray && s.more(']') {
		id, r, hasResult := x.readOne(&s, refusal)
		sawResult = sawResult || hasResult
		if i := id - firstID; i < uint64(len(x.calls)) && x.replies[i].failure == missing && (isArray || len(x.calls) == 1 || r.failure == nil) {
			x.replies[i] = r
			answered++
		} else if r.failure != nil && !hasResult {
			general = r.failure
		} else {
			s.fail("an answer has an id that is unknown or repeated")
		}
	}
	if s.peek() != 0 {
		s.fail("text follows the JSON")
	}
	switch {
	case s.err != nil && !sawResult, sawResult && response.StatusCode != http.StatusOK && answered == 0:
		return refusal(body)
	case s.err != nil:
		return failuref(Malformed, "the answer cannot be read %v", s.err)
	case answered == 0 && general != nil:
		return general
	}
	for i := range x.replies {
		switch r := &x.replies[i]; {
		case r.failure == nil && response.StatusCode != http.StatusOK:
			r.failure = refusal(nil)
		case r.failure == missing:
			// go-ethereum refuses a whole batch under the id of its first call.
			if first := x.replies[0].failure; answered == 1 && first != nil && first.Class == BatchTooLarge {
				return first
			}
			r.failure = cmp.Or(general, missing)
		}
	}
	return nil
}

// null is the failure of a call whose result is null.
var null = failuref(BehindHead, "the result is null")

func (x *exchange[T]) readOne(s *scanner, refusal func([]byte) *Failure) (id uint64, r reply[T], hasResult bool) {
	var failure *Failure
	for more := s.open('{', '}'); more; more = s.more('}') {
		switch key := s.key(); string(key) {
		case "id":
			id, _ = strconv.ParseUint(string(bytes.Trim(s.raw(), `"`)), 10, 64) // no call has id 0
		case "result":
			if s.null() {
				r.failure = null
			} else {
				r.value, hasResult = x.parse(s), true
			}
		case "error":
			if !s.null() {
				failure = refusal(s.raw())
			}
		default:
			s.raw()
		}
	}
	if r.failure = cmp.Or(failure, r.failure); r.failure == nil && !hasResult {
		s.fail("an answer has neither result nor error")
	}
	return id, r, hasResult
}

func (x *exchange[T]) firstFailure() *Failure {
	failure := x.failure
	for _, r := range x.replies {
		failure = cmp.Or(failure, r.failure)
	}
	return failure
}
