package soak

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing/iotest"
	"time"

	"github.com/mynah-indexer/mynah/harness/sim"
	"github.com/mynah-indexer/mynah/harness/sim/faulty"
	"github.com/mynah-indexer/mynah/harness/sim/forge"
	"github.com/mynah-indexer/mynah/tapes"
)

// Refusal is a provider's error. Any "id" in its body is replaced by the request's.
type Refusal struct {
	Status int
	Header map[string]string
	Body   string
}

func refusal(status, code int, message string) []Refusal {
	return []Refusal{{Status: status, Body: fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"error":{"code":%d,"message":%q}}`, code, message)}}
}

// refusals has one error of each class that providers give. Reverts come from the chain itself.
var refusals = map[string][]Refusal{
	"error-range_too_large":    refusal(http.StatusOK, -32005, "the block range is too wide"),
	"error-too_many_addresses": refusal(http.StatusOK, -32602, "too many addresses in the filter"),
	"error-batch_too_large":    refusal(http.StatusOK, -32600, "the batch is too long"),
	"error-rate_limited":       refusal(http.StatusTooManyRequests, -32005, "rate limit reached; try again in 3s"),
	"error-transient":          refusal(http.StatusServiceUnavailable, -32603, "no backend is healthy"),
	"error-behind_head":        refusal(http.StatusOK, -32000, "header not found"),
	"error-no_history":         refusal(http.StatusOK, -32000, "that history has been pruned"),
	"error-unauthorized":       refusal(http.StatusUnauthorized, -32000, "invalid api key"),
	"error-unsupported_method": refusal(http.StatusOK, -32601, "the method is not available"),
	"error-invalid_request":    refusal(http.StatusBadRequest, -32602, "invalid block range"),
}

type transport func(*http.Request) (*http.Response, error)

func (f transport) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// network is one life's endpoints. The indexer's scheduler sends it one request at a time.
type network struct {
	*run
	life      int
	requests  int
	providers []*faulty.Provider
	// node is what the provider in use passes the request to.
	node http.RoundTripper
	stop func()
}

func (r *run) newNetwork(life int, stop func()) *network {
	n := &network{run: r, life: life, stop: stop}
	for i, limits := range r.lives[life].limits {
		next := transport(func(request *http.Request) (*http.Response, error) { return n.node.RoundTrip(request) })
		n.providers = append(n.providers, &faulty.Provider{Next: next, Limits: limits, Seed: r.seed + uint64(i)})
	}
	return n
}

var requestID = regexp.MustCompile(`"id":\s*(\d+|"\w+")`)

func (n *network) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := request.Context().Err(); err != nil {
		return nil, err
	}
	var body []byte
	if request.Body != nil {
		body, _ = io.ReadAll(request.Body) // it is in memory
		request.Body = io.NopCloser(bytes.NewReader(body))
	}
	n.clock.advance(20 * time.Millisecond)
	if n.requests++; n.requests > n.lives[n.life].requests && n.life+1 < len(n.lives) && (n.follow || n.seed%3 == 0) {
		n.stop()
	}
	if n.requests%37 == 0 {
		n.read()
	}
	if n.follow && bytes.Contains(body, []byte(`"latest"`)) && n.live.Node().Tip.Head < n.chain.Blocks {
		n.live.Grow(1 + n.dice.Uint64N(3))
	}
	endpoint := int(request.URL.Host[len("node")] - '0')
	var active []trouble
	for _, t := range n.troubles {
		if since := n.requests - 1 - t.at; t.life == n.life && since >= 0 && since < t.length {
			if n.reorganize(t, since); t.endpoint == endpoint {
				active = append(active, t)
			}
		}
	}
	n.node = n.honest()
	if len(active) == 0 {
		return n.providers[endpoint].RoundTrip(request)
	}
	return n.afflict(active[n.requests%len(active)], n.providers[endpoint], request, body)
}

// reorganize makes the reorgs that a trouble has at one of its requests.
func (r *run) reorganize(t trouble, since int) {
	if !strings.HasPrefix(t.kind, "reorg") || t.kind == "reorg-while-down" && since >= 0 || since > 0 && (t.kind != "reorg-overlapping" || since > 2) {
		return
	}
	before := r.live.Node()
	room := before.Tip.Head - before.Tip.Final
	if room == 0 {
		return
	}
	dropped := 1 + (t.seed+uint64(since+1))%room
	if t.kind == "reorg-deep" {
		dropped = room
	}
	added := dropped + t.seed>>8%3
	if t.kind == "reorg-shorter" {
		dropped, added = room, max(1, room/2)
	}
	r.live.Reorg(dropped, added)
	r.past = append(r.past, before)
	r.fire(t.kind)
}

func (n *network) afflict(t trouble, p *faulty.Provider, request *http.Request, body []byte) (*http.Response, error) {
	isDocument := request.Method == http.MethodGet
	list := refusals[t.kind]
	if more := n.Refusals[t.kind]; more != nil {
		list = more
	}
	switch {
	case strings.HasPrefix(t.kind, "gateway") && isDocument:
		n.fire(t.kind)
		return n.afflictDocument(t.kind, request)
	case list != nil:
		n.fire(t.kind)
		chosen, ids := list[t.seed%uint64(len(list))], append([]string{`"id":1`}, requestID.FindAllString(string(body), -1)...)
		response := sim.Respond(request, chosen.Status, []byte(requestID.ReplaceAllString(chosen.Body, ids[len(ids)-1])))
		for name, value := range chosen.Header {
			response.Header.Set(name, value)
		}
		return response, nil
	case t.kind == "endpoint-vanishes":
		n.fire(t.kind)
		return nil, errors.New("connection refused")
	case strings.HasPrefix(t.kind, "endpoint") && n.live != nil:
		n.node = n.staleNode(t)
	case slices.Contains(provenKinds, t.kind) && !isDocument:
		n.node = n.lying(t)
	case t.kind == "stall":
		n.clock.advance(n.lives[n.life].settings.Timeout)
	}
	return p.Strike(request, faulty.Fault(t.kind))
}

// staleNode is the node as an endpoint that is behind, or on a fork that lost, sees it.
func (n *network) staleNode(t trouble) sim.Node {
	node := n.live.Node()
	if t.kind == "endpoint-disagrees" {
		if len(n.past) == 0 {
			return node
		}
		node = n.past[len(n.past)-1]
	} else {
		behind := map[string]uint64{"endpoint-lags": 1 + t.seed%12, "endpoint-goes-backwards": uint64(n.requests - t.at)}[t.kind]
		head := node.Tip.Head - min(node.Tip.Head, behind)
		node.Tip = &sim.Tip{Head: head, Final: min(node.Tip.Final, head-min(head, n.depth))}
	}
	n.fire(t.kind)
	return node
}

// lying drops or edits logs, in the answers of logs alone or in the evidence too.
func (n *network) lying(t trouble) http.RoundTripper {
	methods, honest := []string{"eth_getLogs"}, n.node
	if t.kind == "forged-evidence" {
		methods = nil
	}
	random := rand.New(rand.NewPCG(t.seed, uint64(n.requests)))
	edit := forge.Objects(func(o forge.Object) []forge.Object {
		if data, isLog := o["data"].(string); !isLog || o["logIndex"] == "0x3e8" || random.IntN(2) == 0 { // nothing proves a state-sync log
			return []forge.Object{o}
		} else if n.fire(t.kind); t.kind == "dropped-logs" {
			return nil
		} else {
			o["data"] = data + "00"
		}
		return []forge.Object{o}
	}, methods...)
	return transport(func(request *http.Request) (*http.Response, error) {
		asked, _ := io.ReadAll(request.Body) // both are in memory
		request.Body = io.NopCloser(bytes.NewReader(asked))
		response, err := honest.RoundTrip(request)
		if err != nil {
			return nil, err
		}
		defer response.Body.Close()
		answer, err := io.ReadAll(response.Body)
		return sim.Respond(request, response.StatusCode, edit(&tapes.Entry{Record: tapes.Record{Exchange: &tapes.Exchange{}}, Request: asked}, answer)), err
	})
}

func (n *network) afflictDocument(kind string, request *http.Request) (*http.Response, error) {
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
	return response, nil
}
