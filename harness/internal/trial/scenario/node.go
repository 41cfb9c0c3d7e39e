package scenario

import (
	"bytes"
	"io"
	"net/http"
	"sync"

	"github.com/mynah-indexer/mynah/harness/internal/node"
	"github.com/mynah-indexer/mynah/harness/internal/trial/stage"
	"github.com/mynah-indexer/mynah/tapes"
)

// liveNode is an honest node whose view of the chain can be moved. It notes how far it has served logs.
type liveNode struct {
	// front adds filters and subscriptions to what the view answers.
	front *node.Node
	// moving is held for writing during a move, so that each request is answered from one view.
	moving sync.RWMutex

	mu   sync.Mutex
	view stage.View
	// highest is the last block on the view's branch whose logs have been served.
	highest uint64
}

func newLiveNode(view stage.View) *liveNode {
	n := &liveNode{view: view}
	n.front = node.New(roundTripper(n.answerFromView), tipOf(view))
	return n
}

func tipOf(view stage.View) node.Tip { return node.Tip{Head: view.Head, Final: view.Final} }

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

func (n *liveNode) RoundTrip(request *http.Request) (*http.Response, error) {
	n.moving.RLock()
	defer n.moving.RUnlock()
	return n.front.RoundTrip(request)
}

// answerFromView sees the reads of filters and subscriptions too, so they count as served.
func (n *liveNode) answerFromView(request *http.Request) (*http.Response, error) {
	view := n.current()
	if request.Body == nil {
		return view.RoundTrip(request)
	}

	body, err := io.ReadAll(request.Body)
	if err != nil {
		return nil, err
	}
	request.Body = io.NopCloser(bytes.NewReader(body))
	calls, _, _ := tapes.ParseCalls(body) // The view refuses what cannot be parsed.

	reading := view.Read(calls)
	n.mu.Lock()
	for _, logs := range reading.Logs {
		n.highest = max(n.highest, min(logs.To, view.Shared(n.view)))
	}
	n.mu.Unlock()
	return view.RoundTrip(request)
}

func (n *liveNode) current() stage.View {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.view
}

func (n *liveNode) served() uint64 {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.highest
}

func (n *liveNode) moveTo(view stage.View) {
	n.moving.Lock()
	defer n.moving.Unlock()

	n.mu.Lock()
	shared := n.view.Shared(view)
	reorged := shared < n.view.Head
	n.highest = min(n.highest, shared)
	n.view = view
	n.mu.Unlock()

	if reorged {
		n.front.Reorg(shared+1, tipOf(view))
	} else {
		n.front.Move(tipOf(view))
	}
}
