package rpc

import (
	"bytes"
	"cmp"
	"net/http"
	"strconv"
)

// missing is the failure of a call that the batch's answer left out.
var missing = failuref(Malformed, "the answer leaves out calls of the batch")

// read matches replies to calls by id, in whatever order and shape they come.
func (x *exchange[T]) read(s *scanner, response *http.Response, firstID uint64) *Failure {
	refusal := func(text []byte) *Failure {
		return Classify(Answer{x.calls[len(x.calls)-1].method, response.StatusCode, response.Header, text})
	}
	if response.StatusCode/100 == 3 {
		return failuref(UnsupportedMethod, "HTTP %d: the endpoint redirects; give its final URL", response.StatusCode)
	}
	x.replies = make([]reply[T], len(x.calls))
	for i := range x.replies {
		x.replies[i].failure = missing
	}
	var general *Failure // an error that is about no single call
	isArray, answered := s.peek() == '[', 0
	for more := !isArray || s.open('[', ']'); more; more = isArray && s.more(']') {
		id, r, hasResult := x.readOne(s, refusal)
		x.sawResult = x.sawResult || hasResult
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
	case s.err != nil && !x.sawResult, x.sawResult && response.StatusCode != http.StatusOK && answered == 0:
		return refusal(s.data)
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
			r.failure, r.general = cmp.Or(general, missing), true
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
