// Package api serves a dataset over HTTP: SQL, point reads, streams, entities,
// health and metrics. docs/http.md lists the routes.
package api

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
)

const (
	// Readers is how many point reads and steps of streams run at once.
	Readers    = 4
	maxStreams = 64
	// waitersPerSlot bounds the queue for a slot, so that overload is told at once.
	waitersPerSlot = 16
	writeTimeout   = 30 * time.Second
)

// Options configures a Server.
type Options struct {
	// Token, if set, is required as a bearer token. Without one, only requests addressed to loopback are served.
	Token string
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
	Options
	source  *snapshot.Source
	routes  http.ServeMux
	engines pool[*query.Engine]
	readers pool[struct{}]
	streams pool[struct{}]
}

// New returns a server, which must be closed before the source is.
func New(source *snapshot.Source, o Options) (*Server, error) {
	s := &Server{Options: o, source: source, readers: newPool(make([]struct{}, Readers)), streams: newPool(make([]struct{}, maxStreams))}
	var engines []*query.Engine
	for range o.Slots {
		engine, err := query.New(source, o.Limits)
		if err != nil {
			return nil, err
		}
		engines = append(engines, engine)
		engine.ShareCache(engines[0])
	}
	s.engines = newPool(engines)
	s.routes.Handle("GET /metrics", o.Monitor.handler(source))
	for pattern, handle := range map[string]func(http.ResponseWriter, *http.Request) error{
		"GET /health": s.health, "GET /ready": s.ready, "GET /sql": s.sql, "POST /sql": s.sql, "GET /tables": s.tables, "GET /schema": s.schema,
		"GET /tables/{table}/{block}": s.point, "GET /tables/{table}/{block}/{index}": s.point, "GET /stream/{table}": s.stream,
		"GET /derived/{entity}": s.derived, "GET /derived/{entity}/{key...}": s.derived,
		"/": func(_ http.ResponseWriter, r *http.Request) error {
			return notFound("there is no route %s %.100q", r.Method, r.URL.Path)
		},
	} {
		s.routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if err := checkParameters(r); err != nil {
				writeError(w, err)
			} else if err := handle(w, r); err != nil {
				writeError(w, err)
			}
		})
	}
	return s, nil
}

// parameters lists what the routes take whose answer a misspelt parameter would change in silence.
var parameters = map[string][]string{"GET /stream/{table}": {"from", "cursor"}, "GET /derived/{entity}": {"limit", "page"}}

func checkParameters(r *http.Request) error {
	for name := range r.URL.Query() {
		if known := parameters[r.Pattern]; known != nil && !slices.Contains(known, name) {
			return badRequest("there is no parameter %.100q here, only %s", name, strings.Join(known, " and "))
		}
	}
	return nil
}

// Close ends the server's SQL processes. No request may be under way.
func (s *Server) Close() (err error) {
	for range s.Slots {
		err = errors.Join(err, (<-s.engines.free).Close())
	}
	return err
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	Guard(s.Token, &s.routes).ServeHTTP(w, r)
}

// writeJSON fails only if nothing was sent. A client that has gone needs no error.
func writeJSON(w http.ResponseWriter, value any) error {
	text, err := json.Marshal(value)
	if err == nil {
		_ = send(w, append(text, '\n'))
	}
	return err
}

func send(w http.ResponseWriter, text []byte) error {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(writeTimeout)) // not every writer has one
	_, err := w.Write(text)
	return err
}

// read gives work a snapshot, and a new one if a seal has taken files from under it.
func (s *Server) read(ctx context.Context, work func(*snapshot.Snapshot) error) error {
	return s.readers.with(ctx, s.SlotWait, func(struct{}) error {
		for {
			snap, err := s.source.Take(ctx)
			if err != nil {
				return err
			}
			err = work(snap)
			if snap.Release(); !errors.Is(err, segment.ErrDamaged) && !errors.Is(err, snapshot.ErrNoCopy) || !snap.Overtaken() {
				return err
			}
		}
	})
}
