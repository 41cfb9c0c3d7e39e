package tapes

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"
)

// exchangeHeader carries an exchange's id from its response to Reject.
const exchangeHeader = "Mynah-Exchange"

// keptHeaders are the response headers that a client may act on.
var keptHeaders = []string{"Content-Type", "Retry-After"}

// Transport returns an http.RoundTripper that records all that passes to next.
// An exchange is written when its response body is closed.
func (r *Recorder) Transport(next http.RoundTripper) http.RoundTripper { return recording{r, next} }

type recording struct {
	*Recorder
	next http.RoundTripper
}

func (r recording) RoundTrip(request *http.Request) (*http.Response, error) {
	body, err := readRequest(request)
	if err != nil {
		return nil, err
	}
	r.Secrets.learnRequest(request)
	request = request.Clone(request.Context())
	if request.ContentLength = int64(len(body)); len(body) > 0 {
		request.Body = io.NopCloser(bytes.NewReader(body))
	}
	c := &capture{recorder: r.Recorder, request: body, body: bytes.NewBuffer(spareCaptures.get(largeBody)), exchange: Exchange{
		ID: r.lastID.Add(1), Method: request.Method, Origin: origin(request.URL), Path: gatewayPath(request.URL), At: time.Since(r.started),
	}}
	response, err := r.next.RoundTrip(request)
	if err != nil {
		c.fail(err)
		if writeErr := c.write(); writeErr != nil {
			return nil, writeErr
		}
		return nil, err
	}
	c.exchange.Status, c.exchange.Header = response.StatusCode, map[string]string{}
	for _, name := range keptHeaders {
		if value := response.Header.Get(name); value != "" {
			c.exchange.Header[name] = string(r.Secrets.mask([]byte(value), minCertain))
		}
	}
	response.Header.Set(exchangeHeader, strconv.FormatUint(c.exchange.ID, 10))
	c.source, response.Body = response.Body, c
	return response, nil
}

// Reject marks a response of this recorder's transport as no fact.
// An error is kept, and returned by whatever is written next.
func (r *Recorder) Reject(response *http.Response, reason string) {
	if id, err := strconv.ParseUint(response.Header.Get(exchangeHeader), 10, 64); err == nil {
		if c, open := response.Body.(*capture); open {
			c.rejected = true
		}
		_ = r.write(Record{Reject: &Reject{id, string(r.Secrets.Mask([]byte(reason)))}}, nil, nil)
	}
}

// capture is a response body that keeps what is read from it.
type capture struct {
	recorder        *Recorder
	exchange        Exchange
	request         []byte
	source          io.ReadCloser
	body            *bytes.Buffer
	ended, rejected bool
}

func (c *capture) Read(p []byte) (int, error) {
	if c.body == nil {
		return 0, http.ErrBodyReadAfterClose
	}
	n, err := c.source.Read(p)
	if c.body.Len()+n > MaxBody {
		n, err = 0, fmt.Errorf("the answer is larger than a tape's limit of %d MiB", MaxBody>>20)
	}
	c.body.Write(p[:n])
	if errors.Is(err, io.EOF) && !c.ended {
		c.ended, c.exchange.Took = true, time.Since(c.recorder.started)-c.exchange.At
	} else if err != nil {
		c.fail(err)
	}
	return n, err
}

func (c *capture) fail(err error) {
	if c.ended {
		return
	}
	timeout, ok := errors.AsType[net.Error](err)
	_, c.exchange.Miss = errors.AsType[*Miss](err)
	c.exchange.Error, c.exchange.Timeout = string(c.recorder.Secrets.Mask([]byte(err.Error()))), ok && timeout.Timeout()
	c.ended, c.exchange.Took = true, time.Since(c.recorder.started)-c.exchange.At
}

func (c *capture) Close() error {
	if c.body == nil {
		return nil
	}
	// A JSON decoder stops at the end of its value, a little before the end of the body.
	if !c.ended && bytes.ContainsAny(c.body.Bytes()[max(0, c.body.Len()-2):], "}]") {
		_, _ = io.CopyN(io.Discard, c, 512) // Read notes how it ends
	}
	c.fail(errors.New("the client stopped reading"))
	return errors.Join(c.source.Close(), c.write())
}

func (c *capture) write() error {
	defer func() {
		spareCaptures.put(c.body.Bytes())
		c.body = nil
	}()
	secrets := c.recorder.Secrets
	request, body := secrets.mask(bytes.Clone(c.request), minCertain), c.body.Bytes()
	// Text in a document or a subgraph's rows is data, even if a URL has the same word.
	calls, _, err := ParseCalls(request)
	switch {
	case isRPC(calls, err) || c.rejected || c.exchange.Error != "" || c.exchange.Status/100 != 2:
		secrets.Mask(body)
	case c.exchange.Path == "":
		secrets.mask(body, minCertain)
	}
	c.exchange.Answers = indexAnswers(&c.exchange, request, body)
	return c.recorder.write(Record{Exchange: &c.exchange}, request, body)
}
