package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/mynah-indexer/mynah/indexer/ingest"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
)

// maxLag is how many blocks behind the head a follower is still ready.
const maxLag = 100

// Monitor knows how a follower is doing. It is safe for concurrent use.
type Monitor struct {
	*Traffic
	// StallAfter is how long a follower may store no new block. It is zero if there is no follower.
	StallAfter time.Duration
	// Halts, if set, tells the failures that stop indexing at once. Mask, if set, hides keys in their words.
	Halts func(error) bool
	Mask  func([]byte) []byte

	rows, reorgs, reorged prometheus.Counter

	mu         sync.Mutex
	head, next uint64
	advanced   time.Time
	err        error
}

// NewMonitor returns a monitor with a registry of its own.
func NewMonitor() *Monitor {
	m := &Monitor{Traffic: NewTraffic(), advanced: time.Now()}
	m.rows = m.Counter("rows", "Rows fetched and stored.").WithLabelValues()
	m.reorgs = m.Counter("reorgs", "Times that stored blocks were taken back.").WithLabelValues()
	m.reorged = m.Counter("reorged_blocks", "Blocks taken back.").WithLabelValues()
	return m
}

// WatchDisk adds the free space where a folder is.
func (m *Monitor) WatchDisk(name, folder string) {
	m.Gauge("disk_free_bytes", "Free space for the dataset or the tapes.", map[string]string{"folder": name}, func() float64 {
		usage, _ := vfs.Default.GetDiskUsage(folder) // a folder that is gone has no room
		return float64(usage.AvailBytes)
	})
}

// Status takes in what a follower tells.
func (m *Monitor) Status(s ingest.Status) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.rows.Add(float64(s.Rows)); s.Reorged > 0 {
		m.reorgs.Inc()
		m.reorged.Add(float64(s.Reorged))
	}
	if m.err = s.Err; s.Head > 0 {
		m.head = s.Head
	}
	if s.Next > m.next || s.Reorged > 0 {
		m.next, m.advanced = s.Next, time.Now()
	}
}

// Halted reports whether indexing waits for something that only an operator can mend.
func (m *Monitor) Halted() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.err != nil && m.Halts != nil && m.Halts(m.err)
}

// unready says why a dataset with the blocks below next should not be asked, or nothing.
func (m *Monitor) unready(next uint64) string {
	halted := m.Halted()
	m.mu.Lock()
	defer m.mu.Unlock()
	reason := ""
	switch idle := time.Since(m.advanced); {
	case m.StallAfter == 0:
		return ""
	case halted:
		reason = "indexing waits"
	case m.head == 0:
		reason = "no endpoint has given the head yet"
	case m.head >= next+maxLag:
		reason = fmt.Sprintf("it is %d blocks behind the head", m.head+1-next)
	case idle > m.StallAfter:
		reason = fmt.Sprintf("it is stalled: no new block for %s, with the head at %d", idle.Round(time.Second), m.head)
	default:
		return ""
	}
	if m.err != nil {
		reason += ": " + m.err.Error()
	}
	if m.Mask != nil {
		return string(m.Mask([]byte(reason)))
	}
	return reason
}

func (*Server) health(w http.ResponseWriter, _ *http.Request) error {
	return writeJSON(w, map[string]any{"alive": true})
}

// ready takes no reader's slot, so that load does not pass for a stall.
func (s *Server) ready(w http.ResponseWriter, r *http.Request) error {
	var reason string
	if snap, err := s.source.Take(r.Context()); err != nil {
		reason = strings.TrimSuffix(asFailure(err).Message+"; "+s.Monitor.unready(0), "; ")
	} else {
		snap.Release()
		reason = s.Monitor.unready(snap.Next)
	}
	if reason == "" {
		return writeJSON(w, map[string]any{"ready": true})
	} else if !authorized(r, s.Token) {
		reason = "send the token to see why"
	}
	w.WriteHeader(http.StatusServiceUnavailable)
	return writeJSON(w, map[string]any{"ready": false, "reason": reason})
}

func (m *Monitor) handler(source *snapshot.Source) http.Handler {
	m.WatchDisk("data", source.Dir())
	m.registry.MustRegister(datasetCollector{m, source})
	return m.Metrics()
}

// datasetCollector reads its gauges from one snapshot.
type datasetCollector struct {
	*Monitor
	source *snapshot.Source
}

func (datasetCollector) Describe(chan<- *prometheus.Desc) {}

func (c datasetCollector) Collect(out chan<- prometheus.Metric) {
	gauge := func(name, help string, value float64, labels prometheus.Labels) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("mynah_"+name, help, nil, labels), prometheus.GaugeValue, value)
	}
	number := map[bool]float64{true: 1}
	snap, err := c.source.Take(context.Background())
	if gauge("ready", "Whether /ready says so.", number[err == nil && c.unready(snap.Next) == ""], nil); err != nil {
		return
	}
	defer snap.Release()
	p := snap.Provenance()
	gauge("indexed_block", "The last block that can be queried.", float64(p.AsOf), nil)
	gauge("final_block", "The last block that can no longer change.", float64(p.FinalThrough), nil)
	gauge("sealed_block", "The last block in Parquet.", float64(p.SealedThrough), nil)
	gauge("incomplete", "Whether sealed rows wait for documents.", number[p.Incomplete], nil)
	c.mu.Lock()
	head, advanced := c.head, c.advanced
	if c.mu.Unlock(); c.StallAfter > 0 {
		gauge("head_block", "The endpoints' latest block.", float64(head), nil)
		gauge("lag_blocks", "How far indexing is behind the head.", float64(head-min(head, p.AsOf)), nil)
		gauge("idle_seconds", "Time since a new block was stored.", time.Since(advanced).Seconds(), nil)
	}
	entities, _ := snap.Entities() // without them their gauges are absent
	for _, e := range entities {
		labels, progressed := prometheus.Labels{"entity": e.Name}, e.At
		if progressed.IsZero() {
			progressed = advanced
		}
		gauge("entity_current", "Whether it is as of the last block.", number[e.Err == nil && e.Next == snap.Next], labels)
		gauge("entity_applied_block", "The last block that it has had.", float64(max(e.Next, 1)-1), labels)
		gauge("entity_rows", "Its rows.", float64(e.Rows), labels)
		gauge("entity_faulted", "Whether it has stopped.", number[errors.Is(e.Err, snapshot.ErrFaulted)], labels)
		gauge("entity_unavailable", "Whether it has yet to be built.", number[errors.Is(e.Err, snapshot.ErrUnavailable)], labels)
		gauge("entity_idle_seconds", "Time since it last had a block.", time.Since(progressed).Seconds(), labels)
	}
}
