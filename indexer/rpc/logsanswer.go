package rpc

import (
	"cmp"
	"fmt"

	"github.com/mynah-indexer/mynah/indexer/evm"
)

// logsAnswer is what one request brought, kept even if it is not believed.
type logsAnswer struct {
	Logs
	count   int // before duplicates and strays were dropped
	reached uint64
	batched bool
}

// suggestion is how many blocks the evidence says can be served, or zero.
func (a logsAnswer) suggestion(f Filter, failure *Failure) uint64 {
	switch {
	case failure.Suggested != nil && failure.Suggested[0] <= f.From && failure.Suggested[1] >= f.From:
		return failure.Suggested[1] - f.From + 1
	case a.reached >= f.From && a.reached <= f.To && failure.Class != RangeTooLarge:
		return max(1, a.reached-f.From)
	}
	return 0
}

// headOrLogs is a result in the batch that pairs eth_blockNumber with eth_getLogs.
type headOrLogs struct {
	head  uint64
	logs  []evm.Log
	count int
	list  bool
}

func (s *scanner) headOrLogs() headOrLogs {
	if s.peek() != '[' {
		return headOrLogs{head: s.quantity()}
	}
	logs := s.logs(spareLogs.Get())
	s.readRest()
	return headOrLogs{logs: logs, count: len(logs) + s.removed, list: true}
}

// ask makes one try. A node that lags answers for blocks it lacks with no
// logs and no error, so its head is asked for too: in the same batch where it
// can be, since only that is sure to reach the same node behind a balancer.
func (q *logsQuery) ask() (answer logsAnswer, failure *Failure) {
	ep, f := q.endpoint, q.filter
	head := call{"eth_blockNumber", noParams}
	x := exchange[headOrLogs]{parse: (*scanner).headOrLogs, streamed: true}
	if answer.batched = ep.batchCap > 1 && f.hash == nil; answer.batched {
		x.calls = []call{head}
	} else if f.hash == nil {
		alone := exchange[headOrLogs]{calls: []call{head}, parse: x.parse}
		if alone.send(q.attempt); alone.failure != nil {
			return answer, alone.failure
		}
		if failure := lagging(alone.replies[0], f.To); failure != nil {
			return answer, failure
		}
		q.hold(ep)
	}
	x.calls = append(x.calls, call{"eth_getLogs", f.Params()})
	known := ep.logs
	x.judge = func(replies []reply[headOrLogs]) *Failure {
		last := replies[len(replies)-1]
		if last.failure != nil {
			return nil
		}
		if failure := lagging(replies[0], f.To); answer.batched && failure != nil {
			return failure
		}
		return q.examine(last.value, known, &answer)
	}
	x.send(q.attempt)
	answer.Bytes, answer.Sources = x.size, []Source{x.source}
	if x.failure != nil && x.failure.Class == Oversized {
		answer.reached = x.reached
	}
	if failure = x.failure; failure == nil {
		if failure = x.replies[len(x.replies)-1].failure; failure == missing {
			failure = cmp.Or(x.replies[0].failure, missing)
		}
	}
	if doubted := failure != nil && failure.Class == Truncated; (doubted || failure == nil) && ep.logs.observe(f, answer.Logs.Logs, answer.count, doubted) {
		q.client.world.Log.Warn("an endpoint cuts lists of logs short without saying so; asking in smaller parts", "endpoint", ep.name, "cap", ep.logs.proven)
	}
	return answer, failure
}

func lagging(head reply[headOrLogs], needed uint64) *Failure {
	if head.failure == nil && head.value.head < needed {
		return failuref(BehindHead, "the node is at block %d, behind block %d", head.value.head, needed)
	}
	return head.failure
}

// examine finds fault with a list of logs. It runs off the loop.
func (q *logsQuery) examine(result headOrLogs, known logCap, answer *logsAnswer) *Failure {
	f := &q.filter
	if !result.list {
		return failuref(Malformed, "the result is not a list of logs")
	}
	matching := evm.KeepLogs(result.logs, f.matches)
	logs := evm.SortLogs(matching)
	answer.Logs.Logs, answer.Duplicates, answer.count = logs, len(matching)-len(logs), result.count
	if len(logs) > 0 {
		if answer.reached = logs[len(logs)-1].Block; logs[0].Block < f.From || answer.reached > f.To || f.hash != nil && logs[0].BlockHash != *f.hash {
			return failuref(Malformed, "the answer has logs outside the blocks asked for")
		}
	}
	if err := OneFork(logs); err != nil {
		return failuref(Malformed, "%v", err)
	}
	switch {
	case known.suspicious(result.count) && result.count != q.acceptCount:
		return failuref(Truncated, "exactly %d logs, which may be a silent cap", result.count)
	case len(logs) == 0 && q.emptyFrom == nil:
		// Some backends answer [] for blocks whose logs they have lost.
		return failuref(Unconfirmed, "no logs, which a second answer has yet to confirm")
	}
	return nil
}

// OneFork checks that sorted logs give each block a single hash.
func OneFork(logs []evm.Log) error {
	for i := 1; i < len(logs); i++ {
		if a, b := &logs[i-1], &logs[i]; a.Block == b.Block && a.BlockHash != b.BlockHash {
			return fmt.Errorf("the logs of block %d come from two forks, %s and %s", a.Block, a.BlockHash, b.BlockHash)
		}
	}
	return nil
}
