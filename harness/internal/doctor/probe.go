// Package doctor measures what endpoints and gateways serve, and whether they agree.
package doctor

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/ethereum/go-ethereum/common/hexutil"

	"github.com/mynah-indexer/mynah/indexer/rpc"
)

// endpoint asks one provider plainly: the indexer's client would hide the limits that are to be found.
type endpoint struct {
	Options
	ctx       context.Context
	url, name string
	head      uint64
	final     *uint64
}

// refusal is an answer that is no result.
type refusal struct{ *rpc.Failure }

func (r refusal) Error() string { return r.Words }

func classOf(err error) rpc.Class {
	if r, ok := errors.AsType[refusal](err); ok {
		return r.Class
	}
	return rpc.Unreachable
}

// batch sends one call some times over, and returns its result if all came back. It waits out a little trouble, which is no limit.
func (e *endpoint) batch(times int, method, params string) (result json.RawMessage, err error) {
	for try := range 3 {
		if result, err = e.send(times, method, params); err == nil || classOf(err) != rpc.RateLimited && classOf(err) != rpc.Transient || try == 2 {
			break
		}
		select {
		case <-e.ctx.Done():
		case <-time.After(e.Pause << try):
		}
	}
	return result, err
}

func (e *endpoint) send(times int, method, params string) (json.RawMessage, error) {
	var calls []string
	for id := range times {
		calls = append(calls, fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`, id+1, method, params))
	}
	body := calls[0]
	if times > 1 {
		body = "[" + strings.Join(calls, ",") + "]"
	}
	response, text, err := e.exchange(e.ctx, http.MethodPost, e.url, body)
	if err != nil {
		return nil, err
	}
	var replies []struct{ Result, Error json.RawMessage }
	if text = bytes.TrimSpace(text); json.Unmarshal(text, &replies) != nil {
		_ = json.Unmarshal(fmt.Appendf(nil, "[%s]", text), &replies) // what is not JSON has no replies
	}
	for _, reply := range replies {
		if len(reply.Error) > len("null") {
			text, replies = reply.Error, nil
			break
		}
	}
	if len(replies) != times || len(replies[0].Result) == 0 || string(replies[0].Result) == "null" {
		return nil, refusal{rpc.Classify(rpc.Answer{Method: method, Status: response.StatusCode, Header: response.Header, Error: text})}
	}
	return replies[0].Result, nil
}

func (o Options) exchange(ctx context.Context, method, target, body string) (*http.Response, []byte, error) {
	ctx, cancel := context.WithTimeout(ctx, o.Settings.Timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimSpace(target), strings.NewReader(body))
	if err != nil {
		return nil, nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	client := http.Client{Transport: o.Transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		return nil, nil, withURL.Err // the URL may hold a key
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, rpc.MaxAnswer))
	return response, text, err
}

func ask[T any](e *endpoint, method, params string, args ...any) (value T, err error) {
	result, err := e.batch(1, method, fmt.Sprintf(params, args...))
	if err == nil {
		err = json.Unmarshal(result, &value)
	}
	return value, err
}

// quantity reads a number however a provider pads it.
type quantity uint64

func (q *quantity) UnmarshalJSON(text []byte) error {
	n, err := strconv.ParseUint(strings.Trim(string(text), `"`), 0, 64)
	if *q = quantity(n); string(text) == "null" {
		return nil
	}
	return err
}

type header struct {
	Number quantity
	Hash   string
}

type logEntry struct {
	BlockNumber, LogIndex, BlockTimestamp quantity
	Address, TransactionHash              string
	Topics                                []string
	Data                                  hexutil.Bytes
	Removed                               bool
}

// largest returns the highest n from 1 to limit for which works holds, or zero. It
// goes up by tens and then narrows down, so that it asks few questions and no huge one first.
func largest(limit uint64, works func(uint64) bool) uint64 {
	good, bad := uint64(0), limit+1
	for n := uint64(1); good < limit && bad > limit; n = min(10*n, limit) {
		if works(n) {
			good = n
		} else {
			bad = n
		}
	}
	for good > 0 && bad <= limit && bad-good > max(1, good/100) {
		if middle := good + (bad-good)/2; works(middle) {
			good = middle
		} else {
			bad = middle
		}
	}
	return good
}
