package api

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

const metricPrefix = "mynah_"

// Traffic is the metrics of any process that fetches. It is an env.Monitor, and safe for concurrent use.
type Traffic struct {
	registry            *prometheus.Registry
	requests, documents *prometheus.CounterVec
}

// NewTraffic returns metrics with a registry of their own.
func NewTraffic() *Traffic {
	t := &Traffic{registry: prometheus.NewRegistry()}
	t.registry.MustRegister(collectors.NewGoCollector())
	t.registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	t.requests = t.Counter("requests", "Requests to endpoints and gateways, by how they ended.", "endpoint", "method", "class")
	t.documents = t.Counter("documents", "Documents sought, by what came of it.", "status")

	// The series starts at zero, so that an alert sees the first unresolved document as an increase.
	t.documents.WithLabelValues("unresolved")
	return t
}

// Counter adds a metric that only grows.
func (t *Traffic) Counter(name, help string, labels ...string) *prometheus.CounterVec {
	counter := prometheus.NewCounterVec(prometheus.CounterOpts{Name: metricPrefix + name + "_total", Help: help}, labels)
	t.registry.MustRegister(counter)
	return counter
}

// Gauge adds a metric that is read when it is asked for.
func (t *Traffic) Gauge(name, help string, labels map[string]string, read func() float64) {
	options := prometheus.GaugeOpts{Name: metricPrefix + name, Help: help, ConstLabels: labels}
	t.registry.MustRegister(prometheus.NewGaugeFunc(options, read))
}

// Request counts a request to an endpoint or a gateway.
func (t *Traffic) Request(endpoint, method, outcome string) {
	t.requests.WithLabelValues(endpoint, method, outcome).Inc()
}

// Document counts a document that was sought.
func (t *Traffic) Document(status string) { t.documents.WithLabelValues(status).Inc() }

// Metrics serves all the metrics.
func (t *Traffic) Metrics() http.Handler {
	return promhttp.HandlerFor(t.registry, promhttp.HandlerOpts{MaxRequestsInFlight: Readers})
}
