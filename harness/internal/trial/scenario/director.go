package scenario

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/mynah-indexer/mynah/harness/internal/trial/stage"
	"github.com/mynah-indexer/mynah/harness/sim/faulty"
	"github.com/mynah-indexer/mynah/tapes"
)

// Program is the program under trial, as the director needs it.
type Program interface {
	// Signal stops the program, which is then to be started again. It does not wait.
	Signal(syscall.Signal)
	// Clock is the time that the program has had, leaving out the time in which it was held up.
	Clock() time.Duration
}

// Event is a fault that fired.
type Event struct {
	// Request counts the program's requests from 1.
	Request int    `json:"request"`
	Call    string `json:"call"`
	Fault   string `json:"fault"`
}

// Record is what has happened so far.
type Record struct {
	Requests int
	// Calls counts by method. It leaves out repeated looks for new blocks, whose number depends on
	// how long the program is left waiting.
	Calls  map[string]int
	Events []Event
	// Unfired lists the planned faults that have not fired.
	Unfired []string
	// Sidestepped says that there were reorgs, but of blocks whose logs the program had not read.
	Sidestepped bool
	// Head is the chain's, and LastCall is what the program asked for last.
	Head     uint64
	LastCall string
}

// Director is the program's provider for one scenario. It is safe for concurrent use.
type Director struct {
	// BeforeLastBlock, if set, is called just before the last block with logs appears.
	BeforeLastBlock func()

	plan    Plan
	program Program
	// quiet is how long a program must ask for nothing new to count as idle, where its requests do not show that.
	quiet time.Duration
	node  *liveNode
	// provider is the node with the plan's limits.
	provider *faulty.Provider

	// answering counts the requests under way.
	answering atomic.Int64

	mu     sync.Mutex
	record Record
	// moves and strikes are those still to come.
	moves   []move
	strikes []strike
	outage  *ongoingOutage
	// insisted counts the requests for the block that lifts the plan's limits.
	insisted int
	pace     pace
	// stopping is the signal that the program has been sent since its start, if any.
	stopping syscall.Signal
	// readOrphans says that the program has read logs that a reorg then took back.
	reorged, readOrphans bool
}

// NewDirector returns a director at the start of a plan.
func NewDirector(plan Plan, program Program, quiet time.Duration) *Director {
	d := &Director{
		plan:    plan,
		program: program,
		quiet:   quiet,
		node:    newLiveNode(plan.start),
		record:  Record{Calls: map[string]int{}},
		moves:   plan.moves,
		strikes: slices.Clone(plan.strikes),
		pace:    pace{asked: map[string]bool{}},
	}
	d.pace.begin(d.now())
	d.provider = &faulty.Provider{Next: d.node, Limits: plan.limits, Seed: plan.seed}
	return d
}

// Handler serves the program over HTTP and WebSocket.
func (d *Director) Handler() http.Handler {
	handler := d.node.front.Handler(d)
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.Header.Get("Upgrade") != "" {
			d.mu.Lock()
			d.pace.listens = true
			d.pace.askedSinceStart = true
			d.mu.Unlock()
		}
		handler.ServeHTTP(w, request)
	})
}

// request is one request of the program.
type request struct {
	http    *http.Request
	body    []byte
	calls   []tapes.Call
	reading stage.Reading
	// number and call name it in a report.
	number int
	call   string
}

// fresh returns the HTTP request with its body unread.
func (r *request) fresh() *http.Request {
	clone := r.http.Clone(r.http.Context())
	clone.Body = io.NopCloser(bytes.NewReader(r.body))
	return clone
}

var errKilled = errors.New("the program has been killed")

// RoundTrip answers one request of the program, and then moves the chain if its time has come.
func (d *Director) RoundTrip(incoming *http.Request) (*http.Response, error) {
	d.answering.Add(1)
	defer d.answering.Add(-1)

	if incoming.Method != http.MethodPost || incoming.Body == nil {
		return d.node.RoundTrip(incoming)
	}
	body, err := io.ReadAll(io.LimitReader(incoming.Body, stage.MaxRequest))
	if err != nil {
		return nil, err
	}

	r := &request{http: incoming, body: body}
	r.calls, _, err = tapes.ParseCalls(body)
	if err != nil || len(r.calls) == 0 {
		return d.node.RoundTrip(r.fresh())
	}
	r.reading = d.node.current().Read(r.calls)

	answer := d.admit(r)
	response, err := answer()
	d.answered(r)
	return response, err
}

// Answering reports whether the program is waiting for an answer. It takes no lock.
func (d *Director) Answering() bool { return d.answering.Load() > 0 }

// reply makes the answer to a request. It runs without the director's lock.
type reply func() (*http.Response, error)

// admit counts a request, and decides how it is to be answered.
func (d *Director) admit(r *request) reply {
	d.mu.Lock()
	defer d.mu.Unlock()

	// A request that was sent just before a kill may arrive after it, and must use up no strike.
	if d.stopping == syscall.SIGKILL || r.http.Context().Err() != nil {
		return func() (*http.Response, error) { return nil, errKilled }
	}

	d.record.Requests++
	r.number = d.record.Requests
	r.call = describe(r.calls)
	d.record.LastCall = r.call
	if repeatedPoll := d.pace.note(r, d.now()); !repeatedPoll {
		for _, call := range r.calls {
			d.record.Calls[call.Method]++
		}
	}

	if spoiled := d.spoil(r); spoiled != nil {
		return spoiled
	}
	provider := d.providerFor(r)
	return func() (*http.Response, error) { return provider.RoundTrip(r.fresh()) }
}

func (d *Director) answered(r *request) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if r.number == 0 {
		return
	}

	// A limit may refuse hundreds of requests. The first stands for them all.
	if d.plan.limit != "" && len(d.record.Events) == 0 && len(d.provider.Fired()) > 0 {
		d.fire(r.number, r.call, d.plan.limit)
	}

	if len(d.moves) == 0 || d.stopping != 0 {
		return
	}
	if d.moves[0].hurried && d.caughtUp() || r.polls() && d.idle() {
		d.move()
	}
}

func (d *Director) fire(request int, call, fault string) {
	d.record.Events = append(d.record.Events, Event{Request: request, Call: call, Fault: fault})
	d.pace.progressed = d.now()
}

func (d *Director) signal(signal syscall.Signal) {
	d.stopping = signal
	d.program.Signal(signal)
}

// move makes the next move.
func (d *Director) move() {
	next := d.moves[0]
	d.moves = d.moves[1:]

	if next.signal != 0 {
		d.signal(next.signal)
	}
	if next.releasesLast && d.BeforeLastBlock != nil {
		d.BeforeLastBlock()
	}

	old := d.node.current()
	if shared := old.Shared(next.to); shared < old.Head {
		d.reorged = true
		d.readOrphans = d.readOrphans || d.node.served() > shared
	}
	d.node.moveTo(next.to)
	d.pace.begin(d.now())
	d.pace.movedSinceStart = true

	if next.fault != "" {
		d.fire(d.record.Requests, d.record.LastCall, next.fault)
	}
}

// Record returns what has happened so far.
func (d *Director) Record() Record {
	d.mu.Lock()
	defer d.mu.Unlock()

	record := d.record
	record.Calls = maps.Clone(record.Calls)
	record.Events = slices.Clone(record.Events)
	record.Sidestepped = d.reorged && !d.readOrphans
	record.Head = d.node.current().Head

	for _, s := range d.strikes {
		record.Unfired = append(record.Unfired, s.what)
	}
	for _, m := range d.moves {
		if m.fault != "" {
			record.Unfired = append(record.Unfired, m.fault)
		}
	}
	if d.plan.limit != "" && len(record.Events) == 0 {
		record.Unfired = append(record.Unfired, d.plan.limit)
	}
	return record
}

// describe names a request in a few words. Of a batch it names the last call, since a call for the
// head often goes first.
func describe(calls []tapes.Call) string {
	last := calls[len(calls)-1].String()
	if len(calls) > 1 {
		return "a batch with " + last
	}
	return last
}
