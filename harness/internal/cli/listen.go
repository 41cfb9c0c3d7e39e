package cli

import (
	"context"
	"errors"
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

// accessFlags say where a server listens, and who may reach it.
type accessFlags struct {
	address   string
	tokenFile string
}

func (f *accessFlags) add(cmd *cobra.Command, address string) {
	listenFlag(cmd, &f.address, address)
	cmd.Flags().StringVar(&f.tokenFile, "token-file", "", "require the bearer token in this `file` (default: $MYNAH_TOKEN); every address but loopback needs one")
}

// token returns the bearer token that the server is to require. Only on loopback may there be none.
func (f accessFlags) token() (string, error) {
	if _, _, err := net.SplitHostPort(f.address); err != nil {
		return "", usagef("--listen is a host and a port, such as 127.0.0.1:8288, not %q", f.address)
	}

	token := os.Getenv("MYNAH_TOKEN")
	if f.tokenFile != "" {
		text, err := userfile.Read(f.tokenFile)
		if err != nil {
			return "", usageError{err}
		}
		token = string(text)
	}
	token = strings.TrimSpace(token)

	required := f.tokenFile != "" || !api.IsLoopback(f.address)
	if required && token == "" {
		return "", usagef("serving on %s needs a token; set MYNAH_TOKEN, or name a file that has one with --token-file", f.address)
	}
	return token, nil
}

// serveUntilDone serves until ctx ends, which is the normal way to stop. It
// returns only when no request is being handled, so that the caller may close
// what the handler uses.
func serveUntilDone(ctx context.Context, listener net.Listener, handler http.Handler) error {
	const maxConnections = 1024

	// Each request holds this lock for reading.
	var serving sync.RWMutex
	ctx, cancel := context.WithCancel(ctx)
	server := &http.Server{
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		BaseContext:       func(net.Listener) context.Context { return ctx },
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

	// This waits for the requests that are under way, and turns later ones away for good.
	serving.Lock()

	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}
