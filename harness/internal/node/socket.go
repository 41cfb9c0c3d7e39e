package node

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/coder/websocket"
	"golang.org/x/sync/errgroup"

	"github.com/mynah-indexer/mynah/tapes"
)

// Handler serves the node over HTTP and WebSocket, on one port. Every call but
// those about subscriptions goes through front, which is the node itself or a
// transport that ends in it. A WebSocket lasts until its request's context ends.
func (n *Node) Handler(front http.RoundTripper) http.Handler {
	overHTTP := tapes.Handler(front)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.EqualFold(r.Header.Get("Upgrade"), "websocket") {
			overHTTP.ServeHTTP(w, r)
			return
		}

		// Accept refuses web pages of other origins, and has answered if it fails.
		conn, err := websocket.Accept(w, r, nil)
		if err != nil {
			return
		}
		defer conn.CloseNow() //nolint:errcheck // The client may have gone.
		conn.SetReadLimit(maxRequest)

		s := &socket{node: n, front: front, conn: conn, subscriptions: map[string]context.CancelFunc{}}
		s.serve(r.Context())
	})
}

const (
	// A socket has at most this many calls under way, and this many subscriptions.
	maxCallsAtOnce   = 64
	maxSubscriptions = 1024

	// writeTimeout ends a socket whose client has stopped reading.
	writeTimeout = time.Minute
	// retryAfter is how soon a subscription asks again when the chain has failed it.
	retryAfter = 200 * time.Millisecond
)

// socket is one client's WebSocket.
type socket struct {
	node  *Node
	front http.RoundTripper
	conn  *websocket.Conn

	// Only the goroutine that reads from the client uses these two.
	subscriptions map[string]context.CancelFunc
	lastID        uint64
}

// serve reads calls until the socket fails or closes. Any failure ends all of its work.
func (s *socket) serve(ctx context.Context) {
	work, ctx := errgroup.WithContext(ctx)
	slots := make(chan struct{}, maxCallsAtOnce)

	work.Go(func() error {
		for {
			_, message, err := s.conn.Read(ctx)
			if err != nil {
				return err
			}

			calls, isBatch, err := tapes.ParseCalls(message)
			isSingle := err == nil && !isBatch
			switch {
			case isSingle && calls[0].Method == "eth_subscribe":
				err = s.subscribe(ctx, calls[0], work)
			case isSingle && calls[0].Method == "eth_unsubscribe":
				err = s.unsubscribe(ctx, calls[0])
			default:
				err = nil
				slots <- struct{}{}
				work.Go(func() error {
					defer func() { <-slots }()
					return s.relay(ctx, message)
				})
			}
			if err != nil {
				return err
			}
		}
	})
	_ = work.Wait() // There is nobody left to tell.
}

func (s *socket) write(ctx context.Context, message []byte) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	return s.conn.Write(ctx, websocket.MessageText, message)
}

// relay answers a message as if it had come over HTTP. What a WebSocket cannot
// carry, such as an error page or half an answer, breaks the connection.
func (s *socket) relay(ctx context.Context, message []byte) error {
	_, answer, err := post(ctx, s.front, message)
	if err != nil {
		return err
	}
	if !json.Valid(answer) {
		return errors.New("the answer is not JSON")
	}
	return s.write(ctx, answer)
}

func (s *socket) subscribe(ctx context.Context, c tapes.Call, work *errgroup.Group) error {
	w, err := s.newWatcher(c)
	if err != nil {
		return s.write(ctx, encode(newReply(c.ID, nil, err)))
	}

	// The client must have the id before the first notification.
	s.lastID++
	id := newID(s.lastID)
	if err := s.write(ctx, encode(newReply(c.ID, id, nil))); err != nil {
		return err
	}

	subscribed, cancel := context.WithCancel(ctx)
	s.subscriptions[id] = cancel
	work.Go(func() error { return s.notify(ctx, subscribed.Done(), id, w) })
	return nil
}

func (s *socket) newWatcher(c tapes.Call) (*watcher, error) {
	args := arguments(c, 2)
	switch {
	case len(s.subscriptions) >= maxSubscriptions:
		return nil, &rpcError{Code: serverError, Message: "too many subscriptions"}
	case string(args[0]) == `"newHeads"`:
		return s.node.watchBlocks(), nil
	case string(args[0]) == `"logs"`:
		return s.node.watchLogs(args[1])
	}
	return nil, badParams("only newHeads and logs can be subscribed to")
}

func (s *socket) unsubscribe(ctx context.Context, c tapes.Call) error {
	id := idArgument(c)
	cancel, found := s.subscriptions[id]
	if found {
		cancel()
		delete(s.subscriptions, id)
	}
	return s.write(ctx, encode(newReply(c.ID, found, nil)))
}

// notify sends a watcher's changes until the subscription has ended. It writes
// under the socket's context, since a write that is cancelled closes the socket.
func (s *socket) notify(ctx context.Context, ended <-chan struct{}, id string, w *watcher) error {
	for {
		changed := s.node.now().changed
		var retry <-chan time.Time

		removed, added, err := w.changes(ctx)
		if failure, ok := errors.AsType[*rpcError](err); ok && failure.isLasting() {
			// A subscription has no way to report an error, and silence would pass for no logs.
			const longestReason = 120
			return errors.Join(err, s.conn.Close(websocket.StatusInternalError, failure.Message[:min(len(failure.Message), longestReason)]))
		}
		if err != nil {
			retry = time.After(retryAfter)
		}

		// A client learns of orphaned blocks from the parents of the new ones.
		if w.query == nil {
			removed = nil
		}
		for _, result := range asTold(removed, added) {
			params := map[string]any{"subscription": id, "result": result}
			notification := map[string]any{"jsonrpc": "2.0", "method": "eth_subscription", "params": params}
			if err := s.write(ctx, encode(notification)); err != nil {
				return err
			}
		}

		select {
		case <-changed:
		case <-retry:
		case <-ended:
			return nil
		}
	}
}
