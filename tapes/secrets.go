package tapes

import (
	"bytes"
	"encoding/base64"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Secrets remembers what may be credentials in URLs and headers, and masks them
// wherever they turn up. The zero value is ready, and safe for concurrent use.
type Secrets struct {
	mu     sync.RWMutex
	tokens [][]byte // longest first
}

const (
	// minToken keeps parts of URLs such as "v2" and "eth" from counting as keys.
	minToken = 6
	// minCertain is the length from which a token cannot be an ordinary word.
	minCertain = 16
)

var (
	// hostKey is a label of a host name that is too long to be a word.
	hostKey     = regexp.MustCompile(`[0-9A-Za-z]{20,}`)
	keyRun      = regexp.MustCompile(`[0-9A-Za-z_-]{12,}`)
	smallNumber = regexp.MustCompile(`^\d{1,9}$`)

	// gatewayQuery lists the query parameters that say what is asked of a gateway.
	gatewayQuery = []string{"format", "dag-scope", "entity-bytes"}
	// publicHeaders lists the request headers that never hold a credential.
	publicHeaders = []string{"Accept", "Accept-Encoding", "Accept-Language", "Cache-Control", "Connection", "Content-Length", "Content-Type", "User-Agent"}
)

// gatewayPath is the part of a URL that a tape keeps beside its origin.
func gatewayPath(u *url.URL) string {
	at := strings.Index(u.EscapedPath(), "/ipfs/")
	if at < 0 {
		return ""
	}
	kept := url.Values{}
	for _, name := range gatewayQuery {
		if values, ok := u.Query()[name]; ok {
			kept[name] = values
		}
	}
	return strings.TrimSuffix(u.EscapedPath()[at:]+"?"+kept.Encode(), "?")
}

func origin(u *url.URL) string { return u.Scheme + "://" + hostKey.ReplaceAllString(u.Host, "***") }

// LearnURL takes in an endpoint's user, password, path, query and any key in its host.
func (s *Secrets) LearnURL(endpoint string) {
	u, err := url.Parse(strings.TrimSpace(endpoint))
	if err != nil {
		s.learn(minToken, endpoint)
		return
	}
	s.learn(minToken, hostKey.FindAllString(u.Host, -1)...)
	if u.User != nil {
		password, _ := u.User.Password()
		s.learn(4, u.User.Username(), password, base64.StdEncoding.EncodeToString([]byte(u.User.Username()+":"+password)))
	}
	for _, path := range []string{u.Path, u.EscapedPath()} {
		path, _, _ = strings.Cut(path, "/ipfs/")
		s.learn(minToken, strings.Split(path, "/")...)
	}
	for pair := range strings.SplitSeq(u.RawQuery, "&") {
		name, value, hasValue := strings.Cut(pair, "=")
		if !hasValue {
			value = name
		}
		if plain, _ := url.QueryUnescape(value); !slices.Contains(gatewayQuery, name) {
			s.learn(minToken-1, value, plain)
		}
	}
}

func (s *Secrets) learnRequest(request *http.Request) {
	s.LearnURL(request.URL.String())
	for name, values := range request.Header {
		if slices.Contains(publicHeaders, name) {
			continue
		}
		for _, value := range values {
			s.learn(minToken+1, strings.Fields(value)...) // spares the word "Bearer"
		}
	}
	if user, password, ok := request.BasicAuth(); ok {
		s.learn(4, user, password)
	}
}

func (s *Secrets) learn(shortest int, texts ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, text := range texts {
		for _, token := range append(keyRun.FindAllString(text, -1), text) {
			known := slices.ContainsFunc(s.tokens, func(other []byte) bool { return string(other) == token })
			if len(token) >= shortest && !known && (shortest < minToken || !smallNumber.MatchString(token)) {
				s.tokens = append(s.tokens, []byte(token))
				slices.SortStableFunc(s.tokens, func(a, b []byte) int { return len(b) - len(a) })
			}
		}
	}
}

// Mask overwrites every credential in text with as many stars. It spares the
// keys of JSON objects and the inside of 0x hex, so chain data is never changed.
func (s *Secrets) Mask(text []byte) []byte { return s.mask(text, 0) }

func (s *Secrets) mask(text []byte, shortest int) []byte {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, token := range s.tokens {
		for at := 0; len(token) >= shortest; at += len(token) {
			n := bytes.Index(text[at:], token)
			if n < 0 {
				break
			}
			if at += n; !isData(text, at, at+len(token)) {
				copy(text[at:], bytes.Repeat([]byte("*"), len(token)))
			}
		}
	}
	return text
}

const (
	hexDigits = "0123456789abcdefABCDEF"
	letters   = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
)

func isData(text []byte, start, end int) bool {
	if len(bytes.Trim(text[start:end], hexDigits)) == 0 && bytes.HasSuffix(bytes.TrimRight(text[:start], hexDigits), []byte("0x")) {
		return true
	}
	if end-start >= minCertain {
		return false
	}
	// Part of a key or of a method's name, or a bare true, false or null.
	before, after := bytes.TrimRight(text[:start], letters), bytes.TrimLeft(text[end:], letters)
	isKey := bytes.HasPrefix(after, []byte(`":`)) && bytes.HasSuffix(bytes.TrimRight(before, letters+hexDigits), []byte(`"`))
	return isKey || bytes.HasSuffix(before, []byte(`"method":"`)) || bytes.HasSuffix(before, []byte(`":`))
}

// Writer masks what is written to w. Each write must hold whole words.
func (s *Secrets) Writer(w io.Writer) io.Writer { return maskingWriter{s, w} }

type maskingWriter struct {
	secrets *Secrets
	w       io.Writer
}

func (m maskingWriter) Write(p []byte) (int, error) { return m.w.Write(m.secrets.Mask(bytes.Clone(p))) }
