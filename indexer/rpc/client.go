// Package rpc asks a pool of JSON-RPC endpoints for chain data, and believes an
// answer only after checking it.
//
// A request passes through three layers:
//
//   - An exchange (exchange.go) is one HTTP request. It parses the answer as it
//     streams in, and turns whatever went wrong into a Failure with a Class.
//   - An attempt (attempt.go) tries exchanges on the endpoints until one
//     succeeds. It backs off, fails over, and in the end gives up with the
//     providers' own words.
//   - The methods of Client split their work to fit what each endpoint has been
//     found to serve: ranges of logs (logs.go) and batches of calls (batch.go).
//
// An answer of logs can be well formed and still lack some. trust.go explains
// how that is noticed.
//
// A Client belongs to the tasks of one loop.Loop. So it needs no locks, and it
// decides the same way whenever it meets the same answers.
package rpc

import (
	"fmt"
	"math/rand/v2"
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
	// MaxAnswer is the largest answer that is ever read. Only one so large is read at a time.
	MaxAnswer = 64 << 20
	// ordinaryAnswer is the largest answer that is read beside others, and answerBudget what those share.
	ordinaryAnswer = 8 << 20
	answerBudget   = 64 << 20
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

	// Checks makes extra calls to find out whether answers lack logs. Seed picks the answers that are sampled.
	Checks bool
	Seed   uint64
	// LogsProven says that the caller holds all logs against proven receipts, so they need no checks.
	LogsProven bool
	// LargeAnswers aims for answers five times as large, which takes fewer calls and more memory.
	LargeAnswers bool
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
	// largeInFlight says that an answer of up to MaxAnswer is being read.
	largeInFlight bool

	// These say that a way of asking has been refused, so that its alternative is used at once.
	noBlockReceipts, noOpenFilters, noJoinedFilters bool
	// longFilters says that requests for logs are so long that small answers would not be worth them.
	longFilters bool

	head headState

	random *rand.Rand
	// lastFinal is the highest block that the caller has said is final.
	lastFinal  uint64
	checks     Checks
	retraction *Retraction
}

// New returns a client for the tasks of l.
func New(l *loop.Loop, world env.World, options Options) (*Client, error) {
	origins, err := Origins(options.Endpoints)
	if err != nil {
		return nil, err
	}

	c := &Client{
		loop:    l,
		world:   world,
		options: options,
		lastID:  options.FirstID,
		random:  rand.New(rand.NewPCG(options.Seed, 0)),
		http: &http.Client{
			Transport:     world.Transport,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}

	for i, name := range origins {
		if slices.Index(origins, name) < i {
			name += fmt.Sprintf(" (endpoint %d)", i+1)
		}
		address := strings.TrimSpace(options.Endpoints[i])
		c.endpoints = append(c.endpoints, newEndpoint(address, name, options.Concurrency))
	}
	return c, nil
}

// hostKey finds the keys that some providers put in the host name.
var hostKey = regexp.MustCompile(`[0-9A-Za-z]{20,}`)

// Origins checks endpoints, and returns each without the parts that can hold a key.
func Origins(endpoints []string) ([]string, error) {
	if len(endpoints) == 0 {
		return nil, ErrNoEndpoint
	}

	origins := make([]string, len(endpoints))
	for i, endpoint := range endpoints {
		u, err := url.Parse(strings.TrimSpace(endpoint))
		if err == nil && (u.Scheme == "ws" || u.Scheme == "wss") {
			return nil, fmt.Errorf("%w: endpoint %d %w", ErrEndpoint, i+1, ErrWebSocket)
		}
		if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
			return nil, fmt.Errorf("%w: endpoint %d is not a URL that starts with http:// or https://", ErrEndpoint, i+1)
		}
		origins[i] = u.Scheme + "://" + hostKey.ReplaceAllString(u.Host, "***")
	}
	return origins, nil
}

// softLimit is the size at which an answer is dropped and asked for in parts. It falls as more are under way.
func (c *Client) softLimit() int {
	share := answerBudget / max(c.inFlight, 1)
	return min(max(share, 1<<20), ordinaryAnswer)
}

// TargetSize is the size of answer to aim for. It leaves room for surprises below the limit.
func (c *Client) TargetSize() int {
	if c.options.LargeAnswers || c.longFilters {
		return ordinaryAnswer * 5 / 8
	}
	return ordinaryAnswer / 8
}

// Origin says where an answer came from, so that the answer can be withdrawn later.
type Origin struct {
	endpoint *endpoint
	method   string
	// response has only the headers, by which the journal knows the answer.
	response *http.Response
}

// Names lists the endpoints that gave some answers.
func Names(origins []Origin) string {
	var names []string
	for _, origin := range origins {
		names = append(names, origin.endpoint.name)
	}

	slices.Sort(names)
	return strings.Join(slices.Compact(names), ", ")
}

// Withdraw rejects answers that turned out to contradict each other, and counts a failure against their endpoints.
func (c *Client) Withdraw(origins []Origin, reason string) {
	var blamed []*failures
	for _, origin := range origins {
		c.world.Journal.Reject(origin.response, reason)

		health := origin.endpoint.health(origin.method)
		if !slices.Contains(blamed, health) {
			health.strikes++
			blamed = append(blamed, health)
		}
	}
	c.Stats.Failures++
}
