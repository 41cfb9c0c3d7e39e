// Package faulty makes any honest JSON-RPC transport behave like a real
// provider: with limits, refusals, and answers that are wrong under HTTP 200.
package faulty

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/mynah-indexer/mynah/tapes"
)

// Limits are the things that a provider always does. Zero means no limit.
type Limits struct {
	MaxBlocks, MaxLogs, MaxAddresses, MaxBatch int
	// SilentCap cuts a list of logs short without an error.
	SilentCap int
	// NoTimestamps leaves blockTimestamp out of logs.
	NoTimestamps, NoFinalized, NoReceipts bool
	Latency                               time.Duration
}

// Provider is an http.RoundTripper in front of an honest one.
type Provider struct {
	Next http.RoundTripper
	Limits
	Seed uint64
	// Faults are tried on a share Rate of requests, one at a time.
	Faults []Fault
	Rate   float64
	// Stall is how long a stall lasts before it ends as a timeout.
	Stall time.Duration

	mu       sync.Mutex
	requests uint64
	fired    map[Fault]int
	emptied  map[string]bool
	struck   map[string]int
}

// Fired says how often each fault has changed an answer.
func (p *Provider) Fired() map[Fault]int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return maps.Clone(p.fired)
}

// reply is one JSON-RPC answer, taken apart.
type reply struct {
	Version string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id"`
	Result  json.RawMessage `json:"result,omitempty"`
	Error   json.RawMessage `json:"error,omitempty"`
	call    tapes.Call
}

func (r *reply) refuse(code int, format string, args ...any) {
	r.Result, r.Error = nil, encode(map[string]any{"code": code, "message": fmt.Sprintf(format, args...)})
}

// exchange is a request with the answer that it is about to get.
type exchange struct {
	*rand.Rand
	provider *Provider
	request  *http.Request
	isBatch  bool
	replies  []*reply
	// document is the answer instead, if the request is a gateway's.
	document []byte
}

// RoundTrip answers as the provider would.
func (p *Provider) RoundTrip(request *http.Request) (*http.Response, error) {
	return p.Strike(request, "")
}

// Strike is RoundTrip with a given fault, unless that is empty, in the place of a drawn one.
func (p *Provider) Strike(request *http.Request, fault Fault) (*http.Response, error) {
	if err := pause(request, p.Latency); err != nil {
		return nil, err
	}
	if request.Method != http.MethodPost || request.Body == nil {
		return p.serveDocument(request, fault)
	}
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return nil, err
	}
	x := &exchange{provider: p, request: request}
	calls, isBatch, err := tapes.ParseCalls(body)
	fault = cmp.Or(fault, p.draw(x, calls))
	if limits := p.Limits; fault == "" && limits == (Limits{Latency: p.Latency}) {
		return p.forward(request, body)
	}
	if x.isBatch = isBatch; err != nil {
		return p.forward(request, body)
	}
	if isBatch && p.MaxBatch > 0 && len(calls) > p.MaxBatch {
		return x.refuseAll(http.StatusOK, -32600, "batch too large"), nil
	}
	for _, call := range calls {
		r, err := p.ask(request, call)
		if err != nil {
			return nil, err
		}
		x.replies = append(x.replies, r)
	}
	return x.deliver(fault)
}

func (p *Provider) draw(x *exchange, calls []tapes.Call) Fault {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.requests++
	if x.Rand = rand.New(rand.NewPCG(p.Seed, p.requests)); len(p.Faults) == 0 || x.Float64() >= p.Rate {
		return ""
	}
	// A client is right to give up on a long run of failures, so chance must not make one.
	if len(calls) > 0 && p.Rate < 1 {
		if p.struck == nil {
			p.struck = map[string]int{}
		}
		last := calls[len(calls)-1]
		question := last.Method + string(last.Params)
		if p.struck[question]++; p.struck[question]%3 == 0 {
			return ""
		}
	}
	return p.Faults[x.IntN(len(p.Faults))]
}

func (p *Provider) count(fault Fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.fired == nil {
		p.fired = map[Fault]int{}
	}
	p.fired[fault]++
}

func pause(request *http.Request, d time.Duration) error {
	if d <= 0 {
		return nil
	}
	select {
	case <-time.After(d):
		return nil
	case <-request.Context().Done():
		return request.Context().Err()
	}
}

func (p *Provider) forward(request *http.Request, body []byte) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	return p.Next.RoundTrip(request)
}

// ask gets the honest answer to one call, within the limits.
func (p *Provider) ask(request *http.Request, call tapes.Call) (*reply, error) {
	r := &reply{Version: "2.0", ID: call.ID, call: call}
	if p.refuses(r) {
		return r, nil
	}
	response, err := p.forward(request, encode(map[string]any{"jsonrpc": "2.0", "id": call.ID, "method": call.Method, "params": call.Params}))
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if err := json.NewDecoder(response.Body).Decode(r); err != nil {
		return nil, err
	}
	if p.MaxLogs > 0 || p.SilentCap > 0 || p.NoTimestamps {
		r.editLogs(func(logs []object) []object { return p.limitLogs(r, logs) })
	}
	return r, nil
}

func (p *Provider) refuses(r *reply) bool {
	var filter struct {
		FromBlock, ToBlock any
		Address            any
	}
	isLogs := r.call.Method == "eth_getLogs" && json.Unmarshal(r.call.Params, &[]any{&filter}) == nil
	addresses, _ := filter.Address.([]any)
	switch blocks := int(quantity(filter.ToBlock) - quantity(filter.FromBlock) + 1); {
	case isLogs && p.MaxBlocks > 0 && blocks > p.MaxBlocks && p.Seed%2 == 0:
		r.refuse(-32602, "exceed maximum block range: %d", p.MaxBlocks)
	case isLogs && p.MaxBlocks > 0 && blocks > p.MaxBlocks:
		r.refuse(-32062, "Block range is too large")
	case isLogs && p.MaxAddresses > 0 && len(addresses) > p.MaxAddresses:
		r.refuse(-32005, "Filter address count exceeds limit")
	case p.NoFinalized && bytes.Contains(r.call.Params, []byte(`"finalized"`)):
		r.refuse(-32602, "invalid argument 0: hex string without 0x prefix")
	case p.NoReceipts && r.call.Method == "eth_getBlockReceipts":
		r.refuse(-32601, "the method eth_getBlockReceipts does not exist/is not available")
	}
	return r.Error != nil
}

func (p *Provider) limitLogs(r *reply, logs []object) []object {
	if p.MaxLogs > 0 && len(logs) > p.MaxLogs {
		r.refuse(-32005, "query returned more than %d results", p.MaxLogs)
		if first, last := quantity(logs[0]["blockNumber"]), quantity(logs[p.MaxLogs]["blockNumber"]); first < last && p.Seed%2 == 0 {
			r.refuse(-32005, "query returned more than %d results. Try with this block range [%#x, %#x].", p.MaxLogs, quantity(r.filter()["fromBlock"]), last-1)
		}
		return nil
	}
	if p.SilentCap > 0 && len(logs) > p.SilentCap {
		p.count("silent-cap")
		logs = slices.Clip(logs[:p.SilentCap])
	}
	for _, log := range logs {
		if p.NoTimestamps {
			delete(log, "blockTimestamp")
		}
	}
	return logs
}
