package rpc

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/spare"
)

// Logs is the checked answer to a filter.
type Logs struct {
	// Logs is in chain order, with no removed logs and no exact copies.
	Logs       []evm.Log
	Duplicates int
	Bytes      int
	Sources    []Source
}

var spareLogs = make(spare.List[[]evm.Log], 16)

// Release gives up the logs' memory for reuse.
func (l Logs) Release() {
	const largest = 6 << 10
	if cap(l.Logs) > 0 && cap(l.Logs) <= largest {
		spareLogs.Put(l.Logs[:0])
	}
}

// merge joins answers whose filters may overlap.
func merge(parts []Logs) (all Logs) {
	if len(parts) == 1 {
		return parts[0]
	}
	lists, count := make([][]evm.Log, len(parts)), 0
	for i, p := range parts {
		defer p.Release()
		lists[i], count = p.Logs, count+len(p.Logs)
		all.Duplicates += p.Duplicates
		all.Bytes += p.Bytes
		all.Sources = append(all.Sources, p.Sources...)
	}
	all.Logs = evm.MergeLogs(slices.Grow(spareLogs.Get(), count), lists)
	return all
}

// Span is the widest range of logs that some working endpoint is thought to serve.
func (c *Client) Span() uint64 {
	var widest, widestHealthy uint64 = 1, 0
	for _, ep := range c.endpoints {
		if !ep.verified {
			continue
		}
		if widest = max(widest, ep.span.blocks); ep.health("eth_getLogs").strikes < 2 {
			widestHealthy = max(widestHealthy, ep.span.blocks)
		}
	}
	return cmp.Or(widestHealthy, widest)
}

// AllLogs fetches several filters at once and merges their logs.
func (c *Client) AllLogs(filters []Filter) (Logs, error) {
	if c.pinned != nil {
		filters = c.byHash(filters)
	}
	parts := make([]Logs, len(filters))
	err := c.loop.Each(len(filters), c.options.Concurrency, func(i int) (err error) {
		q := logsQuery{attempt: c.newAttempt("eth_getLogs", filters[i].String()), filter: filters[i]}
		parts[i], err = q.fetch()
		return err
	})
	if err != nil {
		return Logs{}, err
	}
	return merge(parts), nil
}

// logsQuery gets the logs of one filter, or a *NarrowError if its range is too wide.
type logsQuery struct {
	*attempt
	filter Filter
	// emptyFrom is the endpoint whose empty answer awaits a second opinion.
	emptyFrom *endpoint
	// acceptCount is a round count that nothing more can be learnt about.
	acceptCount int
}

func (q *logsQuery) fetch() (Logs, error) {
	c, f := q.client, q.filter
	q.prefer = func(ep *endpoint) bool {
		return ep.span.blocks >= f.blocks() && ep != q.emptyFrom && (f.hash == nil || q.emptyFrom != nil || ep == c.leader)
	}
	for {
		if err := q.acquire(); err != nil {
			return Logs{}, err
		}
		ep := q.endpoint
		if limit := ep.span.blocks; limit < f.blocks() && q.emptyFrom != nil && q.emptyFrom.span.blocks >= f.blocks() && q.usable(q.emptyFrom) {
			q.release()
			q.hold(q.emptyFrom) // the same opinion twice is cheaper than many narrow ones
		} else if limit < f.blocks() {
			q.release()
			return Logs{}, &NarrowError{f.From + limit - 1}
		}
		if len(f.Addresses) > q.endpoint.addresses {
			q.release()
			return c.AllLogs(f.halves())
		}
		answer, failure := q.ask()
		if failure == nil {
			q.succeeded()
			if c.loop.Now()-q.started < c.options.Timeout/4 {
				q.endpoint.span.serve(f.blocks())
			}
			return answer.Logs, nil
		}
		if logs, done, err := q.recover(answer, failure); done || err != nil {
			return logs, err
		}
	}
}

// recover decides what follows a failure. Unless done, the filter is asked for again.
func (q *logsQuery) recover(answer logsAnswer, failure *Failure) (logs Logs, done bool, err error) {
	c, ep, f := q.client, q.endpoint, q.filter
	narrow := func(suggested uint64) (Logs, bool, error) {
		return Logs{}, true, &NarrowError{f.From + ep.span.refuse(f.blocks(), failure.MaxBlocks, suggested) - 1}
	}
	tooMuch := slices.Contains([]Class{RangeTooLarge, Oversized, Truncated}, failure.Class)
	switch {
	case failure.Class == Unconfirmed:
		q.emptyFrom = ep
		return Logs{}, false, nil
	case answer.batched && (failure.Class == BatchTooLarge || failure == missing && ep.health(q.method).strikes >= maxStrikes/2):
		ep.batch, ep.batchCap = 1, 1
		return Logs{}, false, nil
	case tooMuch && f.blocks() > 1:
		return narrow(answer.suggestion(f, failure))
	case failure.Class == Oversized && !q.large:
		q.large = true
		return Logs{}, false, nil
	case (tooMuch || failure.Class == TooManyAddresses) && f.halves() != nil:
		if failure.Class == TooManyAddresses && len(f.Addresses) > 1 {
			ep.addresses = min(ep.addresses, (len(f.Addresses)+1)/2)
		}
		logs, err = c.AllLogs(f.halves())
		return logs, true, err
	case tooMuch && q.tries[ep].strikes == 0:
		if logs, ok := c.logsFromReceipts(f); ok {
			return logs, true, nil
		}
		if failure.Class == Truncated && ep.logs.proven != answer.count {
			c.world.Log.Warn("accepting a round number of logs that nothing can confirm", "endpoint", ep.name, "block", f.From, "logs", answer.count)
			q.acceptCount = answer.count
			return Logs{}, false, nil
		}
	}
	if err := q.failed(failure); err != nil {
		return Logs{}, true, err
	}
	if q.wornDown(failure) && f.blocks() > 1 {
		return narrow(max(1, f.blocks()/8))
	}
	return Logs{}, false, nil
}

// logsFromReceipts is the last resort for a block whose logs no filter can get.
func (c *Client) logsFromReceipts(f Filter) (Logs, bool) {
	a := c.newAttempt("eth_getBlockReceipts", fmt.Sprintf("eth_getBlockReceipts for block %d", f.From))
	for a.large = true; a.acquire() == nil; {
		var logs []evm.Log
		x := exchange[[]evm.Log]{calls: []call{{a.method, fmt.Appendf(nil, `["%s"]`, c.blockName(f.From))}}, parse: (*scanner).receiptLogs}
		x.judge = func(r []reply[[]evm.Log]) *Failure {
			logs = evm.SortLogs(evm.KeepLogs(r[0].value, f.matches))
			if r[0].failure == nil && (len(logs) == 0 || logs[0].Block != f.From || logs[len(logs)-1].Block != f.From) {
				return failuref(Malformed, "the receipts lack the logs of block %d", f.From)
			}
			return nil
		}
		x.send(a)
		failure := x.firstFailure()
		if failure == nil {
			a.succeeded()
			return Logs{Logs: logs, Bytes: x.size, Sources: []Source{x.source}}, true
		}
		if failure.permanent != nil || failure.Class == UnsupportedMethod || a.failed(failure) != nil {
			a.tries[a.endpoint].strikes, a.tries[a.endpoint].last = maxStrikes, failure
		}
	}
	return Logs{}, false
}
