package fleet

import (
	"encoding/json"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/mynah-indexer/mynah/harness/internal/build"
	"github.com/mynah-indexer/mynah/indexer/api"
)

// The states of a worker.
const (
	stateReady    = "ready"
	stateFull     = "full"
	stateDraining = "draining"
)

// Running is one piece of work that a worker has.
type Running struct {
	Job     string    `json:"job"`
	Work    string    `json:"work"`
	Attempt int       `json:"attempt"`
	Since   time.Time `json:"since"`
}

// Status is how a worker is doing. It is an http.Handler.
type Status struct {
	maxJobs int
	routes  *http.ServeMux

	traffic  *api.Traffic
	spans    *prometheus.CounterVec
	rows     prometheus.Counter
	failures prometheus.Counter

	mu      sync.Mutex
	taking  bool
	running []*Running
}

// NewStatus returns that of a worker which has not started yet.
func NewStatus(maxJobs int) *Status {
	s := &Status{maxJobs: maxJobs, routes: http.NewServeMux(), traffic: api.NewTraffic()}

	s.spans = s.traffic.Counter("worker_spans", "Spans that were built, or found in the store.", "outcome")
	s.rows = s.traffic.Counter("rows", "Rows fetched and stored.").WithLabelValues()
	s.failures = s.traffic.Counter("worker_failures", "Attempts at some work that failed.").WithLabelValues()
	s.traffic.Gauge("worker_max_jobs", "What --max-jobs allows.", nil, func() float64 { return float64(maxJobs) })
	s.traffic.Gauge("worker_jobs", "Pieces of work under way.", nil, func() float64 {
		_, running := s.state()
		return float64(len(running))
	})

	s.routes.Handle("GET /metrics", s.traffic.Metrics())
	s.routes.HandleFunc("GET /health", serveHealth)
	s.routes.HandleFunc("GET /ready", s.serveReady)
	s.routes.HandleFunc("GET /status", s.serveStatus)
	return s
}

func (s *Status) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.routes.ServeHTTP(w, r) }

func serveHealth(w http.ResponseWriter, _ *http.Request) {
	reply(w, http.StatusOK, map[string]any{"alive": true})
}

func (s *Status) serveReady(w http.ResponseWriter, _ *http.Request) {
	state, _ := s.state()
	if state != stateReady {
		reply(w, http.StatusServiceUnavailable, map[string]any{"ready": false, "reason": state})
		return
	}
	reply(w, http.StatusOK, map[string]any{"ready": true})
}

func (s *Status) serveStatus(w http.ResponseWriter, _ *http.Request) {
	state, running := s.state()
	reply(w, http.StatusOK, map[string]any{"state": state, "max_jobs": s.maxJobs, "running": running, "build": build.Version()})
}

func reply(w http.ResponseWriter, status int, value any) {
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // The client may have gone.
}

// state returns the worker's state, and a copy of its list of work.
func (s *Status) state() (string, []*Running) {
	s.mu.Lock()
	defer s.mu.Unlock()

	running := append([]*Running{}, s.running...)
	switch {
	case !s.taking:
		return stateDraining, running
	case len(running) >= s.maxJobs:
		return stateFull, running
	default:
		return stateReady, running
	}
}

func (s *Status) setTaking(taking bool) {
	s.mu.Lock()
	defer s.mu.Unlock()

	s.taking = taking
}

func (s *Status) begin(work *Running) {
	s.mu.Lock()
	defer s.mu.Unlock()

	s.running = append(s.running, work)
}

func (s *Status) end(work *Running, err error) {
	if err != nil {
		s.failures.Inc()
	}

	s.mu.Lock()
	defer s.mu.Unlock()

	s.running = slices.DeleteFunc(s.running, func(other *Running) bool { return other == work })
}
