package tapes

import (
	"encoding/base64"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Secrets remembers what may be credentials in URLs and headers, and masks them
// wherever they turn up. The zero value is ready, and safe for concurrent use.
//
// Nothing marks a key in a URL, so any part that could be one is taken for one,
// even a chain id or a contract's address. That is harmless only because data
// is never masked: see [Secrets.Transport].
type Secrets struct {
	mu sync.RWMutex
	// tokens is keyed by the lower-case text of each.
	tokens map[string]token
}

// token is a piece of text that may be a credential.
type token struct {
	text []byte
	// wholeWord says that the token is so likely to occur inside other words or
	// numbers that it counts only where it stands alone.
	wholeWord bool
	// certain says that the token can hardly be anything but a key.
	certain bool
}

// The shortest text that counts as a credential depends on where it is found.
// These lengths keep parts of URLs such as "v2" and "eth" from counting.
const (
	minPassword = 4
	minQuery    = 5
	minToken    = 6
)

const (
	// minDistinct is the length from which a token is unlikely to be part of another word.
	minDistinct = 8
	// minCertain is the length from which a token with a digit is not an ordinary word.
	minCertain = 16
)

var (
	// hostKey is a label of a host name that is too long to be a word.
	hostKey     = regexp.MustCompile(`[0-9A-Za-z]{20,}`)
	keyRun      = regexp.MustCompile(`[0-9A-Za-z_-]{12,}`)
	smallNumber = regexp.MustCompile(`^\d{1,9}$`)
	chainValue  = regexp.MustCompile(`^(0x[0-9a-f]*|\d+)$`)

	// gatewayQuery lists the query parameters that say what is asked of a gateway.
	gatewayQuery = []string{"format", "dag-scope", "entity-bytes"}

	// publicHeaders lists the request headers that never hold a credential.
	publicHeaders = []string{"Accept", "Accept-Encoding", "Accept-Language", "Cache-Control", "Connection", "Content-Length", "Content-Type", "User-Agent"}

	// publicWords are common in URLs and headers, and are nobody's key. Masking
	// them would hide what a refusal means, as in "this needs an archive node".
	publicWords = strings.Fields(`
		archive basic bearer block blocks execution false gateway graphql history jsonrpc latest limit public server subgraph subgraphs token
		arbitrum avalanche ethereum gnosis mainnet optimism polygon sepolia testnet`)
)

// gatewayPath is the part of a URL that a tape keeps beside its origin.
func gatewayPath(u *url.URL) string {
	path := u.EscapedPath()
	at := strings.Index(path, "/ipfs/")
	if at < 0 {
		return ""
	}

	kept := u.Query()
	maps.DeleteFunc(kept, func(name string, _ []string) bool { return !slices.Contains(gatewayQuery, name) })
	return strings.TrimSuffix(path[at:]+"?"+kept.Encode(), "?")
}

// origin is a URL's scheme and host, without any key that the host's name holds.
func origin(u *url.URL) string {
	return u.Scheme + "://" + hostKey.ReplaceAllString(u.Host, "***")
}

// LearnURL takes in an endpoint's user, password, path, query and any key in its host.
func (s *Secrets) LearnURL(endpoint string) {
	u, err := url.Parse(strings.TrimSpace(endpoint))
	if err != nil {
		s.learnWords(minToken, endpoint)
		return
	}
	s.learnURL(u)
}

func (s *Secrets) learnURL(u *url.URL) {
	s.learnWords(minToken, hostKey.FindAllString(u.Host, -1)...)

	if u.User != nil {
		password, _ := u.User.Password()
		s.learnLogin(u.User.Username(), password)
	}

	path, _, _ := strings.Cut(u.EscapedPath(), "/ipfs/")
	s.learnWords(minToken, strings.Split(path, "/")...)

	for pair := range strings.SplitSeq(u.RawQuery, "&") {
		name, value, hasValue := strings.Cut(pair, "=")
		if !hasValue {
			value = name
		}
		if !slices.Contains(gatewayQuery, name) {
			// A server may read a plus sign in a query as a space.
			s.learnWords(minQuery, value, strings.ReplaceAll(value, "+", " "))
		}
	}
}

// LearnHeader takes in the values of all request headers but the few that never hold a credential.
func (s *Secrets) LearnHeader(header http.Header) {
	for name, values := range header {
		if slices.Contains(publicHeaders, name) {
			continue
		}
		for _, value := range values {
			s.learnWords(minQuery, strings.Fields(value)...)
			s.learnWords(minDistinct, strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune(` ;,="`, r) })...)
		}
	}

	user, password, ok := (&http.Request{Header: header}).BasicAuth()
	if ok {
		s.learnLogin(user, password)
	}
}

// LearnRequest takes in a request's URL and headers.
func (s *Secrets) LearnRequest(request *http.Request) {
	s.learnURL(request.URL)
	s.LearnHeader(request.Header)
}

func (s *Secrets) learnLogin(user, password string) {
	encoded := base64.RawStdEncoding.EncodeToString([]byte(user + ":" + password))
	for _, text := range []string{user, password, encoded} {
		s.learn(minPassword, text)
	}
}

// learnWords takes in texts that are as likely to be settings as keys.
func (s *Secrets) learnWords(shortest int, texts ...string) {
	for _, text := range texts {
		if !smallNumber.MatchString(text) && !slices.Contains(publicWords, strings.ToLower(text)) {
			s.learn(shortest, text)
		}
	}
}

// learn takes in a text as it is written and as it reads without its escapes,
// and also each long run of letters and digits in it, since that may be echoed alone.
func (s *Secrets) learn(shortest int, text string) {
	if len(text) < shortest {
		return
	}
	written := newView([]byte(text))
	plain, _ := written.unescape()

	spellings := keyRun.FindAllString(string(plain.text), -1)
	spellings = append(spellings, string(written.text), string(plain.text), strings.ReplaceAll(string(plain.text), " ", "+"))

	s.mu.Lock()
	defer s.mu.Unlock()
	for _, spelling := range spellings {
		if len(spelling) >= shortest {
			s.add(spelling)
		}
	}
}

// add needs the lock.
func (s *Secrets) add(text string) {
	if _, known := s.tokens[text]; known {
		return
	}
	if s.tokens == nil {
		s.tokens = map[string]token{}
	}

	mayBeData := chainValue.MatchString(text)
	s.tokens[text] = token{
		text:      []byte(text),
		wholeWord: len(text) < minDistinct || mayBeData,
		certain:   len(text) >= minCertain && !mayBeData && strings.ContainsAny(text, "0123456789"),
	}
}

// learnFrom takes in all that another has learnt so far.
func (s *Secrets) learnFrom(other *Secrets) {
	other.mu.RLock()
	texts := slices.Collect(maps.Keys(other.tokens))
	other.mu.RUnlock()

	s.mu.Lock()
	defer s.mu.Unlock()
	for _, text := range texts {
		s.add(text)
	}
}

func (s *Secrets) isEmpty() bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return len(s.tokens) == 0
}
