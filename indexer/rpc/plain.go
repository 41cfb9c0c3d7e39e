package rpc

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

// Plain asks one endpoint one question at a time. Unlike Client, it does not
// retry, split requests or check answers, so it shows an endpoint as it is.
type Plain struct {
	URL       string
	Transport http.RoundTripper
	// Timeout bounds each request, unless it is zero.
	Timeout time.Duration
}

// Refusal is the error of a Plain call that was answered with no result, or with null.
type Refusal struct {
	Failure *Failure
	// Null says that a single call was answered with null, and no error.
	Null bool
}

func (r *Refusal) Error() string { return r.Failure.Words }

// ClassOf returns what an error of a Plain call means.
func ClassOf(err error) Class {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal.Failure.Class
	}
	return Unreachable
}

// Call makes one call, and decodes its result into the value that result points to.
func (p Plain) Call(ctx context.Context, result any, method string, params ...any) error {
	encoded, err := json.Marshal(append([]any{}, params...))
	if err != nil {
		return err
	}
	results, err := p.Batch(ctx, method, encoded)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(results[0], result); err != nil {
		return fmt.Errorf("the result of %s cannot be read: %w", method, err)
	}
	return nil
}

// Batch calls a method once for each JSON array of parameters, in one request.
// It returns the results in the same order, or an error unless all have come.
func (p Plain) Batch(ctx context.Context, method string, params ...json.RawMessage) ([]json.RawMessage, error) {
	calls := make([]string, len(params))
	for i := range params {
		calls[i] = fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`, i+1, method, params[i])
	}
	body := strings.Join(calls, ",")
	// Some servers refuse even a batch of one.
	if len(calls) != 1 {
		body = "[" + body + "]"
	}

	response, text, err := p.post(ctx, body)
	if err != nil {
		return nil, err
	}

	results, refusal := plainResults(text, len(calls))
	if results == nil || response.StatusCode != http.StatusOK {
		answer := Answer{Method: method, Status: response.StatusCode, Header: response.Header, Error: refusal}
		return nil, &Refusal{Failure: Classify(answer), Null: response.StatusCode == http.StatusOK && isNullResult(refusal)}
	}
	return results, nil
}

func isNullResult(text []byte) bool {
	var reply struct{ Result json.RawMessage }
	return json.Unmarshal(text, &reply) == nil && string(reply.Result) == "null"
}

// post uses the transport without an http.Client, whose errors would quote the URL and so its key.
func (p Plain) post(ctx context.Context, body string) (*http.Response, []byte, error) {
	if p.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, p.Timeout)
		defer cancel()
	}

	request, err := http.NewRequestWithContext(ctx, http.MethodPost, strings.TrimSpace(p.URL), strings.NewReader(body))
	if err != nil {
		return nil, nil, fmt.Errorf("%w: its URL is not valid", ErrEndpoint)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "mynah")
	if user := request.URL.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}

	response, err := p.Transport.RoundTrip(request)
	if err != nil {
		return nil, nil, err
	}
	defer response.Body.Close()

	text, err := io.ReadAll(io.LimitReader(response.Body, MaxAnswer+1))
	if len(text) > MaxAnswer {
		words := fmt.Sprintf("the answer is larger than the limit of %d MiB", MaxAnswer>>20)
		return nil, nil, &Refusal{Failure: &Failure{Class: Oversized, Words: words}}
	}
	return response, bytes.TrimSpace(text), err
}

// plainResults returns the results of the calls with ids 1 to n. If any is
// lacking, it returns instead the first error in the answer, or else the whole answer.
func plainResults(text []byte, n int) (results []json.RawMessage, refusal []byte) {
	list := text
	if !bytes.HasPrefix(text, []byte("[")) {
		list = fmt.Appendf(nil, "[%s]", text)
	}
	var replies []struct {
		ID            json.Number
		Result, Error json.RawMessage
	}
	if json.Unmarshal(list, &replies) != nil {
		return nil, text
	}

	results = make([]json.RawMessage, n)
	found := 0
	for _, reply := range replies {
		if reply.Error != nil && string(reply.Error) != "null" {
			return nil, reply.Error
		}
		id, _ := reply.ID.Int64() // No call has the id 0.
		if id >= 1 && id <= int64(n) && results[id-1] == nil && reply.Result != nil && string(reply.Result) != "null" {
			results[id-1] = reply.Result
			found++
		}
	}
	if found < n {
		return nil, text
	}
	return results, nil
}
