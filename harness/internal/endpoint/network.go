// Package endpoint is the one way in which the harness reaches a node, a
// gateway or any other web service.
//
// A request passes down through these layers, and its answer back up:
//
//	masking    keys are starred out of errors, headers and error pages
//	redirects  followed as far as the kind of service allows
//	headers    each server gets the headers that were given for it, and no others
//	pool       connections are kept, and dead ones are found and dropped
//
// Because masking is the top layer, the indexer, a recorder and a report never
// see a key, and so need not take care of one. Because headers are added below
// redirects, no redirect can carry a key to another server.
package endpoint

import (
	"context"
	"errors"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/mynah-indexer/mynah/tapes"
)

// Network holds the connections of one process. It is safe for concurrent use.
type Network struct {
	secrets *tapes.Secrets
	pool    *http.Transport
	headers headerList
}

const (
	// idlePerHost keeps a connection for each request that may be under way.
	idlePerHost = 256

	// HTTP/2 sends all requests over one connection, and goes on using it after a
	// NAT or a balancer has dropped it in silence. A connection that has been quiet
	// for pingAfter is pinged, and closed if no reply comes within pingTimeout.
	pingAfter   = 10 * time.Second
	pingTimeout = 10 * time.Second
)

// New returns a network that masks with secrets, and teaches it every key that it meets.
func New(secrets *tapes.Secrets) *Network {
	pool := http.DefaultTransport.(*http.Transport).Clone()
	pool.MaxIdleConns = 0
	pool.MaxIdleConnsPerHost = idlePerHost
	pool.ReadBufferSize = 64 << 10
	pool.HTTP2 = &http.HTTP2Config{SendPingTimeout: pingAfter, PingTimeout: pingTimeout}

	return &Network{secrets: secrets, pool: pool}
}

// Transport is for nodes and IPFS gateways. It follows a gateway's redirects to
// the same host and its subdomains, and no others. It belongs below any recorder,
// so that a tape knows a document by its CID.
func (n *Network) Transport() http.RoundTripper {
	follower := redirects{next: roundTripper(n.send), allowed: staysWithGateway}
	return n.secrets.Transport(roundTripper(func(request *http.Request) (*http.Response, error) {
		n.secrets.LearnRequest(request)
		return follower.RoundTrip(request)
	}))
}

// Web is for other services: subgraphs, explorers and downloads. It follows
// redirects to any host. Their URLs are full of ordinary words, so it learns no
// keys from them: the caller teaches the secrets what the user gave.
func (n *Network) Web() http.RoundTripper {
	return n.secrets.Transport(redirects{next: roundTripper(n.send), allowed: staysSecure})
}

// send is the lowest layer.
func (n *Network) send(request *http.Request) (*http.Response, error) {
	response, err := n.pool.RoundTrip(n.headers.apply(request))

	// HTTP/1.1 has no pings. If one kept connection has died in silence, so have
	// the others, and each would cost a request its whole timeout.
	if err != nil && errors.Is(request.Context().Err(), context.DeadlineExceeded) {
		n.pool.CloseIdleConnections()
	}
	if err != nil {
		return nil, err
	}

	// A wait that is given as a date is turned into seconds, so that it means the same when it is replayed.
	if until, err := http.ParseTime(response.Header.Get("Retry-After")); err == nil {
		seconds := max(0, math.Ceil(time.Until(until).Seconds()))
		response.Header.Set("Retry-After", strconv.Itoa(int(seconds)))
	}
	return response, nil
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }
