package tapes

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"
)

// Replayer is an http.RoundTripper that answers from a tape's facts, whatever
// the URL, the ids, the batching or the way a range of logs is divided.
type Replayer struct {
	tape *Tape
	// Lacking makes a recorded error about particular blocks count as a miss,
	// for a caller that can go and ask again.
	Lacking bool
	// Serving suits a client that expects a node: a miss is that call's JSON-RPC error.
	Serving bool
	// Latency delays every answer. With RecordedLatency, so does the time that
	// the slowest of the exchanges behind it took.
	Latency         time.Duration
	RecordedLatency bool
}

// Replayer returns a transport that replays the tape by content.
func (t *Tape) Replayer() *Replayer { return &Replayer{tape: t} }

// missCode is JSON-RPC's "resource not found".
const missCode = -32001

// Miss is the error for a request that the tape cannot answer.
type Miss struct {
	// Calls would fetch exactly what is lacking.
	Calls    []Call
	Coverage string
}

func (m *Miss) Error() string {
	more := ""
	if len(m.Calls) > 1 {
		more = fmt.Sprintf(" and %d more calls", len(m.Calls)-1)
	}
	return fmt.Sprintf("the tape has no answer to %s%s: %s", m.Calls[0], more, m.Coverage)
}

// Miss says that another request may still be answered.
func (*Miss) Miss() bool { return true }

// Permanent says that asking again cannot help.
func (*Miss) Permanent() bool { return true }

func readRequest(request *http.Request) ([]byte, error) {
	if request.Body == nil {
		return nil, nil
	}
	defer request.Body.Close()
	body, err := io.ReadAll(io.LimitReader(request.Body, MaxHead/2+1))
	if len(body) > MaxHead/2 {
		return nil, permanent{fmt.Errorf("the request is larger than the limit of %d MiB", MaxHead/2>>20)}
	}
	return body, err
}

func respond(request *http.Request, status int, header http.Header, body io.ReadCloser) *http.Response {
	return &http.Response{
		Status: fmt.Sprintf("%d %s", status, http.StatusText(status)), StatusCode: status, Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: header, Body: body, ContentLength: -1, Request: request,
	}
}

// RoundTrip answers the request, or fails with a *Miss.
func (r *Replayer) RoundTrip(request *http.Request) (*http.Response, error) {
	body, err := readRequest(request)
	if err != nil {
		return nil, err
	}
	calls, isBatch, err := ParseCalls(body)
	if !isRPC(calls, err) {
		return r.wholeBody(request, body)
	}
	out, miss := &stream{lease: lease{tape: r.tape}}, &Miss{}
	for i, c := range calls {
		opening := ""
		if i > 0 {
			opening = ","
		} else if isBatch {
			opening = "["
		}
		if len(c.ID) == 0 {
			c.ID = []byte("null")
		}
		out.add(fmt.Sprintf(`%s{"jsonrpc":"2.0","id":%s,`, opening, c.ID))
		lacking, err := r.answer(c, out)
		if err != nil {
			return nil, err
		}
		if lacking != nil && r.Serving {
			out.add(fmt.Sprintf(`"error":{"code":%d,"message":%s}`, missCode, must(json.Marshal(r.missing(lacking).Error()))))
		} else {
			miss.Calls = append(miss.Calls, lacking...)
		}
		out.add("}")
	}
	if len(miss.Calls) > 0 {
		return nil, r.missing(miss.Calls)
	}
	if isBatch {
		out.add("]")
	}
	return r.deliver(request, http.Header{"Content-Type": {"application/json"}}, out)
}

func (r *Replayer) deliver(request *http.Request, header http.Header, out *stream) (*http.Response, error) {
	delay := r.Latency
	if r.RecordedLatency {
		delay += out.took
	}
	if delay > 0 {
		select {
		case <-time.After(delay):
		case <-request.Context().Done():
			return nil, request.Context().Err()
		}
	}
	return respond(request, http.StatusOK, header, out), nil
}

func (r *Replayer) missing(calls []Call) *Miss {
	r.tape.mu.RLock()
	defer r.tape.mu.RUnlock()
	return &Miss{calls, r.tape.Coverage()}
}

// wholeBody answers a request that is not JSON-RPC with the latest answer to the same one.
func (r *Replayer) wholeBody(request *http.Request, body []byte) (*http.Response, error) {
	path := gatewayPath(request.URL)
	found, err := r.tape.lookUp(0, false, hashKey(path, string(body)))
	if err != nil {
		return nil, err
	} else if found == nil {
		return nil, r.missing([]Call{{Method: request.Method, Params: append([]byte(path), body...)}})
	}
	out := &stream{lease: lease{tape: r.tape}}
	out.addLater(func() ([][]byte, error) {
		text, err := out.text(found)
		return [][]byte{text}, err
	})
	out.took = found.entry.Exchange.Took
	return r.deliver(request, found.entry.Exchange.httpHeader(), out)
}

// answer adds a call's result or error to out, or returns the calls that the tape lacks.
func (r *Replayer) answer(c Call, out *stream) (lacking []Call, err error) {
	f, isLogs := c.logFilter()
	var found *fact
	var header bool
	if !isLogs || f.hash != "" || r.Serving {
		if found, header, err = r.tape.lookUpCall(c); err != nil {
			return nil, err
		}
	}
	number, placed, orphaned := r.tape.place(f.hash)
	if placed {
		f.from, f.to = number, number
	}
	if lacking = []Call{c}; isLogs && (f.hash == "" || placed && !orphaned && (found == nil || found.Kind == Failed)) {
		if lacking, err = r.answerLogs(f, out, found == nil); err != nil || lacking == nil {
			return nil, err
		} else if found, _, err = r.tape.lookUpCall(c); err != nil {
			return nil, err
		}
	}
	_, pinned := c.block()
	r.tape.mu.RLock()
	head := r.tape.index.head
	r.tape.mu.RUnlock()
	switch {
	case c.Method == "eth_blockNumber" && (head > 0 || found != nil && found.Kind == Head): // spares reading the logs that came with it
		out.add(fmt.Sprintf(`"result":"%#x"`, max(head, cmp.Or(found, &fact{Answer: &Answer{}}).First)))
		return nil, nil
	case found == nil || found.Kind == Failed && r.Lacking && (pinned || isLogs):
		return lacking, nil
	case found.IsError:
		out.add(`"error":`)
	default:
		out.add(`"result":`)
	}
	out.took = max(out.took, found.entry.Exchange.Took)
	out.addLater(func() ([][]byte, error) {
		text, err := out.text(found)
		if header {
			text = withoutBodies(text)
		}
		return [][]byte{text}, err
	})
	return nil, nil
}

var comma = []byte(",")

func (r *Replayer) answerLogs(f logFilter, out *stream, mayNarrow bool) (lacking []Call, err error) {
	plan, err := r.tape.planLogs(f)
	switch {
	case err != nil:
		return nil, err
	case plan.boundary != nil && mayNarrow:
		out.add(fmt.Sprintf(`"error":{"code":-32005,"message":"block range is too large for this tape. Try with this block range [%#x, %#x]."}`, f.from, *plan.boundary))
		return nil, nil
	case plan.lacking != nil:
		for _, part := range plan.lacking {
			lacking = append(lacking, part.call())
		}
		return lacking, nil
	}
	out.add(`"result":[`)
	started := false
	for _, s := range plan.stretches {
		out.took = max(out.took, s.sources[0].entry.Exchange.Took)
		out.addLater(func() (chunks [][]byte, err error) {
			runs, err := out.serve(s, f.selection)
			for _, run := range runs {
				if started {
					chunks = append(chunks, comma)
				}
				chunks, started = append(chunks, run), true
			}
			return chunks, err
		})
	}
	out.add("]")
	return nil, nil
}

// withoutBodies turns a block with transactions into one with their hashes.
func withoutBodies(block []byte) []byte {
	offset, transactions := member(block, "transactions")
	var hashes [][]byte
	for _, tx := range elements(transactions) {
		if _, hash := member(tx, "hash"); hash != nil {
			hashes = append(hashes, hash)
		}
	}
	if hashes == nil {
		return block
	}
	return slices.Concat(block[:offset+1], bytes.Join(hashes, comma), block[offset+len(transactions)-1:])
}
