package endpoint_test

import (
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/mynah-indexer/mynah/harness/internal/endpoint"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/tapes"
)

// logLines passes on each line that is logged.
type logLines chan string

func (l logLines) Write(line []byte) (int, error) {
	select {
	case l <- string(line):
	default:
	}
	return len(line), nil
}

func TestHeadsAreHintedAgainAfterAConnectionEnds(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, err := websocket.Accept(w, r, nil)
		if err != nil {
			return
		}
		_, request, _ := conn.Read(r.Context())
		if strings.Contains(string(request), "newHeads") {
			Report(t, conn.Write(r.Context(), websocket.MessageText, []byte("any nonsense")))
		}
		_ = conn.Close(websocket.StatusPolicyViolation, "no more for "+r.URL.Path)
	}))
	defer server.Close()

	lines := make(logLines, 1)
	address := strings.Replace(server.URL, "http", "ws", 1) + "/v3/SECRETkey12345"
	heads := Must(endpoint.New(&tapes.Secrets{}).Heads(t.Context(), address, slog.New(slog.NewTextHandler(lines, nil))))(t)

	<-heads
	if line := <-lines; strings.Contains(line, "SECRET") || !strings.Contains(line, "no more for") {
		t.Error(line)
	}
	<-heads
}

func TestHeadsNeedAWebSocket(t *testing.T) {
	_, err := endpoint.New(&tapes.Secrets{}).Heads(t.Context(), "https://node", slog.Default())
	if !errors.Is(err, endpoint.ErrNotWebSocket) {
		t.Fatal(err)
	}
}
