package rpc

import (
	"math"
	"time"
)

const (
	maxBatch = 100
	// maxAddresses is the most addresses in one filter; go-ethereum and Erigon allow 1000.
	maxAddresses = 500
)

// endpoint is one provider, with what has been learnt about it.
type endpoint struct {
	url, name string

	verified, checking bool
	// dropped says why the endpoint is out for good.
	dropped *Failure
	methods map[string]*trouble

	inFlight int
	// slots is how many requests it may have at once; a throttle halves it.
	slots     float64
	throttled time.Duration // no request before this time

	batch, batchCap int
	addresses       int
	span            spanLimit
	logs            logCap
}

func newEndpoint(url, name string, concurrency int) *endpoint {
	return &endpoint{
		url: url, name: name, methods: map[string]*trouble{}, slots: float64(concurrency),
		batch: maxBatch, batchCap: maxBatch, addresses: maxAddresses,
		span: spanLimit{blocks: math.MaxUint32, hard: math.MaxUint32, patience: 1},
	}
}

// trouble is a run of failures with no success between them.
type trouble struct {
	strikes int
	since   time.Duration // when the run began
	until   time.Duration // no request before this time
	last    *Failure
}

// health is kept by method, since providers limit or switch off single methods.
func (e *endpoint) health(method string) *trouble {
	if e.methods[method] == nil {
		e.methods[method] = &trouble{}
	}
	return e.methods[method]
}

// shrinkBatch follows a batch of size calls that was refused or came back short.
func (e *endpoint) shrinkBatch(size int, f *Failure) {
	limit := max(1, size/2)
	if f.MaxBatch > 0 && f.MaxBatch < uint64(size) {
		limit = int(f.MaxBatch)
	}
	if e.batch = min(e.batch, limit); f.Class == BatchTooLarge {
		e.batchCap = e.batch
	}
}

// spanLimit is the widest range of logs to ask an endpoint for. A stated limit
// is kept. Any other may come from the density of logs, so it is probed again,
// the more patiently the more often probing has failed.
type spanLimit struct {
	blocks, hard uint64
	refused      uint64
	patience     uint64
}

// refuse notes that asked blocks were too many and returns how many to try.
// suggested is how many the evidence points to, or zero.
func (l *spanLimit) refuse(asked, stated, suggested uint64) uint64 {
	next, mostPatience := max(1, asked/2), uint64(64)
	switch {
	case stated > 0 && stated < asked:
		next, l.hard = stated, min(l.hard, stated)
	case stated == asked && stated > 1 && l.hard >= stated: // it counts both ends differently
		next, l.hard = stated-1, stated-1
	}
	floor := next
	if suggested > 0 && suggested < asked {
		next, floor, mostPatience = suggested, min(max(suggested, asked/2), l.hard), 4
	}
	if asked <= l.blocks { // else it was sent before the last refusal was known
		l.patience = min(2*l.patience, mostPatience)
		l.refused = asked
	}
	l.blocks = min(l.blocks, floor)
	return min(next, l.hard)
}

func (l *spanLimit) serve(asked uint64) {
	if asked >= l.refused {
		l.patience = max(1, l.patience/2)
	}
	l.blocks = min(max(l.blocks, asked+max(1, asked/l.patience)), l.hard)
}
