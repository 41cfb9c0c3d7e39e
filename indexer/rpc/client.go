// Package rpc asks a pool of JSON-RPC endpoints for chain data, and believes
// an answer only after checking it. It learns each endpoint's limits, retries,
// fails over, and in the end gives up with the providers' own words.
//
// A Client belongs to the tasks of one loop.Loop, so it needs no locks and
// decides the same way every time it meets the same answers.
package rpc

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/mynah-indexer/mynah/indexer/env"
	"github.com/mynah-indexer/mynah/indexer/loop"
)

const (
	// MaxAnswer is the largest answer that is ever read, one at a time.
	MaxAnswer = 64 << 20
	// answerBudget is shared by the ordinary answers under way.
	answerBudget = 64 << 20
	// MaxConcurrency keeps each answer's share of the budget useful.
	MaxConcurrency = 256
)

// Options configures a Client.
type Options struct {
	Endpoints   []string
	ChainID     uint64
	Concurrency int
	Timeout     time.Duration
	// FirstID keeps the ids of two clients in one run apart.
	FirstID uint64
}

// Stats counts a client's work.
type Stats struct {
	Traffic
	Failures uint64             `json:"failures"`
	Methods  map[string]Traffic `json:"methods,omitempty"`
}

// Traffic is HTTP requests and the bytes of their answers.
type Traffic struct {
	Requests uint64 `json:"requests"`
	Bytes    uint64 `json:"bytes"`
}

// Count adds traffic of one method.
func (s *Stats) Count(method string, more Traffic) {
	if s.Methods == nil {
		s.Methods = map[string]Traffic{}
	}
	s.Methods[method] = Traffic{s.Methods[method].Requests + more.Requests, s.Methods[method].Bytes + more.Bytes}
	s.Requests, s.Bytes = s.Requests+more.Requests, s.Bytes+more.Bytes
}

// Add counts in another client's work.
func (s *Stats) Add(other Stats) {
	s.Failures += other.Failures
	for method, traffic := range other.Methods {
		s.Count(method, traffic)
	}
}

// Client is a pool of endpoints.
type Client struct {
	Stats Stats

	loop      *loop.Loop
	world     env.World
	options   Options
	http      *http.Client
	endpoints []*endpoint
	lastID    uint64
	inFlight  int
	largeBusy bool

	noBlockReceipts bool
	tip
}

// New returns a client for the tasks of l.
func New(l *loop.Loop, world env.World, options Options) (*Client, error) {
	origins, err := Origins(options.Endpoints)
	if err != nil {
		return nil, err
	}
	c := &Client{loop: l, world: world, options: options, lastID: options.FirstID}
	c.http = &http.Client{
		Transport:     world.Transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	for i, name := range origins {
		if slices.Index(origins, name) < i {
			name += fmt.Sprintf(" (endpoint %d)", i+1)
		}
		c.endpoints = append(c.endpoints, newEndpoint(strings.TrimSpace(options.Endpoints[i]), name, options.Concurrency))
	}
	return c, nil
}

// hostKey finds the keys that some providers put in the host name.
var hostKey = regexp.MustCompile(`[0-9A-Za-z]{20,}`)

// Origins checks endpoints and returns each without the parts that can hold a key.
func Origins(endpoints []string) ([]string, error) {
	if len(endpoints) == 0 {
		return nil, fmt.Errorf("%w: none is set; give --rpc URL, set MYNAH_RPC, or add rpc_urls to the nest", ErrEndpoint)
	}
	origins := make([]string, len(endpoints))
	for i, endpoint := range endpoints {
		u, err := url.Parse(strings.TrimSpace(endpoint))
		if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
			return nil, fmt.Errorf("%w: endpoint %d is not a URL that starts with http:// or https://", ErrEndpoint, i+1)
		}
		origins[i] = u.Scheme + "://" + hostKey.ReplaceAllString(u.Host, "***")
	}
	return origins, nil
}

// softLimit is the size at which an answer is dropped and asked for in parts.
func (c *Client) softLimit() int { return min(max(answerBudget/c.options.Concurrency, 1<<20), 8<<20) }

// TargetSize is the size of answer to aim for, leaving room for surprises.
func (c *Client) TargetSize() int { return c.softLimit() / 8 }

// Names returns the endpoints that gave some answers.
func Names(sources []Source) string {
	var names []string
	for _, s := range sources {
		names = append(names, s.endpoint.name)
	}
	slices.Sort(names)
	return strings.Join(slices.Compact(names), ", ")
}

// Distrust withdraws answers that turned out to contradict each other.
func (c *Client) Distrust(sources []Source, reason string) {
	var blamed []*trouble
	for _, s := range sources {
		c.world.Journal.Reject(s.response, reason)
		if t := s.endpoint.health(s.method); !slices.Contains(blamed, t) {
			t.strikes++
			blamed = append(blamed, t)
		}
	}
	c.Stats.Failures++
}
