package api

import (
	"crypto/subtle"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/rs/cors"
	"golang.org/x/net/idna"
)

// AnyOrigin, in a list of origins, lets every web page read.
const AnyOrigin = "*"

// preflightSeconds is how long a browser may remember that an origin is allowed.
const preflightSeconds = 600

// Guard keeps all web pages from a handler of JSON. With a token, it requires that on
// all routes but /health and /ready. Without one, it serves only requests addressed to loopback.
func Guard(token string, next http.Handler) http.Handler { return newGuard(token, nil, next) }

// guard decides who may reach a handler. It has to refuse pages itself, rather
// than leave that to browsers, which send a simple request first and only then
// keep the answer from the page.
type guard struct {
	token   string
	origins []string
	// next answers browsers' preflight requests, which carry no token, and checks the token of all others.
	next http.Handler
}

func newGuard(token string, origins []string, next http.Handler) *guard {
	g := &guard{token: token, origins: origins}
	sharing := cors.New(cors.Options{
		AllowOriginFunc:     g.allows,
		AllowedMethods:      []string{http.MethodGet, http.MethodHead, http.MethodPost},
		AllowedHeaders:      []string{"*"},
		ExposedHeaders:      []string{"Retry-After"},
		AllowPrivateNetwork: true,
		MaxAge:              preflightSeconds,
	})
	g.next = sharing.Handler(requireToken(token, next))
	return g
}

func (g *guard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Type", "application/json")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")

	if err := g.admit(r); err != nil {
		writeError(w, err)
		return
	}
	g.next.ServeHTTP(w, r)
}

func (g *guard) admit(r *http.Request) error {
	// A page can have its own host name resolve to loopback, and would then count as the same origin.
	if g.token == "" && !IsLoopback(r.Host) {
		return forbidden("without a token, requests for other hosts than loopback are refused")
	}

	origin := r.Header.Get("Origin")
	switch {
	case origin != "" && !g.allows(origin):
		return forbidden("web pages from %.100q are not among the allowed origins", origin)
	case origin == "" && isFromOtherSite(r):
		return forbidden("requests from web pages that do not name their origin are refused")
	}
	return nil
}

func (g *guard) allows(origin string) bool {
	return slices.Contains(g.origins, origin) || slices.Contains(g.origins, AnyOrigin)
}

// isFromOtherSite reports whether a browser has sent a request for another site's page, as it does for an image.
func isFromOtherSite(r *http.Request) bool {
	site := r.Header.Get("Sec-Fetch-Site")
	return site != "" && site != "none" && site != "same-origin"
}

func requireToken(token string, next http.Handler) http.Handler {
	return route(func(w http.ResponseWriter, r *http.Request) error {
		isOpen := r.URL.Path == "/health" || r.URL.Path == "/ready"
		if !isOpen && !authorized(r, token) {
			w.Header().Set("WWW-Authenticate", "Bearer")
			return &failure{status: http.StatusUnauthorized, Code: "unauthorized", Message: "send the header Authorization: Bearer TOKEN"}
		}

		next.ServeHTTP(w, r)
		return nil
	})
}

func authorized(r *http.Request, token string) bool {
	return token == "" || subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+token)) == 1
}

// IsLoopback reports whether a host, with a port or not, can only be this machine.
func IsLoopback(address string) bool {
	if host, _, err := net.SplitHostPort(address); err == nil {
		address = host
	}
	ip, _ := netip.ParseAddr(strings.Trim(address, "[]")) // A name gives the zero address, which is not loopback.
	return ip.IsLoopback() || strings.EqualFold(address, "localhost")
}

// ParseOrigin returns an origin as browsers spell it, given as a person may type it.
func ParseOrigin(text string) (string, error) {
	text = strings.TrimSpace(text)
	if text == AnyOrigin {
		return text, nil
	}

	parsed, err := url.Parse(strings.ToLower(strings.TrimSuffix(text, "/")))
	if err != nil || parsed.Scheme == "" || parsed.Hostname() == "" || strings.Contains(parsed.Host, "*") {
		return "", fmt.Errorf("%.100q is no origin: that is a scheme, one host and perhaps a port, such as https://app.example.org", text)
	}

	port := ""
	if parsed.Port() != "" {
		port = ":" + parsed.Port()
	}
	host, err := idna.ToASCII(strings.TrimSuffix(parsed.Host, port))
	if err != nil {
		return "", fmt.Errorf("%.100q is no origin: %w", text, err)
	}
	defaultPorts := map[string]string{"http": ":80", "https": ":443"}
	origin := parsed.Scheme + "://" + strings.TrimSuffix(host+port, defaultPorts[parsed.Scheme])

	// Browsers name no path, so allowing one would allow more than was asked for.
	if parsed.Path != "" || parsed.RawQuery != "" || parsed.Fragment != "" || parsed.User != nil {
		return "", fmt.Errorf("an origin is a whole site, with no path or user; give %s", origin)
	}
	return origin, nil
}
