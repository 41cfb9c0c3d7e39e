package endpoint

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/tapes"
)

func get(ctx context.Context, transport http.RoundTripper, url string) (*http.Response, string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, "", err
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, "", err
	}
	defer response.Body.Close()

	body, err := io.ReadAll(response.Body)
	return response, string(body), err
}

// mirror is a server that redirects if it is told where to, and otherwise shows what it was sent.
func mirror(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if to := r.FormValue("to"); to != "" {
			http.Redirect(w, r, to, http.StatusTemporaryRedirect)
			return
		}
		fmt.Fprintf(w, "key=%s referer=%s", r.Header.Get("X-Key"), r.Referer())
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestAHeaderGoesOnlyWhereItWasMeantTo(t *testing.T) {
	t.Parallel()
	a, b, c := mirror(t), mirror(t), mirror(t)
	n := New(&tapes.Secrets{})
	Check(t, n.AddScopedHeader(a+"/eth/archive  x-key:\tnarrow \r\n"))
	Check(t, n.AddHeaders([]string{" " + a + "/eth/"}, []string{"X-Key: wide"}))
	Check(t, n.AddScopedHeader(b+" X-Key: other"))

	for url, want := range map[string]string{
		a + "/eth":            "wide",
		a + "/eth/archive/v1": "narrow",
		a + "/ethereum":       "",
		b + "/any":            "other",
		c:                     "",
		a + "/eth?to=" + b:    "other",
		a + "/eth?to=" + c:    "",
	} {
		_, got, err := get(t.Context(), n.Web(), url)
		if err != nil || got != "key="+want+" referer=" {
			t.Errorf("%s: %q %v, want the key %q and no referrer", url, got, err, want)
		}
	}
}

func TestABadHeaderIsRefusedWithoutBeingShown(t *testing.T) {
	t.Parallel()
	n := New(&tapes.Secrets{})
	for _, line := range []string{"SECRET", "Bearer SECRET: x", "SECRET:", ": SECRET", "A: SECRET\r\nB: c"} {
		err := n.AddHeaders([]string{"http://a"}, []string{line})
		if !errors.Is(err, ErrHeader) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%q: %v", line, err)
		}
	}
	if err := n.AddScopedHeader("X-Key: SECRET"); !errors.Is(err, ErrHeader) {
		t.Errorf("with no URL: %v", err)
	}
	if err := n.AddHeaders([]string{"https://a", "https://b"}, []string{"A: b"}); !errors.Is(err, ErrSeveralHosts) {
		t.Errorf("for two hosts: %v", err)
	}
	Check(t, n.AddHeaders([]string{"https://a/1", "https://A:443/2"}, []string{"A: b"}))
}

func TestRedirectsStayWithTheGateway(t *testing.T) {
	t.Parallel()
	gateway, elsewhere := mirror(t), mirror(t)
	transport := New(&tapes.Secrets{}).Transport()

	response, _, err := get(t.Context(), transport, gateway+"?to=/moved")
	if err != nil || response.StatusCode != http.StatusOK {
		t.Errorf("within the gateway: %v %v", response, err)
	}

	// The query's values are masked as keys might be, so the target comes from a server that knows it.
	sending := httptest.NewServer(http.RedirectHandler(elsewhere+"/signed/path", http.StatusFound))
	defer sending.Close()
	response, _, err = get(t.Context(), New(&tapes.Secrets{}).Transport(), sending.URL)
	if err != nil || response.StatusCode != http.StatusFound || response.Header.Get("Location") != elsewhere {
		t.Errorf("to another host: %v %v", response, err)
	}
}

func TestAWaitUntilADateBecomesSeconds(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", time.Now().Add(time.Hour).UTC().Format(http.TimeFormat))
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	defer server.Close()

	response, _, err := get(t.Context(), New(&tapes.Secrets{}).Transport(), server.URL)
	Check(t, err)
	if seconds := Must(strconv.Atoi(response.Header.Get("Retry-After")))(t); seconds < 3000 || seconds > 3600 {
		t.Errorf("it says to wait %d seconds", seconds)
	}
}

// droppable is a connection that a NAT may forget: what is written to it is then lost, and nothing says so.
type droppable struct {
	net.Conn
	number int64
	// dropped is the number of the last connection that has been forgotten.
	dropped *atomic.Int64
}

func (c droppable) Write(p []byte) (int, error) {
	if c.number <= c.dropped.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

func TestAConnectionThatDiedInSilenceIsNotUsedAgain(t *testing.T) {
	t.Parallel()
	for _, useHTTP2 := range []bool{true, false} {
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.ProtoMajor) }))
		server.EnableHTTP2 = useHTTP2
		server.StartTLS()
		defer server.Close()

		var dialled, dropped atomic.Int64
		n := New(&tapes.Secrets{})
		n.pool.TLSClientConfig = server.Client().Transport.(*http.Transport).TLSClientConfig.Clone()
		n.pool.HTTP2.SendPingTimeout /= 50
		n.pool.HTTP2.PingTimeout /= 50
		n.pool.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, address)
			return droppable{Conn: conn, number: dialled.Add(1), dropped: &dropped}, err
		}

		// With HTTP/2 the request has no deadline, so only a ping can find the dead connection.
		answers := func() bool {
			ctx := t.Context()
			if !useHTTP2 {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, time.Second)
				defer cancel()
			}
			_, version, err := get(ctx, n.Transport(), server.URL)
			return err == nil && (version == "2") == useHTTP2
		}
		Eventually(t, "the first answer", answers)
		dropped.Store(dialled.Load())
		Eventually(t, "an answer after the drop", answers)
	}
}
