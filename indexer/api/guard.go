package api

import (
	"crypto/subtle"
	"net"
	"net/http"
	"net/netip"
	"strings"
)

// Guard keeps web pages from a handler of JSON. With a token it requires that on
// all routes but /health and /ready; without, it serves only requests addressed to loopback.
func Guard(token string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")
		switch {
		// A page can have its own host name resolve to loopback, so the name counts too.
		case fromWebPage(r) || token == "" && !IsLoopback(r.Host):
			writeError(w, &failure{http.StatusForbidden, "forbidden", "requests from web pages, and without a token those for other hosts than loopback, are refused"})
		case !authorized(r, token) && r.URL.Path != "/health" && r.URL.Path != "/ready":
			w.Header().Set("WWW-Authenticate", "Bearer")
			writeError(w, &failure{http.StatusUnauthorized, "unauthorized", "send the header Authorization: Bearer TOKEN"})
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func authorized(r *http.Request, token string) bool {
	return token == "" || subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+token)) == 1
}

// fromWebPage reports whether a browser has sent a request for a page, rather than for its user.
func fromWebPage(r *http.Request) bool {
	site := r.Header.Get("Sec-Fetch-Site")
	return r.Header.Get("Origin") != "" || site != "" && site != "none" && site != "same-origin"
}

// IsLoopback reports whether a host, with a port or not, can only be this machine.
func IsLoopback(address string) bool {
	if host, _, err := net.SplitHostPort(address); err == nil {
		address = host
	}
	ip, _ := netip.ParseAddr(strings.Trim(address, "[]"))
	return ip.IsLoopback() || strings.EqualFold(address, "localhost")
}
