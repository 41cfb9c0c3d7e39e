// Package api serves a dataset over HTTP: SQL, point reads, streams, entities,
// health and metrics. docs/http.md lists the routes.
//
// The server runs beside the indexer, so no client may slow the indexer down or
// starve other clients. Three rules see to that:
//
//   - Work is done in slots, of which there is a fixed number for each kind. A
//     request that finds none free waits briefly in a bounded queue, and is
//     otherwise refused at once.
//   - No slot is held while a client reads. A large answer waits on disk.
//   - /health, /ready and /metrics take no slot, so load does not pass for a stall.
//
// Each answer is made from one snapshot, and its provenance says which.
package api

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
)

const (
	// Readers is how many point reads and steps of streams run at once.
	Readers    = 4
	maxStreams = 64
	// transferTimeout is how long a client has to send a request's body, or to take an answer.
	transferTimeout = 30 * time.Second
)

// Options configures a Server.
type Options struct {
	// Token, if set, is required as a bearer token. Without one, only requests addressed to loopback are served.
	Token string
	// Origins lists the web pages that may read answers, as ParseOrigin returns them.
	Origins []string
	// Slots is how many statements run at once, and SlotWait how long a request may wait for its turn.
	Slots    int
	SlotWait time.Duration
	Limits   query.Limits
	// StreamPoll is how often a stream that has caught up looks for more.
	StreamPoll time.Duration
	Monitor    *Monitor
}

// Server is the http.Handler of one dataset.
type Server struct {
	options Options
	source  *snapshot.Source
	reader  *indexer.Reader
	handler http.Handler

	statements, reads, streams *slots
	// spool is the room on disk for answers that clients have yet to take.
	spool *semaphore.Weighted
}

// New returns a server, which must be closed before the source is.
func New(source *snapshot.Source, options Options) (*Server, error) {
	s := &Server{
		options:    options,
		source:     source,
		reader:     indexer.NewReader(source),
		statements: newSlots(options.Slots, options.SlotWait),
		reads:      newSlots(Readers, options.SlotWait),
		streams:    newSlots(maxStreams, 0),
		spool:      semaphore.NewWeighted(maxSpooled),
	}
	s.reader.Limits = options.Limits

	if err := options.Monitor.watch(source); err != nil {
		return nil, err
	}
	s.handler = newGuard(options.Token, options.Origins, s.routes())
	return s, nil
}

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", s.options.Monitor.Metrics())
	mux.Handle("GET /health", route(health))
	mux.Handle("GET /ready", route(s.ready))
	mux.Handle("GET /sql", route(s.sql))
	mux.Handle("POST /sql", route(s.sql))
	mux.Handle("GET /tables", route(s.tables))
	mux.Handle("GET /schema", route(s.schema))
	mux.Handle("GET /tables/{table}/{block}", route(s.point))
	mux.Handle("GET /tables/{table}/{block}/{index}", route(s.point))
	mux.Handle("GET /stream/{table}", route(s.stream))
	mux.Handle("GET /derived/{entity}", route(s.entityPage))
	mux.Handle("GET /derived/{entity}/{key...}", route(s.entityRow))
	mux.Handle("/", route(unknownRoute))
	return mux
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.handler.ServeHTTP(w, r) }

// Close ends the server's SQL processes. No request may be under way.
func (s *Server) Close() error { return s.reader.Close() }

// route is a handler that can fail. It returns an error only if it has sent nothing.
type route func(http.ResponseWriter, *http.Request) error

func (handle route) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := handle(w, r); err != nil {
		writeError(w, err)
	}
}

func unknownRoute(_ http.ResponseWriter, r *http.Request) error {
	return notFound("there is no route %s %.100q", r.Method, r.URL.Path)
}

// allowParameters refuses all but the known parameters, where a misspelt one would change the answer in silence.
func allowParameters(r *http.Request, known ...string) error {
	for name := range r.URL.Query() {
		if !slices.Contains(known, name) {
			return badRequest("there is no parameter %.100q here, only %s", name, strings.Join(known, " and "))
		}
	}
	return nil
}
