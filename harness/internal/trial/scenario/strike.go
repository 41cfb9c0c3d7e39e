package scenario

import (
	"fmt"
	"net/http"
	"slices"
	"syscall"
	"time"

	"github.com/mynah-indexer/mynah/harness/internal/trial/stage"
	"github.com/mynah-indexer/mynah/harness/sim/faulty"
)

// spoil returns the answer to a request that a strike or an outage hits, or else nil.
func (d *Director) spoil(r *request) reply {
	if d.outage != nil {
		return d.refuse(r)
	}
	if d.stopping != 0 {
		return nil
	}

	// A plan's strikes differ only in their blocks. If one request is for several of those, one strike serves for all.
	var hit, missed []strike
	for i := range d.strikes {
		if d.hits(&d.strikes[i], r) {
			hit = append(hit, d.strikes[i])
		} else {
			missed = append(missed, d.strikes[i])
		}
	}
	if len(hit) == 0 {
		return nil
	}

	answer, fired := d.carryOut(hit[0], r)
	if fired {
		d.strikes = missed
		d.fire(r.number, r.call, hit[0].what)
	}
	return answer
}

// hits reports whether a request is the one that a strike waits for.
func (d *Director) hits(s *strike, r *request) bool {
	switch {
	case s.aim == atBlock:
		return r.reading.Blocks
	case s.aim == atBatch:
		return len(r.calls) > 1
	case s.aim == atUnfinalLogs && s.block <= d.node.current().Final:
		return false
	}

	// To lose an empty answer costs nothing. If the program's filter matches no log around the
	// block, the strike moves on to the next answer that has some.
	for _, logs := range r.reading.Logs {
		covers := logs.From <= s.block && s.block <= logs.To
		if logs.Count > 0 && (covers || s.passed && logs.From > s.block) {
			return true
		}
		s.passed = s.passed || covers
	}
	return false
}

// carryOut returns the spoiled answer, and whether the strike found something to spoil.
func (d *Director) carryOut(s strike, r *request) (answer reply, fired bool) {
	switch {
	case s.outage:
		d.outage = &ongoingOutage{refusals: map[string]int{}}
		return d.refuse(r), true

	case s.replica != nil:
		return func() (*http.Response, error) { return s.replica.RoundTrip(r.fresh()) }, true

	case s.signal == syscall.SIGKILL:
		d.signal(s.signal)
		return func() (*http.Response, error) { return nil, errKilled }, true

	case s.signal != 0:
		d.signal(s.signal)
		return func() (*http.Response, error) { return d.answerLate(r) }, true
	}

	provider := &faulty.Provider{Next: d.node, Seed: d.plan.seed + uint64(len(d.strikes))}
	response, err := provider.Strike(r.fresh(), s.fault)
	return func() (*http.Response, error) { return response, err }, provider.Fired()[s.fault] > 0
}

// answerLate lets SIGTERM reach the program before the answer does. The answer must still come,
// because a program may finish the request before it stops.
func (d *Director) answerLate(r *request) (*http.Response, error) {
	select {
	case <-r.http.Context().Done():
		return nil, errKilled
	case <-time.After(d.quiet):
		return d.node.RoundTrip(r.fresh())
	}
}

// An outage is measured in refusals, not in seconds. It ends when one request has been tried more
// often than the usual three times, or when a program that never repeats itself has made many.
const (
	outageTries    = 5
	outageRequests = 40
)

type ongoingOutage struct {
	refusals map[string]int
	total    int
}

// providerFor returns the node with the plan's limits, unless the program has outlasted those as it would an outage.
func (d *Director) providerFor(r *request) http.RoundTripper {
	if d.plan.liftedBy == nil {
		return d.provider
	}
	if d.insisted >= outageTries {
		return d.node
	}

	block := *d.plan.liftedBy
	if slices.ContainsFunc(r.reading.Logs, func(logs stage.LogRange) bool { return logs.From <= block && block <= logs.To }) {
		d.insisted++
		d.pace.progressed = d.now()
	}
	return d.provider
}

// refuse answers a request during an outage.
func (d *Director) refuse(r *request) reply {
	d.pace.progressed = d.now()
	d.outage.total++
	d.outage.refusals[r.call]++
	if d.outage.refusals[r.call] == outageTries || d.outage.total == outageRequests {
		d.fire(r.number, r.call, fmt.Sprintf("the last of the outage's %d answers of HTTP 502", d.outage.total))
		d.outage = nil
	}

	provider := &faulty.Provider{Next: d.node}
	return func() (*http.Response, error) { return provider.Strike(r.fresh(), "unavailable") }
}
