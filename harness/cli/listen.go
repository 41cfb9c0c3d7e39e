package cli

import (
	"context"
	"errors"
	"net"
	"net/http"
	"time"
)

// listen opens an address, and returns it as a URL too.
func listen(ctx context.Context, address string) (net.Listener, string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, "", usagef("%w; choose another address with --listen", err)
	}
	return listener, "http://" + listener.Addr().String(), nil
}

// serveUntilDone serves until ctx ends, which is the normal way to stop.
func serveUntilDone(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
