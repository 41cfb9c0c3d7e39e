package endpoint

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"time"

	"github.com/coder/websocket"
)

// ErrNotWebSocket means that a URL for a subscription is of another kind.
var ErrNotWebSocket = errors.New("not a ws:// or wss:// URL")

const (
	subscribeToHeads = `{"jsonrpc":"2.0","id":1,"method":"eth_subscribe","params":["newHeads"]}`
	// longestSilence is how long a subscription may say nothing before it is made anew.
	longestSilence = 2 * time.Minute
	// longestRedial bounds the wait before that.
	longestRedial = time.Minute
	// largestHead bounds one message. Some chains put much into a header.
	largestHead = 1 << 20
)

// Heads subscribes to a node's new heads until ctx ends. The channel gets a value whenever the node
// says anything. What it says is never read, so a subscription that lies or falls silent can change no row.
func (n *Network) Heads(ctx context.Context, address string, log *slog.Logger) (<-chan struct{}, error) {
	n.secrets.LearnURL(address)
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "ws" && parsed.Scheme != "wss" || parsed.Host == "" {
		return nil, ErrNotWebSocket
	}

	heads := make(chan struct{}, 1)
	go func() {
		for wait := time.Second; ; wait = min(2*wait, longestRedial) {
			started := time.Now()
			err := n.listen(ctx, address, heads)
			if ctx.Err() != nil {
				return
			}
			if time.Since(started) > longestRedial {
				wait = time.Second
			}
			log.Warn("the subscription to heads has ended, so only polls find new blocks", "retry_in", wait, "because", string(n.secrets.Mask([]byte(err.Error()))))

			select {
			case <-ctx.Done():
				return
			case <-time.After(wait):
			}
		}
	}()
	return heads, nil
}

// listen lasts as long as one connection.
func (n *Network) listen(ctx context.Context, address string, heads chan<- struct{}) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	silence := time.AfterFunc(longestSilence, cancel)
	defer silence.Stop()

	// The layers above send read bodies, and that of a WebSocket never ends.
	client := &http.Client{
		Transport:     roundTripper(n.send),
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	conn, _, err := websocket.Dial(ctx, address, &websocket.DialOptions{HTTPClient: client}) //nolint:bodyclose // The library closes it.
	if err != nil {
		return err
	}
	defer conn.CloseNow() //nolint:errcheck // Nothing is left to send.

	conn.SetReadLimit(largestHead)
	if err := conn.Write(ctx, websocket.MessageText, []byte(subscribeToHeads)); err != nil {
		return err
	}
	for {
		if _, _, err := conn.Read(ctx); err != nil {
			return err
		}
		silence.Reset(longestSilence)

		select {
		case heads <- struct{}{}:
		default:
		}
	}
}
