// Package faulty makes any honest JSON-RPC transport behave like a real provider.
//
// A provider departs from the honest node in two ways. Its Limits hold for every
// request: what it refuses, what it loses in silence, and its dialect. Its Faults
// strike a share of requests, one at a time, and asking again gets past them.
//
// A request is taken apart into calls. Each call is refused or passed on, and
// its reply is put through the limits. Then a fault may strike the whole answer.
// The limits work on the text of an answer, so they cost little beside the node.
package faulty

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"github.com/mynah-indexer/mynah/tapes"
)

// Provider is an http.RoundTripper in front of an honest one. It is safe for concurrent use.
type Provider struct {
	Next http.RoundTripper
	Limits
	// Seed decides the faults, the spoilt answers and the wording of refusals.
	Seed uint64
	// Faults are tried on a share Rate of requests.
	Faults []Fault
	Rate   float64
	// Stall is how long a stall lasts before it ends as a timeout.
	Stall time.Duration
	// Clock, if set, replaces the real one for the budget of calls and for all waits.
	Clock Clock

	mu       sync.Mutex
	requests int
	calls    map[string]int
	fired    map[Fault]int
	// struck counts the faults drawn for each question, and liedAbout holds the questions that got a false empty answer.
	struck    map[string]int
	liedAbout map[string]bool
	// lastLaggingHead is the head that the lagging backend last gave, if it has been asked.
	lastLaggingHead *uint64
	// admitted holds the times of the calls that were served in the last second.
	admitted []time.Time
}

// Clock is the indexer's kind of clock, so that a test can give both the same one.
type Clock interface {
	Now() time.Time
	After(d time.Duration, idle bool) <-chan time.Time
}

type realClock struct{}

func (realClock) Now() time.Time                                 { return time.Now() }
func (realClock) After(d time.Duration, _ bool) <-chan time.Time { return time.After(d) }

func (p *Provider) clock() Clock { return cmp.Or[Clock](p.Clock, realClock{}) }

// Fired says how often each fault and each limit has changed an answer.
func (p *Provider) Fired() map[Fault]int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return maps.Clone(p.fired)
}

// Bill is what a provider has been asked, whether or not it gave an answer.
type Bill struct {
	// Requests counts HTTP requests, and Calls the JSON-RPC calls in them.
	Requests, Calls int
	ByMethod        map[string]int
}

// Bill returns what the provider has been asked so far.
func (p *Provider) Bill() Bill {
	p.mu.Lock()
	defer p.mu.Unlock()

	bill := Bill{Requests: p.requests, ByMethod: maps.Clone(p.calls)}
	for _, count := range p.calls {
		bill.Calls += count
	}
	return bill
}

// RoundTrip answers as the provider would.
func (p *Provider) RoundTrip(request *http.Request) (*http.Response, error) {
	return p.Strike(request, "")
}

// Strike is RoundTrip with a given fault in the place of a drawn one, unless the given one is empty.
func (p *Provider) Strike(request *http.Request, fault Fault) (*http.Response, error) {
	if err := p.wait(request.Context(), p.Latency); err != nil {
		return nil, err
	}
	if request.Method != http.MethodPost || request.Body == nil {
		return p.serveDocument(request, fault)
	}

	body, err := io.ReadAll(request.Body)
	if err != nil {
		return nil, err
	}
	calls, isBatch, parseErr := tapes.ParseCalls(body)
	x := p.begin(request, calls, fault)
	x.isBatch = isBatch

	isHonest := x.fault == "" && p.Limits == Limits{Latency: p.Latency}
	if isHonest || parseErr != nil {
		return x.forward(request.Context(), body)
	}
	return x.serve(calls)
}

// begin counts a request, and draws its fault unless one is given.
func (p *Provider) begin(request *http.Request, calls []tapes.Call, fault Fault) *exchange {
	p.mu.Lock()
	defer p.mu.Unlock()

	if p.requests == 0 {
		p.calls = map[string]int{}
		p.fired = map[Fault]int{}
		p.struck = map[string]int{}
		p.liedAbout = map[string]bool{}
	}
	p.requests++
	for _, call := range calls {
		p.calls[call.Method]++
	}

	random := rand.New(rand.NewPCG(p.Seed, uint64(p.requests)))
	drawn := p.draw(random, calls)
	return &exchange{provider: p, request: request, random: random, fault: cmp.Or(fault, drawn)}
}

// draw returns the fault for a request, or none. The caller holds p.mu.
func (p *Provider) draw(random *rand.Rand, calls []tapes.Call) Fault {
	if len(p.Faults) == 0 || random.Float64() >= p.Rate {
		return ""
	}

	// A client is right to give up on a long run of failures, so chance must not
	// make one. Every third fault that is drawn for one question is dropped.
	if len(calls) > 0 && p.Rate < 1 {
		last := calls[len(calls)-1]
		question := last.Method + string(last.Params)
		p.struck[question]++
		if p.struck[question]%3 == 0 {
			return ""
		}
	}
	return p.Faults[random.IntN(len(p.Faults))]
}

func (p *Provider) count(fault Fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fired[fault]++
}

// admit reports whether the budget has room for a call, and if so charges it.
func (p *Provider) admit() bool {
	if p.CallsPerSecond == 0 {
		return true
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	now := p.clock().Now()
	for len(p.admitted) > 0 && now.Sub(p.admitted[0]) >= time.Second {
		p.admitted = p.admitted[1:]
	}

	if len(p.admitted) >= p.CallsPerSecond {
		p.fired[FiredCallBudget]++
		return false
	}
	p.admitted = append(p.admitted, now)
	return true
}

func (p *Provider) wait(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return nil
	}
	select {
	case <-p.clock().After(d, false):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// serveDocument shows, as a gateway, the faults that replace or spoil a whole answer.
func (p *Provider) serveDocument(request *http.Request, fault Fault) (*http.Response, error) {
	x := p.begin(request, nil, fault)
	response, err := p.Next.RoundTrip(request)
	if err != nil || failures[x.fault] == nil {
		return response, err
	}
	defer response.Body.Close()

	var document bytes.Buffer
	if _, err := document.ReadFrom(response.Body); err != nil {
		return nil, err
	}
	// Even an empty document must have something to cut off.
	document.WriteByte('\n')
	x.document = document.Bytes()
	return x.deliver()
}
