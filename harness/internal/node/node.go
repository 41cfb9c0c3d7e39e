// Package node makes a chain behave as a JSON-RPC node that ordinary clients can use.
//
// A chain is an http.RoundTripper that answers calls which name their blocks by
// number or by hash, as a tape's replayer does. It has no notion of time. A
// [Node] adds all that depends on time: the head, tags such as "latest", filters
// and subscriptions. It never moves the head by itself; its owner does, with
// [Node.Move] and [Node.Reorg].
//
// A filter or a subscription remembers what it has sent. After a reorg it asks
// the chain again for the replaced blocks, and sends back as removed the logs that
// are no longer there. So the chain need not keep its orphans. If the chain fails
// to answer, the filter stays where it was, and so never skips a block.
package node

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/mynah-indexer/mynah/tapes"
)

// Tip is how far a chain has got.
type Tip struct {
	// Head is the latest block, and Final the last that is both safe and finalized.
	Head, Final uint64
}

// Node is an http.RoundTripper in front of a chain. It is safe for concurrent use.
type Node struct {
	// PassOn, if set before the first request, picks calls that go to the chain just as they are.
	PassOn func(tapes.Call) bool

	chain    http.RoundTripper
	filters  filterSet
	watchers atomic.Int64

	mu    sync.Mutex
	state state
}

// state is the node's view of the chain at one time.
type state struct {
	tip Tip
	// forks lists the first replaced block of every reorg so far.
	forks []uint64
	// changed is closed when the next state takes this one's place.
	changed chan struct{}
}

// New returns a node whose head is at the tip.
func New(chain http.RoundTripper, tip Tip) *Node {
	return &Node{chain: chain, state: state{tip: tip, changed: make(chan struct{})}}
}

// Move sets the tip, after the chain has grown. It does not wait, and may be called from within any request.
func (n *Node) Move(tip Tip) { n.update(tip, nil, func() {}) }

// Reorg is Move for a chain that has replaced its blocks from a number on.
func (n *Node) Reorg(firstReplaced uint64, tip Tip) {
	n.update(tip, []uint64{firstReplaced}, func() {})
}

// update runs changeChain in the same step, so that nobody sees the new chain and then the old state.
func (n *Node) update(tip Tip, forks []uint64, changeChain func()) {
	n.mu.Lock()
	defer n.mu.Unlock()

	changeChain()
	close(n.state.changed)
	n.state = state{tip: tip, forks: append(n.state.forks, forks...), changed: make(chan struct{})}
}

// Watchers counts the filters and subscriptions that clients have asked for. A
// watcher sees only what comes after it, so an owner may wait for one before it moves the head.
func (n *Node) Watchers() int { return int(n.watchers.Load()) }

func (n *Node) now() state {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.state
}

// maxRequest is the largest request, over HTTP or a WebSocket.
const maxRequest = 8 << 20

// RoundTrip answers one call or a batch. If the chain can answer all of a
// request, its response comes back untouched, whatever the status or failure.
func (n *Node) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodPost || request.Body == nil {
		return n.chain.RoundTrip(request)
	}
	defer request.Body.Close()
	body, err := io.ReadAll(io.LimitReader(request.Body, maxRequest+1))
	if err != nil {
		return nil, err
	}
	if len(body) > maxRequest {
		tooLarge := &rpcError{Code: invalidRequest, Message: fmt.Sprintf("the request is larger than the limit of %d MiB", maxRequest>>20)}
		refusal := bytes.NewReader(encode(newReply(nil, nil, tooLarge)))
		return respond(request, http.StatusRequestEntityTooLarge, io.NopCloser(refusal)), nil
	}

	calls, isBatch, err := tapes.ParseCalls(body)
	if err != nil || len(calls) == 0 || calls[0].Method == "" {
		return n.chain.RoundTrip(withBody(request, body))
	}

	tip := n.now().tip
	routes := make([]route, len(calls))
	var forwarded []tapes.Call
	rewritten := false
	for i, c := range calls {
		routes[i] = n.route(c, tip)
		if routes[i].local == nil {
			forwarded = append(forwarded, routes[i].call)
			rewritten = rewritten || !bytes.Equal(routes[i].call.Params, c.Params)
		}
	}

	if len(forwarded) == len(calls) {
		if rewritten {
			body = encodeCalls(forwarded, isBatch)
		}
		return n.chain.RoundTrip(withBody(request, body))
	}

	answer, err := n.answerMixed(request.Context(), routes, isBatch)
	if err != nil {
		return nil, err
	}
	return respond(request, http.StatusOK, answer), nil
}

// askAll sends calls to the chain in one request, and returns their replies in order.
func (n *Node) askAll(ctx context.Context, calls []tapes.Call) ([]reply, error) {
	if len(calls) == 0 {
		return nil, nil
	}
	numbered := make([]tapes.Call, len(calls))
	for i, c := range calls {
		c.ID = encode(i)
		numbered[i] = c
	}

	status, text, err := post(ctx, n.chain, encodeCalls(numbered, true))
	if err != nil {
		return nil, err
	}
	var unordered []reply
	if err := json.Unmarshal(text, &unordered); err != nil {
		return nil, fmt.Errorf("the chain's answer under HTTP %d cannot be read: %w", status, err)
	}

	replies := make([]reply, len(calls))
	for i := range replies {
		replies[i] = newReply(nil, nil, errors.New("the chain left out a call"))
	}
	for _, r := range unordered {
		var i uint
		if json.Unmarshal(r.ID, &i) == nil && i < uint(len(replies)) {
			replies[i] = r
		}
	}
	return replies, nil
}

// ask makes one call of the chain, and decodes its result.
func (n *Node) ask(ctx context.Context, result any, method string, args ...any) error {
	replies, err := n.askAll(ctx, []tapes.Call{newCall(method, args...)})
	if err != nil {
		return err
	}
	return replies[0].decode(result)
}
