package rpc

import "time"

const (
	// MaxBatch is the most calls in one request.
	MaxBatch = 100
	// maxAddresses is the most addresses in one filter. go-ethereum and Erigon allow 1000.
	maxAddresses = 500
)

// endpoint is one provider, with what has been learnt about it.
type endpoint struct {
	url, name string

	// admitting says that its chain id has been asked for, and admitted that it was right.
	admitting, admitted bool
	// dropped says why the endpoint is no longer used.
	dropped *Failure
	methods map[string]*failures

	inFlight int
	// slots is how many requests it may have at once. A throttle halves it.
	slots float64
	// throttledUntil is the time before which it is sent no request.
	throttledUntil time.Duration
	pace           pace

	// batch is how many calls it is sent at once. It regrows after a failure, up to batchLimit.
	batch, batchLimit int
	addresses         int
	span              spanLimit

	// head is the highest block that it has reported. lagged says that it has once been behind a request.
	head   uint64
	lagged bool

	// noReceipts is its refusal to serve receipts by block, if it has given one to a check.
	noReceipts *Failure
	salt       saltUse
	gas        gasLimit
	trust      trust
	// traces is the dialect in which it last served traces.
	traces traceDialect
}

func newEndpoint(url, name string, concurrency int) *endpoint {
	return &endpoint{
		url:        url,
		name:       name,
		methods:    map[string]*failures{},
		slots:      float64(concurrency),
		batch:      MaxBatch,
		batchLimit: MaxBatch,
		addresses:  maxAddresses,
		span:       newSpanLimit(),
		trust:      trust{history: historyProbes{owed: map[uint64]int{}}},
	}
}

// health returns the endpoint's failures at one method, since providers limit or switch off single methods.
func (e *endpoint) health(method string) *failures {
	if e.methods[method] == nil {
		e.methods[method] = &failures{}
	}
	return e.methods[method]
}

// batchSize is the most calls to send in the next request.
func (e *endpoint) batchSize() int {
	return min(e.batch, e.pace.burst())
}

// shrinkBatch follows a batch of size calls that was refused or came back short.
func (e *endpoint) shrinkBatch(size int, f *Failure) {
	limit := max(1, size/2)
	if f.MaxBatch > 0 && f.MaxBatch < uint64(size) {
		limit = int(f.MaxBatch)
	}

	e.batch = min(e.batch, limit)
	if f.Class == BatchTooLarge {
		e.batchLimit = e.batch
	}
}

func (e *endpoint) stopBatching() {
	e.batch = 1
	e.batchLimit = 1
}
