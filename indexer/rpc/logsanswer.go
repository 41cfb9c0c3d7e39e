package rpc

import (
	"cmp"
	"time"

	"github.com/mynah-indexer/mynah/indexer/evm"
)

// lagMargin is how far below an endpoint's head a range must end before no node behind
// that endpoint is expected to lack it. It is hours of blocks on the fastest chains.
const lagMargin = 1 << 16

// outline is what is remembered of an answer of logs after the logs have been used.
type outline struct {
	origin Origin
	filter Filter
	// count is the length of the list before copies and strays were dropped.
	count int
	// blocks lists the blocks that have logs in it, in order.
	blocks []uint64
}

// logsAnswer is what one request for logs brought, whether or not it is believed.
type logsAnswer struct {
	*outline
	logs       []evm.Log
	duplicates int
	bytes      int
	took       time.Duration
	// batched says that the head was asked for in the same request.
	batched bool
	// reached is the block that the list had got to when it became too long.
	reached uint64
}

func (a *logsAnswer) believed() Logs {
	return Logs{Logs: a.logs, Duplicates: a.duplicates, Bytes: a.bytes, Origins: []Origin{a.origin}, outlines: []*outline{a.outline}}
}

// suggestedWidth is how many blocks a failed answer shows can be served, or zero.
func (a *logsAnswer) suggestedWidth(failure *Failure) uint64 {
	f := &a.filter
	if hint := failure.Suggested; hint != nil && hint[0] <= f.From && f.From <= hint[1] {
		return hint[1] - f.From + 1
	}
	if failure.Class == RangeTooLarge || a.reached < f.From || a.reached > f.To {
		return 0
	}

	// A list that lost its beginning reaches the end of any range. Ending the next range at its last log
	// would take off only a few blocks a try, so nothing is suggested, and the range is halved.
	if f.To-a.reached < f.width()/8 {
		return 0
	}
	return max(1, a.reached-f.From)
}

// take checks the form of a list of logs, and keeps those that the filter selects. It may run off the loop.
func (a *logsAnswer) take(result headOrLogs) *Failure {
	f := &a.filter
	if result.isHead {
		return failuref(Malformed, "the result is not a list of logs")
	}

	matching := evm.KeepLogs(result.logs, f.matches)
	a.logs = evm.SortLogs(matching)
	a.duplicates = len(matching) - len(a.logs)
	a.count = result.count
	if len(a.logs) == 0 {
		return nil
	}

	first, last := &a.logs[0], &a.logs[len(a.logs)-1]
	if first.Block < f.From || last.Block > f.To || f.hash != nil && first.BlockHash != *f.hash {
		return failuref(Malformed, "the answer has logs outside the blocks asked for")
	}
	if err := evm.CheckOneFork(a.logs); err != nil {
		return failuref(Malformed, "%v", err)
	}
	a.reached = last.Block
	return nil
}

func (a *logsAnswer) listBlocks() {
	for logs := range evm.ByBlock(a.logs) {
		a.blocks = append(a.blocks, logs[0].Block)
	}
}

// headOrLogs is a result in a batch that pairs eth_blockNumber with eth_getLogs.
// The zero value is an empty list.
type headOrLogs struct {
	isHead bool
	head   uint64
	logs   []evm.Log
	count  int
}

func (s *scanner) headOrLogs() headOrLogs {
	if s.peek() != '[' {
		return headOrLogs{isHead: true, head: s.quantity()}
	}

	s.removed = 0
	logs := s.logs(nil)
	return headOrLogs{logs: logs, count: len(logs) + s.removed}
}

var headCall = call{method: "eth_blockNumber", params: noParams}

// mayLack reports whether a node behind an endpoint may not have the filter's blocks yet.
// Such a node answers with no logs and no error, so its head must be asked for too.
func (e *endpoint) mayLack(f *Filter) bool {
	return f.hash == nil && (e.lagged || f.To+lagMargin > e.head)
}

func checkHead(head reply[headOrLogs], needed uint64) *Failure {
	if head.failure == nil && head.value.head < needed {
		return failuref(BehindHead, "the node is at block %d, behind block %d", head.value.head, needed)
	}
	return head.failure
}

// noteHead remembers what an endpoint said of its head when a block was needed.
func (c *Client) noteHead(ep *endpoint, head reply[headOrLogs], needed uint64) {
	if head.failure != nil {
		return
	}

	ep.head = max(ep.head, head.value.head)
	if head.value.head < needed && !c.head.unfinal {
		ep.lagged = true
	}
}

// ask makes one try on the endpoint that is held. Where the head is asked for too, it goes in
// the same batch if it can, since only that is sure to reach the same node behind a balancer.
func (q *logsQuery) ask() (*logsAnswer, *Failure) {
	c, a, f := q.client, q.attempt, &q.filter
	ep := a.endpoint
	answer := &logsAnswer{outline: &outline{filter: *f}}

	x := exchange[headOrLogs]{parse: (*scanner).headOrLogs, streamed: true}
	switch {
	case !ep.mayLack(f):
	case ep.batchLimit > 1:
		answer.batched = true
		x.calls = []call{headCall}
	default:
		if failure := q.askHeadAlone(); failure != nil {
			return answer, failure
		}
	}
	params := f.Params()
	if q.contradicted && !c.head.unfinal && ep.salt == saltTaken {
		params = c.saltedParams(*f)
	}
	q.contradicted = false
	x.calls = append(x.calls, call{method: "eth_getLogs", params: params})

	// The judge runs off the loop, so it gets its own copy of what other tasks may change.
	knownCap := ep.trust.cap
	pinned := c.head.pinned[f.From]
	x.judge = func(replies []reply[headOrLogs]) *Failure {
		last := &replies[len(replies)-1]
		if last.failure == nullResult {
			last.failure = nil // Some nodes answer null for no logs.
		}
		if last.failure != nil {
			return nil
		}

		if answer.batched {
			if failure := checkHead(replies[0], f.To); failure != nil {
				return failure
			}
		}
		if failure := answer.take(last.value); failure != nil {
			return failure
		}
		if c.checksLogs() {
			answer.listBlocks()
		}
		return q.doubtAtOnce(answer, knownCap, pinned)
	}
	x.send(a)

	answer.origin = x.origin
	answer.bytes = x.size
	answer.took = c.loop.Now() - a.started
	if answer.batched && len(x.replies) > 0 {
		c.noteHead(ep, x.replies[0], f.To)
	}

	if x.failure != nil {
		if x.failure.Class == Oversized {
			answer.reached = x.reached
		}
		return answer, x.failure
	}
	failure := x.replies[len(x.replies)-1].failure
	if failure == leftOut {
		failure = cmp.Or(x.replies[0].failure, leftOut)
	}
	return answer, failure
}

// askHeadAlone checks the head of an endpoint that takes no batches, and holds the endpoint again if it passes.
func (q *logsQuery) askHeadAlone() *Failure {
	ep := q.attempt.endpoint
	x := exchange[headOrLogs]{calls: []call{headCall}, parse: (*scanner).headOrLogs}
	x.send(q.attempt)
	if x.failure != nil {
		return x.failure
	}

	q.client.noteHead(ep, x.replies[0], q.filter.To)
	if failure := checkHead(x.replies[0], q.filter.To); failure != nil {
		return failure
	}
	q.attempt.hold(ep)
	return nil
}

// doubtAtOnce finds the faults that take no further call to see. header is the filter's block, if that is pinned.
func (q *logsQuery) doubtAtOnce(a *logsAnswer, knownCap int, header *evm.Block) *Failure {
	if knownCap > 0 && a.count == knownCap && !q.wholeAtCap {
		return failuref(Truncated, "exactly %d logs, where it cuts its lists short", a.count)
	}

	if len(a.logs) > 0 || header == nil || q.emptyFrom != nil {
		return nil
	}
	mayHaveLogs := header.TransactionCount > 0
	if header.Bloom.ShowsLogs() {
		mayHaveLogs = q.filter.bloomTest()(header.Bloom)
	}
	if mayHaveLogs {
		return failuref(Unconfirmed, "no logs, which a second answer has yet to confirm")
	}
	return nil
}
