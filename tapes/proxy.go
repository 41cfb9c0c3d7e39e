package tapes

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
)

// Proxy is an http.RoundTripper that sends what a server has received on to a node and a gateway.
// Put a Recorder's transport in Next, and Handler in front.
type Proxy struct {
	// Either may be nil.
	Node, Gateway *url.URL
	Next          http.RoundTripper
}

// RoundTrip forwards a request for /ipfs/… to the gateway, and any other to the node.
func (p Proxy) RoundTrip(request *http.Request) (*http.Response, error) {
	target := p.target(request)
	if target == nil {
		return nil, permanent{errors.New("the proxy has nowhere to send this request")}
	}
	forwarded, err := http.NewRequestWithContext(request.Context(), request.Method, target.String(), request.Body)
	if err != nil {
		return nil, err
	}

	// Accept-Encoding is left to the transport, so that the tape holds text.
	for _, name := range []string{"Accept", "Authorization", "Content-Type", "User-Agent"} {
		if value := request.Header.Get(name); value != "" {
			forwarded.Header.Set(name, value)
		}
	}
	if target.User != nil {
		password, _ := target.User.Password()
		forwarded.SetBasicAuth(target.User.Username(), password)
	}

	response, err := p.Next.RoundTrip(forwarded)
	if err != nil {
		return nil, err
	}

	// An answer is on the tape, whole, before the client has any of it.
	body, err := io.ReadAll(response.Body)
	if err := errors.Join(err, response.Body.Close()); err != nil {
		return nil, err
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}

// target returns where a request goes, or nil.
func (p Proxy) target(request *http.Request) *url.URL {
	path := request.URL.Path
	switch {
	case strings.Contains(path+"/", "/../"):
		return nil
	case !strings.HasPrefix(path, "/ipfs/"):
		return p.Node
	case p.Gateway == nil || request.Method != http.MethodGet:
		return nil
	}

	target := *p.Gateway
	target.Path = strings.TrimSuffix(strings.TrimRight(target.Path, "/"), "/ipfs") + path
	target.RawPath = ""
	target.RawQuery = strings.Trim(target.RawQuery+"&"+request.URL.RawQuery, "&")
	return &target
}
