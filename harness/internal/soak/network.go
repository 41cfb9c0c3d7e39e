package soak

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing/iotest"
	"time"

	"github.com/mynah-indexer/mynah/harness/sim"
	"github.com/mynah-indexer/mynah/harness/sim/faulty"
	"github.com/mynah-indexer/mynah/harness/sim/forge"
	"github.com/mynah-indexer/mynah/tapes"
)

type transport func(*http.Request) (*http.Response, error)

func (f transport) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

const (
	roundTrip = 20 * time.Millisecond
	// A reader looks at the dataset once in readEvery requests.
	readEvery = 37
)

// network is one life's endpoints. The indexer's scheduler sends it one request at a time.
type network struct {
	run      *run
	life     life
	troubles []trouble
	clock    *virtualClock
	stop     func()

	requests  int
	providers []*faulty.Provider
	// backend is what the provider in use passes the current request to.
	backend http.RoundTripper
}

func (r *run) newNetwork(life int, clock *virtualClock, stop func()) *network {
	n := &network{run: r, life: r.plan.lives[life], troubles: r.plan.troublesIn(life), clock: clock, stop: stop}
	next := transport(func(request *http.Request) (*http.Response, error) { return n.backend.RoundTrip(request) })
	for i, limits := range r.plan.limitsIn(life) {
		n.providers = append(n.providers, &faulty.Provider{Next: next, Limits: limits, Seed: r.plan.seed + uint64(i), Clock: clock})
	}
	return n
}

// countFaults tells the run what the providers have done in this life.
func (n *network) countFaults() {
	for _, p := range n.providers {
		fired := p.Fired()
		for _, fault := range faulty.All() {
			n.run.fire(string(fault), fired[fault])
		}
	}

	for _, t := range n.troubles {
		if !t.lasts() {
			continue
		}
		p := n.providers[t.endpoint]
		if sign := lastingKinds[t.kind].sign; sign != "" {
			n.run.fire(t.kind, p.Fired()[sign])
		} else {
			n.run.fire(t.kind, min(1, p.Bill().Requests))
		}
	}
}

// peek returns a request's body, and leaves it readable.
func peek(request *http.Request) []byte {
	if request.Body == nil {
		return nil
	}
	body, _ := io.ReadAll(request.Body) // It is in memory.
	request.Body = io.NopCloser(bytes.NewReader(body))
	return body
}

func (n *network) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := request.Context().Err(); err != nil {
		return nil, err
	}
	endpoint, err := strconv.Atoi(strings.TrimPrefix(request.URL.Host, "node"))
	if err != nil {
		return nil, err
	}

	n.moveOn(request)
	active := n.activeTroubles(endpoint)
	n.backend = n.run.honest()
	if len(active) > 0 {
		// Troubles that overlap take turns.
		return n.afflict(active[n.requests%len(active)], request)
	}

	// The indexer's own timeouts run on the real clock, so they have to be played.
	started := n.clock.Now()
	response, err := n.providers[endpoint].RoundTrip(request)
	if err == nil && n.clock.Now().Sub(started) > n.life.settings.Timeout {
		return nil, errors.Join(os.ErrDeadlineExceeded, response.Body.Close())
	}
	return response, err
}

// moveOn counts a request, and lets the world go on: time passes, readers look, and a followed chain grows.
func (n *network) moveOn(request *http.Request) {
	r := n.run
	n.clock.advance(roundTrip)
	n.requests++
	if n.life.stopAfter > 0 && n.requests > n.life.stopAfter {
		n.stop()
	}
	if n.requests%readEvery == 0 {
		r.readDuringLife(n.troubles)
	}

	isPoll := r.plan.follow && bytes.Contains(peek(request), []byte(`"latest"`))
	if isPoll && r.node.Node().Tip.Head < r.plan.chain.Blocks {
		r.node.Grow(r.dice.between(1, 3))
	}
}

// activeTroubles makes the reorgs that are due at this request, and returns the troubles that an endpoint has now.
func (n *network) activeTroubles(endpoint int) (active []trouble) {
	for _, t := range n.troubles {
		since := n.requests - 1 - t.at
		if since < 0 || since >= t.length {
			continue
		}

		if since < reorgsOf(t) {
			n.run.reorganize(t, since+1)
		}
		if t.endpoint == endpoint {
			active = append(active, t)
		}
	}
	return active
}

// reorgsOf is how many reorgs a trouble makes during a life, one at each of its first requests.
func reorgsOf(t trouble) int {
	switch {
	case t.kind == "reorg-overlapping":
		return 3
	case strings.HasPrefix(t.kind, "reorg") && t.kind != "reorg-while-down":
		return 1
	}
	return 0
}

// reorganize makes a trouble's nth reorg, unless all blocks are final.
func (r *run) reorganize(t trouble, nth int) {
	before := r.node.Node()
	unfinal := before.Tip.Head - before.Tip.Final
	if unfinal == 0 {
		return
	}

	dropped := 1 + (t.seed+uint64(nth))%unfinal
	if t.kind == "reorg-deep" || t.kind == "reorg-shorter" {
		dropped = unfinal
	}
	added := dropped + t.seed>>8%3
	if t.kind == "reorg-shorter" {
		added = max(1, unfinal/2)
	}

	r.node.Reorg(dropped, added)
	r.pastNodes = append(r.pastNodes, before)
	r.fire(t.kind, 1)
}

// afflict answers a request that meets a trouble.
func (n *network) afflict(t trouble, request *http.Request) (*http.Response, error) {
	r := n.run
	isDocument := request.Method == http.MethodGet
	wordings := r.options.Refusals[t.kind]
	if wordings == nil {
		wordings = refusals[t.kind]
	}

	switch {
	case slices.Contains(gatewayKinds, t.kind) && isDocument:
		r.fire(t.kind, 1)
		return n.afflictDocument(t.kind, request), nil
	case wordings != nil:
		r.fire(t.kind, 1)
		return wordings[t.seed%uint64(len(wordings))].answer(request, peek(request)), nil
	case t.kind == "endpoint-vanishes":
		r.fire(t.kind, 1)
		return nil, errors.New("connection refused")
	case strings.HasPrefix(t.kind, "endpoint") && r.node != nil:
		n.backend = n.staleNode(t)
	case slices.Contains(provenKinds, t.kind) && !isDocument:
		n.backend = n.lyingNode(t)
	case t.kind == "stall":
		n.clock.advance(n.life.settings.Timeout)
	}

	// The provider passes over a kind that is none of its faults.
	return n.providers[t.endpoint].Strike(request, faulty.Fault(t.kind))
}

// staleNode is the node as an endpoint sees it that is behind, or on a fork that lost.
func (n *network) staleNode(t trouble) sim.Node {
	r := n.run
	node := r.node.Node()
	if t.kind == "endpoint-disagrees" {
		if len(r.pastNodes) == 0 {
			return node
		}
		r.fire(t.kind, 1)
		return r.pastNodes[len(r.pastNodes)-1]
	}

	behind := 1 + t.seed%12
	if t.kind == "endpoint-goes-backwards" {
		behind = uint64(n.requests - t.at)
	}
	head := node.Tip.Head - min(node.Tip.Head, behind)
	final := head - min(head, r.plan.depth)
	node.Tip = &sim.Tip{Head: head, Final: min(node.Tip.Final, final)}
	r.fire(t.kind, 1)
	return node
}

// lyingNode drops or edits logs, in the answers of logs alone or in the evidence too.
func (n *network) lyingNode(t trouble) http.RoundTripper {
	methods := []string{"eth_getLogs"}
	if t.kind == "forged-evidence" {
		methods = nil
	}

	d := newDice(t.seed, uint64(n.requests))
	edit := forge.Objects(func(o forge.Object) []forge.Object {
		// Nothing proves a system log, so those are left alone.
		data, isLog := o["data"].(string)
		isSystemLog := o["logIndex"] == "0x"+strconv.FormatUint(sim.SystemLogIndex, 16)
		if !isLog || isSystemLog || d.IntN(2) == 0 {
			return []forge.Object{o}
		}

		n.run.fire(t.kind, 1)
		if t.kind == "dropped-logs" {
			return nil
		}
		o["data"] = data + "00"
		return []forge.Object{o}
	}, methods...)

	honest := n.backend
	return transport(func(request *http.Request) (*http.Response, error) {
		entry := &tapes.Entry{Record: tapes.Record{Exchange: &tapes.Exchange{}}, Request: peek(request)}
		response, err := honest.RoundTrip(request)
		if err != nil {
			return nil, err
		}
		defer response.Body.Close()

		answer, err := io.ReadAll(response.Body)
		return sim.Respond(request, response.StatusCode, edit(entry, answer)), err
	})
}

// afflictDocument answers as a gateway in trouble. By default that gives an empty document.
func (n *network) afflictDocument(kind string, request *http.Request) *http.Response {
	response := sim.Respond(request, http.StatusOK, nil)
	switch kind {
	case "gateway-lies":
		response = sim.Respond(request, http.StatusOK, []byte(`[{"text":"not the document"}]`))
	case "gateway-stalls":
		n.clock.advance(5 * time.Second)
		response.Body = io.NopCloser(io.MultiReader(strings.NewReader("["), iotest.ErrReader(os.ErrDeadlineExceeded)))
	case "gateway-redirects":
		response.StatusCode = http.StatusMovedPermanently
		response.Header.Set("Location", "http://elsewhere.invalid/")
	case "gateway-vanishes":
		response.StatusCode = http.StatusGatewayTimeout
	}
	return response
}
