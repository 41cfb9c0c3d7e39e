package scenario

import (
	"slices"
	"time"

	"github.com/mynah-indexer/mynah/tapes"
)

// idlePolls is how often a program must look for new blocks, and ask for nothing else, to have no
// work left. Once is not enough, since a program may check the head again before it stores its rows.
const idlePolls = 2

// moment is a point in a scenario.
type moment struct {
	clock    time.Duration
	wall     time.Time
	requests int
}

func (d *Director) now() moment {
	return moment{clock: d.program.Clock(), wall: time.Now(), requests: d.record.Requests}
}

// manyRequests is enough to show that a program has had every chance to get on with its work.
const manyRequests = 100

// since returns the time that the program has had since a moment. That is the time on its own clock,
// which hardly moves for a program that does nothing but wait for answers. After many requests it
// is therefore the time on the wall.
func (d *Director) since(then moment) time.Duration {
	now := d.now()
	if now.requests-then.requests >= manyRequests {
		return now.wall.Sub(then.wall)
	}
	return now.clock - then.clock
}

// pace is what a program's requests show of how far it has got.
type pace struct {
	// asked holds the calls made since the chain last moved.
	asked map[string]bool
	// polls counts the looks for new blocks since the last call that was not in asked.
	polls int
	// lastNew is the time of that call, and progressed that of the last new call, move or fault.
	lastNew, progressed moment

	// listens says that the program has opened a WebSocket, and so may hear of blocks without asking.
	listens bool
	// These two are about the time since the program was last started.
	askedSinceStart, movedSinceStart bool
}

func (r *request) polls() bool {
	return r.reading.Polls || slices.ContainsFunc(r.calls, func(call tapes.Call) bool { return call.Method == "eth_getFilterChanges" })
}

// note takes in a request, and reports whether it only looks for new blocks once more.
func (p *pace) note(r *request, now moment) (repeatedPoll bool) {
	p.askedSinceStart = true
	if r.polls() {
		p.polls++
	}

	for _, call := range r.calls {
		if key := call.Method + string(call.Params); !p.asked[key] {
			p.asked[key] = true
			p.polls = 0
			p.lastNew = now
			p.progressed = now
		}
	}
	return r.polls() && p.polls > 0
}

// begin starts afresh, when the same calls may get new answers.
func (p *pace) begin(now moment) {
	clear(p.asked)
	p.polls = 0
	p.lastNew = now
	p.progressed = now
}

// caughtUp reports whether the program has been served the logs of the head.
func (d *Director) caughtUp() bool {
	return d.node.served() >= min(d.node.current().Head, lastWithLogs(d.plan.chain))
}

func (d *Director) servedLast() bool { return d.node.served() >= lastWithLogs(d.plan.chain) }

func (d *Director) hasBeenQuiet() bool {
	return d.pace.askedSinceStart && d.since(d.pace.lastNew) >= d.quiet
}

// idle reports whether the program has done all that it is going to do with the chain as it stands.
func (d *Director) idle() bool {
	polled := d.pace.polls >= idlePolls
	if polled && d.caughtUp() {
		return true
	}

	// It may be holding back from the head. But until it has read the final logs, it is only slow.
	withLogs := d.plan.chain.WithLogs
	unfinal, _ := slices.BinarySearch(withLogs, d.node.current().Final+1)
	hasReadFinal := unfinal == 0 || d.node.served() >= withLogs[unfinal-1]
	return hasReadFinal && d.hasBeenQuiet() && (polled || d.pace.listens || d.servedLast())
}

// Status is how far a scenario has got.
type Status struct {
	// Complete says that all logs are on the chain and no move is left that could spoil rows.
	Complete bool
	// Served says that the program has been served the last logs.
	Served bool
	// Resting says that the program seems to have no work left.
	Resting bool
	// Stalled is the time that it has had since it last made progress: by a new request, a fault or Improved.
	Stalled time.Duration
}

// Tick is to be called often. It moves the chain for a program that waits without asking.
func (d *Director) Tick() Status {
	d.mu.Lock()
	defer d.mu.Unlock()

	running := d.stopping == 0
	asksNoMore := d.pace.listens || d.servedLast()
	if running && len(d.moves) > 0 && asksNoMore && d.hasBeenQuiet() && d.idle() {
		d.move()
		running = d.stopping == 0
	}

	return Status{
		Complete: running && d.complete(),
		Served:   d.servedLast(),
		Resting:  running && (d.idle() || d.hasBeenQuiet()),
		Stalled:  d.since(d.pace.progressed),
	}
}

func (d *Director) complete() bool {
	return !slices.ContainsFunc(d.moves, func(m move) bool { return m.fault != "" || m.releasesLast })
}

// Improved is to be called when the program's rows have got better.
func (d *Director) Improved() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.pace.progressed = d.now()
}

// Starting is to be called before each start of the program.
func (d *Director) Starting() {
	d.mu.Lock()
	defer d.mu.Unlock()

	// To repeat work after a crash is no progress, or a program could crash for ever.
	if d.stopping != 0 {
		d.pace.begin(d.now())
	}
	d.stopping = 0
	d.pace.polls = 0
	d.pace.listens = false
	d.pace.askedSinceStart = false
	d.pace.movedSinceStart = false
}

// Exited is to be called when the program has exited of its own accord, with success. It reports
// whether to start it again, as a scheduler would a program that works up to the head and stops.
//
// A program that has read the last logs is done. A second run might mend what the first got wrong.
func (d *Director) Exited() (again bool) {
	d.mu.Lock()
	defer d.mu.Unlock()

	switch {
	case d.stopping != 0:
		return true
	case d.complete() && d.servedLast():
		return false
	case d.pace.movedSinceStart && !d.caughtUp():
		return true
	case len(d.moves) == 0 || !d.pace.askedSinceStart:
		return false
	}
	d.move()
	return true
}
