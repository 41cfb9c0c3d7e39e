package tapes

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Replayer is an http.RoundTripper that answers from a tape's facts, whatever
// the URL, the ids, the batching or the way a range of logs is divided.
type Replayer struct {
	// Lacking makes a recorded error about particular blocks count as a miss,
	// for a caller that can go and ask again.
	Lacking bool
	// Serving suits a client that expects a node. A miss is that call's JSON-RPC
	// error, and more is worked out from the facts, such as a transaction by its hash.
	Serving bool
	// Latency delays every answer. With RecordedLatency, so does the time that
	// the slowest of the exchanges behind it took.
	Latency         time.Duration
	RecordedLatency bool

	tape *Tape
	// era is set by Seek, and polls by ReplayPolls.
	era   atomic.Pointer[era]
	polls *polls
}

// Replayer returns a transport that replays the tape by content.
func (t *Tape) Replayer() *Replayer { return &Replayer{tape: t} }

const (
	// MissCode is the code of the JSON-RPC error for a miss: "resource not found".
	MissCode = -32001
	// PartialCode is that for a range of logs of which only the start is on the tape: "limit exceeded".
	PartialCode = -32005
)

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

// maxRequest leaves room in a record's head for the index of the answers.
const maxRequest = MaxHead / 2

func readRequest(request *http.Request) ([]byte, error) {
	if request.Body == nil {
		return nil, nil
	}
	defer request.Body.Close()

	var body bytes.Buffer
	body.Grow(int(min(max(request.ContentLength, 0), maxRequest)) + bytes.MinRead)
	_, err := body.ReadFrom(io.LimitReader(request.Body, maxRequest+1))
	if body.Len() > maxRequest {
		return nil, permanent{fmt.Errorf("the request is larger than the limit of %d MiB", maxRequest>>20)}
	}
	return body.Bytes(), err
}

func respond(request *http.Request, status int, header http.Header, body io.ReadCloser) *http.Response {
	return &http.Response{
		Status:        fmt.Sprintf("%d %s", status, http.StatusText(status)),
		StatusCode:    status,
		Proto:         "HTTP/1.1",
		ProtoMajor:    1,
		ProtoMinor:    1,
		Header:        header,
		Body:          body,
		ContentLength: -1,
		Request:       request,
	}
}

func encode(value any) string { return string(must(json.Marshal(value))) }

// RoundTrip answers the request, or fails with a *Miss.
func (r *Replayer) RoundTrip(request *http.Request) (*http.Response, error) {
	body, err := readRequest(request)
	if err != nil {
		return nil, err
	}
	a := answerer{
		replayer: r,
		facts:    facts{tape: r.tape, era: r.era.Load()},
		out:      &stream{held: lease{tape: r.tape}},
	}

	header := http.Header{"Content-Type": {"application/json"}}
	calls, isBatch, err := ParseCalls(body)
	if isRPC(calls, err) {
		err = a.answerCalls(calls, isBatch)
	} else {
		header, err = a.answerDocument(request, body)
	}
	if err != nil {
		return nil, err
	}

	delay := r.Latency
	if r.RecordedLatency {
		delay += a.out.took
	}
	if delay > 0 {
		select {
		case <-time.After(delay):
		case <-request.Context().Done():
			return nil, request.Context().Err()
		}
	}
	return respond(request, http.StatusOK, header, a.out), nil
}

// answerer puts together the answer to one request.
type answerer struct {
	replayer *Replayer
	facts    facts
	out      *stream
}

func (a answerer) miss(calls []Call) *Miss {
	t := a.facts.tape
	t.mu.RLock()
	defer t.mu.RUnlock()
	return &Miss{Calls: calls, Coverage: t.Coverage()}
}

// answerDocument answers a request that is not JSON-RPC with the latest answer to the same one.
func (a answerer) answerDocument(request *http.Request, body []byte) (http.Header, error) {
	path := gatewayPath(request.URL)
	found, err := a.facts.byKey(hashKey(path, string(body)))
	if err != nil {
		return nil, err
	}
	if found == nil {
		return nil, a.miss([]Call{{Method: request.Method, Params: append([]byte(path), body...)}})
	}

	a.out.addText(found, nil)
	return found.entry.Exchange.httpHeader(), nil
}

func (a answerer) answerCalls(calls []Call, isBatch bool) error {
	opening := ""
	if isBatch {
		opening = "["
	}

	var missed []Call
	for _, c := range calls {
		if len(c.ID) == 0 {
			c.ID = []byte("null")
		}
		a.out.add(fmt.Sprintf(`%s{"jsonrpc":"2.0","id":%s,`, opening, c.ID))
		opening = ","

		lacking, err := a.answer(c)
		if err != nil {
			return err
		}
		if lacking != nil && a.replayer.Serving {
			a.out.addError(MissCode, a.miss(lacking).Error())
		} else {
			missed = append(missed, lacking...)
		}
		a.out.add("}")
	}

	if len(missed) > 0 {
		return a.miss(missed)
	}
	if isBatch {
		a.out.add("]")
	}
	return nil
}

// answer adds a call's result or error to the stream, or returns the calls that the tape lacks.
func (a answerer) answer(c Call) (lacking []Call, err error) {
	if done, err := a.answerPoll(c); done || err != nil {
		return nil, err
	}
	if f, isLogs := c.logFilter(); isLogs {
		return a.answerLogs(c, f)
	}
	if c.asksForTraces() {
		return a.answerTraces(c)
	}

	found, err := a.facts.lookUp(c)
	if err != nil {
		return nil, err
	}
	if c.Method == "eth_blockNumber" && a.answerHead(found) {
		return nil, nil
	}
	if found.isGood() {
		a.addAnswer(c, found)
		return nil, nil
	}
	if done, err := a.derive(c, found); done || err != nil {
		return nil, err
	}

	_, pinned := c.block()
	if found == nil || a.replayer.Lacking && pinned {
		return []Call{c}, nil
	}
	a.addAnswer(c, found)
	return nil, nil
}

func (a answerer) addAnswer(c Call, found *fact) {
	if found.Kind == Block && found.Key == blockKey(found.First, true) && !c.wantsFullBlock() {
		a.out.addMember(found, withoutBodies)
	} else {
		a.out.addMember(found, nil)
	}
}

// answerHead gives the highest head on the tape. It takes the number from the
// index, which spares reading the logs that came in the same batch.
func (a answerer) answerHead(found *fact) bool {
	t := a.facts.tape
	t.mu.RLock()
	head := t.index.head
	t.mu.RUnlock()

	switch {
	case found != nil && found.Kind == Head:
		head = max(head, found.First)
	case head == 0:
		return false
	}
	a.out.addResult(quantity(head))
	return true
}

func (a answerer) answerLogs(c Call, f logFilter) (lacking []Call, err error) {
	// This finds an answer to the very same call, which for a range can only be a failure.
	// A replay seldom needs one, and the key of a long filter is costly.
	lookUpSame := sync.OnceValues(func() (*fact, error) { return a.facts.lookUp(c) })

	mayNarrow := true
	if f.hash != "" || a.replayer.Serving {
		same, err := lookUpSame()
		if err != nil {
			return nil, err
		}
		if same.isGood() {
			a.out.addMember(same, nullAsEmpty)
			return nil, nil
		}
		// A client that expects a node gets the refusal that it got before, in the node's own words.
		mayNarrow = same == nil
	}

	lacking = []Call{c}
	placed, err := a.placeFilter(&f)
	if err != nil {
		return nil, err
	}
	if placed {
		lacking, err = a.answerRange(f, mayNarrow)
		if lacking == nil {
			return nil, err
		}
	}

	same, err := lookUpSame()
	if same == nil || a.replayer.Lacking {
		return lacking, err
	}
	a.out.addMember(same, nil)
	return nil, nil
}

// placeFilter gives a filter by hash the number of its block, if that is canonical.
func (a answerer) placeFilter(f *logFilter) (placed bool, err error) {
	if f.hash == "" {
		return true, nil
	}
	number, placed, err := a.canonicalNumber(f.hash)
	f.from, f.to = number, number
	return placed, err
}

func (a answerer) answerRange(f logFilter, mayNarrow bool) (lacking []Call, err error) {
	plan, err := a.facts.planLogs(f)
	if err != nil {
		return nil, err
	}
	if plan.boundary != nil && mayNarrow {
		a.out.addError(PartialCode, fmt.Sprintf("block range is too large for this tape. Try with this block range [%#x, %#x].", f.from, *plan.boundary))
		return nil, nil
	}

	for _, part := range plan.lacking {
		lacking = append(lacking, part.call())
	}
	if lacking == nil {
		a.addLogs(plan.stretches, f.selection)
	}
	return lacking, nil
}

var comma = []byte(",")

func (a answerer) addLogs(stretches []stretch, wanted selection) {
	a.out.add(`"result":[`)
	started := false
	for _, s := range stretches {
		a.out.drawsOn(&s.sources[0].fact)
		a.out.addLater(func() ([][]byte, error) {
			runs, err := a.out.held.serve(s, wanted)
			var chunks [][]byte
			for _, run := range runs {
				if started {
					chunks = append(chunks, comma)
				}
				chunks = append(chunks, run)
				started = true
			}
			return chunks, err
		})
	}
	a.out.add("]")
}

func nullAsEmpty(logs []byte) []byte {
	if isNull(logs) {
		return []byte("[]")
	}
	return logs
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

	openingBracket := offset
	closingBracket := offset + len(transactions) - 1
	return slices.Concat(block[:openingBracket+1], bytes.Join(hashes, comma), block[closingBracket:])
}
