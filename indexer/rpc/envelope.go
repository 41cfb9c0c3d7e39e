package rpc

import (
	"bytes"
	"cmp"
	"net/http"
	"strconv"
)

var (
	// leftOut is the failure of a call that the answer to its batch does not mention.
	leftOut = failuref(Malformed, "the answer leaves out calls of the batch")
	// nullResult is the failure of a call whose result is null.
	nullResult = failuref(BehindHead, "the result is null")
)

// read matches replies to calls by id, in whatever order and shape they come.
// It returns a failure if none of them may be used.
func (x *exchange[T]) read(s *scanner, response *http.Response, firstID uint64) *Failure {
	if response.StatusCode/100 == 3 {
		return failuref(UnsupportedMethod, "HTTP %d: the endpoint redirects; give its final URL", response.StatusCode)
	}

	answered, unmatched := x.readReplies(s, response, firstID)
	if s.peek() != 0 {
		s.fail("text follows the JSON")
	}

	statusOK := response.StatusCode == http.StatusOK
	switch {
	case s.err != nil && !x.sawResult, x.sawResult && !statusOK && answered == 0:
		return x.refusal(response, s.data)
	case s.err != nil:
		return failuref(Malformed, "the answer cannot be read: %v", s.err)
	case answered == 0 && unmatched != nil:
		return unmatched
	}

	// go-ethereum refuses a whole batch under the id of its first call.
	first := x.replies[0].failure
	if answered == 1 && len(x.calls) > 1 && first != nil && first.Class == BatchTooLarge {
		return first
	}

	for i := range x.replies {
		r := &x.replies[i]
		switch {
		case r.failure == nil && !statusOK:
			r.failure = x.refusal(response, nil)
		case r.failure == leftOut:
			r.failure = cmp.Or(unmatched, leftOut)
			r.withoutID = true
		}
	}
	return nil
}

func (x *exchange[T]) refusal(response *http.Response, text []byte) *Failure {
	method := x.calls[len(x.calls)-1].method
	return Classify(Answer{Method: method, Status: response.StatusCode, Header: response.Header, Error: text})
}

// readReplies fills in x.replies. It returns how many calls were answered, and any error that is about no single call.
func (x *exchange[T]) readReplies(s *scanner, response *http.Response, firstID uint64) (answered int, unmatched *Failure) {
	x.replies = make([]reply[T], len(x.calls))
	for i := range x.replies {
		x.replies[i].failure = leftOut
	}

	isArray := s.peek() == '['
	more := !isArray || s.open('[', ']')
	for more {
		id, r, hasResult := x.readReply(s, response)
		x.sawResult = x.sawResult || hasResult || r.failure == nullResult

		i := id - firstID
		isAwaited := i < uint64(len(x.calls)) && x.replies[i].failure == leftOut
		// One bare error in the place of an array is about the whole batch, whatever its id.
		refusesBatch := !isArray && len(x.calls) > 1 && r.failure != nil

		switch {
		case isAwaited && !refusesBatch:
			x.replies[i] = r
			answered++
		case r.failure != nil && !hasResult:
			unmatched = r.failure
		default:
			s.fail("an answer has an id that is unknown or repeated")
		}
		more = isArray && s.more(']')
	}
	return answered, unmatched
}

func (x *exchange[T]) readReply(s *scanner, response *http.Response) (id uint64, r reply[T], hasResult bool) {
	var refusal *Failure
	for more := s.open('{', '}'); more; more = s.more('}') {
		switch string(s.key()) {
		case "id":
			// An id that is no number becomes 0, which no call has.
			id, _ = strconv.ParseUint(string(bytes.Trim(s.raw(), `"`)), 10, 64)
		case "result":
			if s.null() {
				r.failure = nullResult
			} else {
				r.value = x.parse(s)
				hasResult = true
			}
		case "error":
			if !s.null() {
				refusal = x.refusal(response, s.raw())
			}
		case "code":
			// Infura throttles the calls of a batch with bare errors, which have no envelope.
			if string(s.raw()) == "-32005" {
				refusal = failuref(RateLimited, "too many requests (code -32005, HTTP %d)", response.StatusCode)
			}
		default:
			s.raw()
		}
	}

	r.failure = cmp.Or(refusal, r.failure)
	if r.failure == nil && !hasResult {
		s.fail("an answer has neither result nor error")
	}
	return id, r, hasResult
}
