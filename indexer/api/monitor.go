package api

import (
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
)

// maxLag is how many blocks behind the head a follower stops being ready.
const maxLag = 100

// Monitor knows how a follower is doing. It is safe for concurrent use.
type Monitor struct {
	// A Monitor is the Traffic of its process, with more metrics.
	*Traffic
	// StallAfter is how long a follower may store no new block. It is zero if there is no follower.
	StallAfter time.Duration
	// Halts, if set, tells the failures that stop indexing until an operator mends them.
	Halts func(error) bool
	// Mask, if set, hides keys in the text of failures.
	Mask func([]byte) []byte

	rows, reorgs, reorged prometheus.Counter

	mu    sync.Mutex
	state followerState
}

// followerState is what a follower has told so far.
type followerState struct {
	head, next uint64
	// advanced is when it last stored a new block.
	advanced time.Time
	// err is its latest failure, until it succeeds again.
	err error
}

// NewMonitor returns a monitor with a registry of its own.
func NewMonitor() *Monitor {
	m := &Monitor{Traffic: NewTraffic(), state: followerState{advanced: time.Now()}}
	m.rows = m.Counter("rows", "Rows fetched and stored.").WithLabelValues()
	m.reorgs = m.Counter("reorgs", "Times that stored blocks were taken back.").WithLabelValues()
	m.reorged = m.Counter("reorged_blocks", "Blocks taken back.").WithLabelValues()
	return m
}

// WatchDisk adds a metric of the free space where a folder is.
func (m *Monitor) WatchDisk(name, folder string) {
	m.Gauge("disk_free_bytes", "Free space for the dataset or the tapes.", map[string]string{"folder": name}, func() float64 {
		usage, _ := vfs.Default.GetDiskUsage(folder) // A folder that is gone has no room.
		return float64(usage.AvailBytes)
	})
}

// watch adds the metrics of a dataset.
func (m *Monitor) watch(source *snapshot.Source) error {
	m.WatchDisk("data", source.Dir())
	return m.registry.Register(datasetCollector{monitor: m, source: source})
}

// Status takes in what a follower tells.
func (m *Monitor) Status(status indexer.Status) {
	m.rows.Add(float64(status.Rows))
	if status.Reorged > 0 {
		m.reorgs.Inc()
		m.reorged.Add(float64(status.Reorged))
	}

	m.mu.Lock()
	defer m.mu.Unlock()

	m.state.err = status.Err
	if status.Head > 0 {
		m.state.head = status.Head
	}
	if status.Next > m.state.next || status.Reorged > 0 {
		m.state.next = status.Next
		m.state.advanced = time.Now()
	}
}

func (m *Monitor) current() followerState {
	m.mu.Lock()
	defer m.mu.Unlock()

	return m.state
}

// Halted reports whether indexing waits for something that only an operator can mend.
func (m *Monitor) Halted() bool { return m.halts(m.current().err) }

func (m *Monitor) halts(err error) bool { return err != nil && m.Halts != nil && m.Halts(err) }

// unready says why a dataset with the blocks below next should not be asked. It is empty if there is no reason.
func (m *Monitor) unready(next uint64) string {
	if m.StallAfter == 0 {
		return ""
	}

	state := m.current()
	idle := time.Since(state.advanced)
	var reason string
	switch {
	case m.halts(state.err):
		reason = "indexing waits"
	case state.head == 0:
		reason = "no endpoint has given the head yet"
	case state.head >= next+maxLag:
		reason = fmt.Sprintf("it is %d blocks behind the head", state.head+1-next)
	case idle > m.StallAfter:
		reason = fmt.Sprintf("it is stalled: no new block for %s, with the head at %d", idle.Round(time.Second), state.head)
	default:
		return ""
	}

	if state.err != nil {
		reason += ": " + state.err.Error()
	}
	if m.Mask != nil {
		reason = string(m.Mask([]byte(reason)))
	}
	return reason
}

func health(w http.ResponseWriter, _ *http.Request) error {
	return writeJSON(w, http.StatusOK, object{"alive": true})
}

func (s *Server) ready(w http.ResponseWriter, r *http.Request) error {
	reason := s.unready(r)
	if reason == "" {
		return writeJSON(w, http.StatusOK, object{"ready": true})
	}

	if !authorized(r, s.options.Token) {
		reason = "send the token to see why"
	}
	return writeJSON(w, http.StatusServiceUnavailable, object{"ready": false, "reason": reason})
}

func (s *Server) unready(r *http.Request) string {
	snap, err := s.source.Take(r.Context())
	if err == nil {
		snap.Release()
		return s.options.Monitor.unready(snap.Next)
	}

	reason := asFailure(err).Message
	if more := s.options.Monitor.unready(0); more != "" {
		reason += "; " + more
	}
	return reason
}
