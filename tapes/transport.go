package tapes

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// exchangeHeader carries an exchange's id from its response to Reject.
const exchangeHeader = "Mynah-Exchange"

// Transport returns an http.RoundTripper that records all that passes to next.
// An exchange is written when its response body is closed.
func (r *Recorder) Transport(next http.RoundTripper) http.RoundTripper {
	// Headers that are added below a masking transport are known only to it.
	if masking, ok := next.(maskingTransport); ok {
		r.Secrets.learnFrom(masking.secrets)
	}
	return recordingTransport{recorder: r, next: next}
}

type recordingTransport struct {
	recorder *Recorder
	next     http.RoundTripper
}

func (t recordingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	r := t.recorder
	body, err := readRequest(request)
	if err != nil {
		return nil, err
	}
	r.Secrets.LearnRequest(request)

	c := &capture{
		recorder: r,
		request:  body,
		body:     spareCaptures.Get(largeBody),
		exchange: Exchange{
			ID:     r.lastID.Add(1),
			Method: request.Method,
			Origin: origin(request.URL),
			Path:   gatewayPath(request.URL),
			At:     time.Since(r.started),
		},
	}

	response, err := t.next.RoundTrip(withBody(request, body))
	if err != nil {
		c.fail(err)
		if writeErr := c.write(); writeErr != nil {
			return nil, writeErr
		}
		return nil, err
	}

	c.exchange.Status = response.StatusCode
	c.exchange.Header = keptHeaders(response.Header, r.Secrets)
	c.fromGateway = response.Header.Get("X-Ipfs-Path") != ""
	c.source = response.Body

	response.Header.Set(exchangeHeader, strconv.FormatUint(c.exchange.ID, 10))
	response.Body = c
	return response, nil
}

// withBody returns a copy of a request whose body has been read, with that body to be read again.
func withBody(request *http.Request, body []byte) *http.Request {
	request = request.Clone(request.Context())
	request.ContentLength = int64(len(body))
	request.Body = nil
	if len(body) > 0 {
		request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
		request.Body = io.NopCloser(bytes.NewReader(body))
	}
	return request
}

// keptHeaders returns the response headers that a client may act on.
func keptHeaders(header http.Header, secrets *Secrets) map[string]string {
	kept := map[string]string{}
	for _, name := range []string{"Content-Type", "Retry-After"} {
		if value := header.Get(name); value != "" {
			kept[name] = secrets.maskHeader(name, value)
		}
	}

	// The rest of a redirect's target may hold a key that the server chose.
	target, err := url.Parse(header.Get("Location"))
	if err == nil && target.Host != "" {
		kept["Location"] = secrets.maskString(origin(target))
	}
	return kept
}

// Reject marks a response of this recorder's transport as no fact. It needs only
// the response's header. An error is kept, and returned by whatever is written next.
func (r *Recorder) Reject(response *http.Response, reason string) {
	if c, ok := response.Body.(*capture); ok {
		c.rejected = true
	}
	r.disown(response, Reject{Reason: r.Secrets.maskString(reason)})
}

// SetAside is Reject for a response that is not wrong, but served only to check
// another. A replay never answers from it, so a check cannot change a row.
func (r *Recorder) SetAside(response *http.Response) {
	r.disown(response, Reject{Reason: "it only checks another answer", Check: true})
}

func (r *Recorder) disown(response *http.Response, reject Reject) {
	id, err := strconv.ParseUint(response.Header.Get(exchangeHeader), 10, 64)
	if err != nil {
		return
	}
	reject.Exchange = id
	_ = r.write(Record{Reject: &reject}, nil, nil)
}

// capture is a response body that keeps what is read from it.
type capture struct {
	recorder *Recorder
	exchange Exchange
	request  []byte
	source   io.ReadCloser
	// body is nil once the exchange has been written.
	body []byte

	ended    bool
	rejected bool
	// fromGateway says that an IPFS gateway has named the content that it sent.
	fromGateway bool
}

func (c *capture) Read(p []byte) (int, error) {
	if c.body == nil {
		return 0, http.ErrBodyReadAfterClose
	}

	n, err := c.source.Read(p)
	if len(c.body)+n > MaxBody {
		n = 0
		err = fmt.Errorf("the answer is larger than a tape's limit of %d MiB", MaxBody>>20)
	}
	c.body = append(growCapture(c.body, n), p[:n]...)

	if errors.Is(err, io.EOF) {
		c.end()
	} else if err != nil {
		c.fail(err)
	}
	return n, err
}

func (c *capture) end() {
	if !c.ended {
		c.ended = true
		c.exchange.Took = time.Since(c.recorder.started) - c.exchange.At
	}
}

// fail notes what cut the exchange short, unless it has already ended.
func (c *capture) fail(err error) {
	if c.ended {
		return
	}
	netErr, isNetErr := errors.AsType[net.Error](err)
	c.exchange.Timeout = isNetErr && netErr.Timeout()
	_, c.exchange.Miss = errors.AsType[*Miss](err)
	c.exchange.Error = c.recorder.Secrets.maskString(err.Error())
	c.end()
}

func (c *capture) Close() error {
	if c.body == nil {
		return nil
	}

	// A JSON decoder stops at the end of its value, a little before the end of the body.
	lastBytes := c.body[max(0, len(c.body)-2):]
	if !c.ended && bytes.ContainsAny(lastBytes, "}]") {
		_, _ = io.CopyN(io.Discard, c, 512) // Read notes how it ends.
	}

	c.fail(errors.New("the client stopped reading"))
	return errors.Join(c.source.Close(), c.write())
}

func (c *capture) write() error {
	body := c.body
	c.body = nil
	defer spareCaptures.Put(body)

	c.maskBody(body)
	request := c.maskedRequest()
	c.exchange.Answers = indexAnswers(&c.exchange, request, body, c.recorder.ownSession)
	return c.recorder.write(Record{Exchange: &c.exchange}, request, body)
}

// maskedRequest returns the request's body for the tape. A replay finds an answer
// by its request, so only a key that another program has put there is masked.
func (c *capture) maskedRequest() []byte {
	if c.recorder.ownSession {
		return c.request
	}
	masked := c.recorder.Secrets.maskCertain(bytes.Clone(c.request))
	if bytes.Equal(masked, c.request) {
		return masked
	}

	// An id ties a call to its reply, and a client may send the same id in a header.
	for _, call := range splitReplies(c.request) {
		copy(masked[call.id.offset:], call.id.text)
	}
	return masked
}

// maskBody masks an answer in place.
func (c *capture) maskBody(body []byte) {
	secrets := c.recorder.Secrets
	_, maskedBelow := c.source.(*maskedAnswer)

	switch {
	case secrets.isEmpty() || maskedBelow:
	case !isDocument(c.request, c.exchange.Status):
		// The masked text is as long as the original, and never runs ahead of it.
		masked := secrets.maskAnswer(c.request, c.exchange.Status, io.NopCloser(bytes.NewReader(body)))
		_, _ = io.ReadFull(masked, body)
	case c.rejected || c.exchange.Error != "":
		secrets.Mask(body)
	case !c.recorder.ownSession && !c.fromGateway:
		// The indexer proves a document or rejects it. Another program may have taken an error page for one.
		secrets.maskCertain(body)
	}
}
