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

// Running is one piece of work that a worker has.
type Running struct {
	Job     string    `json:"job"`
	Work    string    `json:"work"`
	Attempt int       `json:"attempt"`
	Since   time.Time `json:"since"`
}

// Status is how a worker is doing, and serves that over HTTP.
type Status struct {
	*api.Traffic
	http.ServeMux
	maxJobs  int
	spans    *prometheus.CounterVec
	rows     prometheus.Counter
	failures prometheus.Counter

	mu      sync.Mutex
	taking  bool
	running []*Running
}

// NewStatus returns that of a worker which has not started yet.
func NewStatus(maxJobs int) *Status {
	s := &Status{Traffic: api.NewTraffic(), maxJobs: maxJobs}
	s.spans = s.Counter("worker_spans", "Spans that were built, or found in the store.", "outcome")
	s.rows = s.Counter("rows", "Rows fetched and stored.").WithLabelValues()
	s.failures = s.Counter("worker_failures", "Attempts at some work that failed.").WithLabelValues()
	s.Gauge("worker_jobs", "Pieces of work under way.", nil, func() float64 { _, running := s.state(); return float64(len(running)) })
	s.Gauge("worker_max_jobs", "What --max-jobs allows.", nil, func() float64 { return float64(maxJobs) })
	s.Handle("GET /metrics", s.Metrics())
	s.HandleFunc("GET /health", func(w http.ResponseWriter, _ *http.Request) { reply(w, http.StatusOK, map[string]any{"alive": true}) })
	s.HandleFunc("GET /ready", func(w http.ResponseWriter, _ *http.Request) {
		if state, _ := s.state(); state != "ready" {
			reply(w, http.StatusServiceUnavailable, map[string]any{"ready": false, "reason": state})
		} else {
			reply(w, http.StatusOK, map[string]any{"ready": true})
		}
	})
	s.HandleFunc("GET /status", func(w http.ResponseWriter, _ *http.Request) {
		state, running := s.state()
		reply(w, http.StatusOK, map[string]any{"state": state, "max_jobs": maxJobs, "running": running, "build": build.Version()})
	})
	return s
}

func reply(w http.ResponseWriter, status int, value any) {
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // the client may have gone
}

func (s *Status) state() (string, []*Running) {
	s.mu.Lock()
	defer s.mu.Unlock()
	state := "ready"
	if !s.taking {
		state = "draining"
	} else if len(s.running) >= s.maxJobs {
		state = "full"
	}
	return state, append([]*Running{}, s.running...)
}

func (s *Status) setTaking(taking bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.taking = taking
}

func (s *Status) begin(r Running) (end func(error)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running = append(s.running, &r)
	return func(err error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.running = slices.DeleteFunc(s.running, func(other *Running) bool { return other == &r }); err != nil {
			s.failures.Inc()
		}
	}
}
