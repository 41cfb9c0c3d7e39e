package cli

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/net/netutil"

	"github.com/mynah-indexer/mynah/indexer/api"
	"github.com/mynah-indexer/mynah/indexer/userfile"
)

// listen opens an address, and returns it as a URL too.
func listen(ctx context.Context, address string) (net.Listener, string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, "", usagef("%w; choose another address with --listen", err)
	}
	return listener, "http://" + listener.Addr().String(), nil
}

func listenFlag(cmd *cobra.Command, into *string, address string) {
	cmd.Flags().StringVar(into, "listen", address, "the `address` to serve on")
}

// access holds the flags that say who may reach a server.
type access struct{ address, tokenFile string }

func (a *access) add(cmd *cobra.Command, address string) {
	listenFlag(cmd, &a.address, address)
	cmd.Flags().StringVar(&a.tokenFile, "token-file", "", "require the bearer token in this `file` (default: $MYNAH_TOKEN); needed on any address but loopback")
}

func (a *access) token() (string, error) {
	if _, _, err := net.SplitHostPort(a.address); err != nil {
		return "", usagef("--listen is a host and a port, such as 127.0.0.1:8288, not %q", a.address)
	}
	token := os.Getenv("MYNAH_TOKEN")
	if a.tokenFile != "" {
		text, err := userfile.Read(a.tokenFile)
		if token = string(text); err != nil {
			return "", usageError{err}
		}
	}
	if token = strings.TrimSpace(token); token == "" && (a.tokenFile != "" || !api.IsLoopback(a.address)) {
		return "", usagef("serving on %s needs a token; set MYNAH_TOKEN, or name a file that has one with --token-file", a.address)
	}
	return token, nil
}

// serveUntilDone serves until ctx ends, which is the normal way to stop. It returns after every request has.
func serveUntilDone(ctx context.Context, listener net.Listener, handler http.Handler) error {
	const maxConnections = 1024
	var serving sync.RWMutex
	ctx, cancel := context.WithCancel(ctx)
	server := &http.Server{
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, BaseContext: func(net.Listener) context.Context { return ctx },
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !serving.TryRLock() {
				panic(http.ErrAbortHandler)
			}
			defer serving.RUnlock()
			handler.ServeHTTP(w, r)
		}),
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	err := server.Serve(netutil.LimitListener(listener, maxConnections))
	cancel()
	if serving.Lock(); errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

// logAsService makes --json apply to the log, for a command that has no result to print.
func (a *app) logAsService() {
	if a.json {
		a.log = slog.New(slog.NewJSONHandler(a.console, nil))
	}
}
