package tapes

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"
)

// ErrDiverged means that a client did not do what it did when it was recorded.
var ErrDiverged = errors.New("the replay diverged from the recording")

// Exact repeats one session. As an http.RoundTripper it gives each request the
// very answer or failure that it got, and Next gives the order and the times in
// which the client took its inputs.
type Exact struct {
	session *Session

	mu       sync.Mutex
	unplayed map[[sha256.Size]byte][]int // records, by request

	record int // that holds the inputs being played
	inputs [][2]uint64
}

// Exact prepares the session for replay.
func (s *Session) Exact() (*Exact, error) {
	x := &Exact{session: s, unplayed: map[[sha256.Size]byte][]int{}, record: s.first}
	for e, err := range s.tape.entries(s.first, s.last) {
		if err != nil {
			return nil, err
		}
		if e.Exchange != nil {
			key := requestKey(e.Exchange.Origin, e.Exchange.Path, e.Request)
			x.unplayed[key] = append(x.unplayed[key], e.Number)
		}
	}
	return x, nil
}

func requestKey(origin, path string, body []byte) [sha256.Size]byte {
	// A call's id tells it apart, whichever endpoint it went to.
	if path == "" {
		origin = ""
	}
	return sha256.Sum256(slices.Concat([]byte(origin+path), []byte{0}, body))
}

// Next returns the next input, or io.EOF after the last.
func (x *Exact) Next() (id uint64, at time.Duration, err error) {
	for len(x.inputs) == 0 {
		if x.record == x.session.last {
			return 0, 0, io.EOF
		}
		x.record++
		e, err := x.session.tape.Entry(x.record)
		if err != nil {
			return 0, 0, err
		}
		x.inputs = e.Inputs
	}

	input := x.inputs[0]
	x.inputs = x.inputs[1:]
	return input[0], time.Duration(input[1]), nil
}

// Record is the number of the record that Next has reached.
func (x *Exact) Record() int { return x.record }

// RoundTrip plays the recorded exchange that has the same request.
func (x *Exact) RoundTrip(request *http.Request) (*http.Response, error) {
	body, err := readRequest(request)
	if err != nil {
		return nil, err
	}
	record, err := x.claim(origin(request.URL), gatewayPath(request.URL), body)
	if err != nil {
		return nil, err
	}
	e, err := x.session.tape.Entry(record)
	if err != nil {
		return nil, err
	}

	failure := &recordedError{text: e.Exchange.Error, timeout: e.Exchange.Timeout, miss: e.Exchange.Miss}
	if e.Exchange.Status == 0 {
		return nil, failure
	}

	data, err := x.session.tape.Body(e)
	if err != nil {
		return nil, err
	}
	var answer io.Reader = bytes.NewReader(data)
	if failure.text != "" {
		answer = io.MultiReader(answer, failingReader{failure})
	}
	return respond(request, e.Exchange.Status, e.Exchange.httpHeader(), io.NopCloser(answer)), nil
}

// claim returns the first record with the request that has not been played yet.
func (x *Exact) claim(origin, path string, body []byte) (record int, err error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	key := requestKey(origin, path, body)
	if records := x.unplayed[key]; len(records) > 0 {
		x.unplayed[key] = records[1:]
		return records[0], nil
	}

	asked := path
	if calls, _, err := ParseCalls(body); err == nil && len(calls) > 0 {
		asked = calls[len(calls)-1].String()
	}
	return 0, permanent{fmt.Errorf("%w: the recording has no such request as %s", ErrDiverged, asked)}
}

func (x *Exchange) httpHeader() http.Header {
	header := http.Header{}
	for name, value := range x.Header {
		header.Set(name, value)
	}
	return header
}

// recordedError is a network failure from the tape. It is a net.Error.
type recordedError struct {
	text          string
	timeout, miss bool
}

func (e *recordedError) Error() string   { return e.text }
func (e *recordedError) Timeout() bool   { return e.timeout }
func (e *recordedError) Temporary() bool { return e.timeout }

func (e *recordedError) Miss() bool      { return e.miss }
func (e *recordedError) Permanent() bool { return e.miss }

type failingReader struct{ err error }

func (r failingReader) Read([]byte) (int, error) { return 0, r.err }
