package endpoint

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"golang.org/x/net/http/httpguts"
)

var (
	// ErrHeader means that a header is not written as it must be. No error quotes one, since it may be a key.
	ErrHeader = errors.New("bad header")
	// ErrSeveralHosts means that one header was given for endpoints that are run by different servers.
	ErrSeveralHosts = errors.New("the endpoints are on several hosts, and a key is sent to only one")
)

// header is one header for the URLs at or below a scope.
type header struct {
	scope       *url.URL
	name, value string
}

// headerList is sorted by the length of the scopes' paths, so that the narrowest scope is applied last and wins.
type headerList struct {
	mu      sync.RWMutex
	headers []header
}

// AddHeaders sends lines of the form "Name: value" with every request to the
// endpoints, which must all be on one host.
func (n *Network) AddHeaders(endpoints, lines []string) error {
	var first *url.URL
	for _, endpoint := range endpoints {
		scope, err := url.Parse(strings.TrimSpace(endpoint))
		if err != nil || scope.Host == "" {
			return fmt.Errorf("%w: its endpoint is not a URL", ErrHeader)
		}
		if first == nil {
			first = scope
		}
		if len(lines) > 0 && !sameServer(first, scope) {
			return ErrSeveralHosts
		}

		for _, line := range lines {
			if err := n.addHeader(scope, line); err != nil {
				return err
			}
		}
	}
	return nil
}

// AddScopedHeader reads a line of the form "URL Name: value", and sends that
// header with every request to the URL or to a path below it.
func (n *Network) AddScopedHeader(line string) error {
	scope, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
	n.secrets.LearnURL(scope)
	if !strings.Contains(scope, "://") {
		return fmt.Errorf("%w: write it as URL Name: value", ErrHeader)
	}
	return n.AddHeaders([]string{scope}, []string{rest})
}

func (n *Network) addHeader(scope *url.URL, line string) error {
	name, value, found := strings.Cut(line, ":")
	name = http.CanonicalHeaderKey(strings.TrimSpace(name))
	value = strings.TrimSpace(value)

	switch {
	case !found || !httpguts.ValidHeaderFieldName(name):
		return fmt.Errorf("%w: write it as Name: value", ErrHeader)
	case value == "":
		return fmt.Errorf("%w: it has no value after its colon", ErrHeader)
	case !httpguts.ValidHeaderFieldValue(value):
		return fmt.Errorf("%w: its value has a line break or another control character", ErrHeader)
	}
	n.secrets.LearnHeader(http.Header{name: {value}})

	list := &n.headers
	list.mu.Lock()
	defer list.mu.Unlock()
	list.headers = append(list.headers, header{scope: scope, name: name, value: value})
	slices.SortStableFunc(list.headers, func(a, b header) int { return len(a.scope.Path) - len(b.scope.Path) })
	return nil
}

// apply returns the request with the headers that are meant for it.
func (l *headerList) apply(request *http.Request) *http.Request {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if len(l.headers) == 0 {
		return request
	}

	request = request.Clone(request.Context())
	for _, h := range l.headers {
		switch {
		case !within(request.URL, h.scope):
		case h.name == "Host":
			request.Host = h.value
		default:
			request.Header.Set(h.name, h.value)
		}
	}
	return request
}

func within(u, scope *url.URL) bool {
	return sameServer(u, scope) && strings.HasPrefix(u.Path+"/", strings.TrimRight(scope.Path, "/")+"/")
}

func sameServer(a, b *url.URL) bool {
	return a.Scheme == b.Scheme && strings.EqualFold(a.Hostname(), b.Hostname()) && port(a) == port(b)
}

func port(u *url.URL) string {
	switch {
	case u.Port() != "":
		return u.Port()
	case u.Scheme == "https":
		return "443"
	}
	return "80"
}
