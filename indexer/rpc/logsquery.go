package rpc

import (
	"fmt"

	"github.com/mynah-indexer/mynah/indexer/env"
	"github.com/mynah-indexer/mynah/indexer/evm"
)

// logsQuery gets the logs of one filter, over as many tries as that takes.
type logsQuery struct {
	client  *Client
	attempt *attempt
	filter  Filter

	// emptyFrom is the endpoint whose empty answer awaits a second one.
	emptyFrom *endpoint
	// doubted says that an earlier answer did not pass its checks, so the next is checked in full.
	doubted bool
	// contradicted says that the last answer lacked a log, so a cache must not give it again.
	contradicted bool
	// wholeAtCap says that receipts have shown the block to have no more logs than the endpoint's cap.
	wholeAtCap bool
}

func (c *Client) newLogsQuery(f Filter) *logsQuery {
	q := &logsQuery{client: c, attempt: c.newAttempt("eth_getLogs", f.String()), filter: f}
	q.attempt.prefer = q.suits
	return q
}

// suits reports whether an endpoint is a good one to ask next.
func (q *logsQuery) suits(ep *endpoint) bool {
	head := &q.client.head
	switch {
	case ep.span.blocks < q.filter.width():
		return false
	case q.emptyFrom != nil:
		return ep != q.emptyFrom
	case head.unfinal:
		return ep == head.leader
	default:
		return !ep.trust.losesAnswers
	}
}

func (q *logsQuery) fetch() (Logs, error) {
	c, f := q.client, &q.filter
	if f.Fallback != nil && *q.refused() {
		return c.Logs(f.Fallback())
	}

	for {
		if err := q.acquire(); err != nil {
			return Logs{}, err
		}

		ep := q.attempt.endpoint
		if limit := ep.span.blocks; limit < f.width() {
			q.attempt.release()
			return Logs{}, &NarrowError{To: f.From + limit - 1}
		}
		if len(f.Addresses) > ep.addresses {
			q.attempt.release()
			return c.Logs(f.byAddresses(ep.addresses))
		}

		answer, failure := q.askAndCheck()
		if failure == nil {
			q.attempt.succeeded()
			if answer.took < c.options.Timeout/4 {
				ep.span.serve(f.width())
			}
			return answer.believed(), nil
		}

		logs, done, err := q.recover(answer, failure)
		if done || err != nil {
			return logs, err
		}
	}
}

// acquire holds an endpoint, other than one that is known to lack the filter's history.
func (q *logsQuery) acquire() error {
	for _, ep := range q.client.endpoints {
		if pruned := ep.trust.pruned; pruned != nil && q.filter.From <= pruned.through {
			q.attempt.giveUp(ep, pruned.failure)
		}
	}
	return q.attempt.acquire()
}

// refused is where the client remembers that filters of this kind must fall back.
func (q *logsQuery) refused() *bool {
	if len(q.filter.Addresses) == 0 {
		return &q.client.noOpenFilters
	}
	return &q.client.noJoinedFilters
}

// shouldFallBack reports whether a failure may be due to what the filter's fallback does without.
func (q *logsQuery) shouldFallBack(failure *Failure) bool {
	if q.filter.Fallback == nil {
		return false
	}
	if len(q.filter.Addresses) == 0 {
		return failure.needsAddress
	}
	return failure.Class == Unknown || failure.Class == InvalidRequest || failure.Class == BehindHead && !q.client.head.unfinal
}

// recover decides what follows a failure. Unless it is done, the filter is asked for again.
func (q *logsQuery) recover(answer *logsAnswer, failure *Failure) (logs Logs, done bool, err error) {
	c, a, f := q.client, q.attempt, &q.filter
	ep := a.endpoint
	tooMuch := failure.Class == RangeTooLarge || failure.Class == Oversized || failure.Class == Truncated
	keepsLeavingOut := failure == leftOut && ep.health(a.method).strikes >= maxStrikes/2

	switch {
	case failure.Class == Unconfirmed:
		q.emptyFrom = ep
		return Logs{}, false, nil

	case q.shouldFallBack(failure):
		*q.refused() = true
		logs, err = c.Logs(f.Fallback())
		return logs, true, err

	case f.Fallback != nil && env.IsMiss(failure.permanent):
		logs, err = c.Logs(f.Fallback())
		if env.IsMiss(err) {
			err = failure.permanent
		}
		return logs, true, err

	case answer.batched && (failure.Class == BatchTooLarge || keepsLeavingOut):
		ep.stopBatching()
		return Logs{}, false, nil

	case tooMuch && f.width() > 1:
		return Logs{}, true, q.narrow(failure, answer.suggestedWidth(failure))

	case failure.Class == Oversized && !a.large:
		a.large = true
		return Logs{}, false, nil

	case (tooMuch || failure.Class == TooManyAddresses) && f.halves() != nil:
		if failure.Class == TooManyAddresses && len(f.Addresses) > 1 {
			ep.addresses = min(ep.addresses, (len(f.Addresses)+1)/2)
		}
		logs, err = c.Logs(f.halves())
		return logs, true, err

	case tooMuch && !q.wholeAtCap:
		logs, done = q.takeFromReceipts(answer.logs)
		if done || q.wholeAtCap {
			return logs, done, nil
		}
	}

	if err := a.failed(failure); err != nil {
		return Logs{}, true, err
	}
	if a.shouldAskForLess(failure) && f.width() > 1 {
		return Logs{}, true, q.narrow(failure, max(1, f.width()/8))
	}
	return Logs{}, false, nil
}

func (q *logsQuery) narrow(failure *Failure, suggested uint64) error {
	width := q.attempt.endpoint.span.refuse(q.filter.width(), failure.MaxBlocks, suggested)
	return &NarrowError{To: q.filter.From + width - 1}
}

// takeFromReceipts is the last resort for a block whose logs no filter can get whole.
// listed is the logs that the endpoint did list, if any.
//
// Some chains have system logs that no receipt holds. So the receipts are used only if
// they have all that was listed. If they have nothing more, the list was whole after all.
func (q *logsQuery) takeFromReceipts(listed []evm.Log) (Logs, bool) {
	c, f := q.client, &q.filter
	a := c.newAttempt("eth_getBlockReceipts", fmt.Sprintf("eth_getBlockReceipts for block %d", f.From))
	a.large = true

	for a.acquire() == nil {
		var logs []evm.Log
		listedIsWhole := false

		x := exchange[blockLogs]{calls: []call{c.receiptsCall(f.From)}, parse: (*scanner).receiptLogs}
		x.judge = func(replies []reply[blockLogs]) *Failure {
			if replies[0].failure != nil {
				return nil
			}

			logs = evm.SortLogs(evm.KeepLogs(replies[0].value.logs, f.matches))
			if len(logs) == 0 || len(evm.LogsBetween(logs, f.From, f.To)) < len(logs) {
				return failuref(Malformed, "the receipts lack the logs of block %d", f.From)
			}
			if firstLacking(logs, listed) != nil {
				listedIsWhole = firstLacking(listed, logs) == nil
				return failuref(UnsupportedMethod, "the receipts of block %d lack its system logs", f.From)
			}
			return nil
		}
		x.send(a)

		failure := x.firstFailure()
		if failure == nil {
			a.succeeded()
			return Logs{Logs: logs, Bytes: x.size, Origins: []Origin{x.origin}}, true
		}
		if listedIsWhole {
			q.wholeAtCap = true
			break
		}
		if failure.Class == UnsupportedMethod || a.failed(failure) != nil {
			a.giveUp(a.endpoint, failure)
		}
	}
	return Logs{}, false
}

func (c *Client) receiptsCall(block uint64) call {
	return call{method: "eth_getBlockReceipts", params: fmt.Appendf(nil, `["%s"]`, c.blockName(block))}
}
