package rpc

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/mynah-indexer/mynah/indexer/evm"
)

const (
	// checkTries bounds the tries of a check.
	checkTries = 3
	// probeRetries bounds how often in a row answers are put off for one kind of probe.
	probeRetries = 6
)

// passingClasses are the failures after which a check is tried again.
var passingClasses = []Class{Transient, Unreachable, Malformed, BehindHead}

// temporaryClasses are the failures after which an endpoint may still answer the same check later.
var temporaryClasses = append([]Class{Unknown, TimedOut, RateLimited}, passingClasses...)

// putOffIf fails an answer if the requests of its probe failed, since such a probe has shown nothing.
// Asking for the logs again waits out a spell of errors. Some endpoints refuse a probe's
// requests for good, so inARow counts the answers that are put off, and bounds them.
func putOffIf(probeFailed bool, inARow *int, probed string) *Failure {
	if !probeFailed {
		*inARow = 0
		return nil
	}
	if *inARow >= probeRetries {
		return nil
	}

	*inARow++
	return failuref(Unconfirmed, "the requests that check %s failed", probed)
}

// check is some calls to one endpoint whose answers only check other answers.
type check[T any] struct {
	calls []call
	parse func(*scanner) T
	// streamed is as in an exchange.
	streamed bool
	// nullIsZero takes a null result, or a null round, for the zero value.
	nullIsZero bool
}

// ask returns the results of all the calls, or why one has none.
func (k check[T]) ask(c *Client, ep *endpoint) ([]T, *Failure) {
	values, failure := k.try(c, ep)
	if failure != nil && failure != nullResult && slices.Contains(temporaryClasses, failure.Class) {
		ep.trust.failedChecks++
	}
	return values, failure
}

func (k check[T]) try(c *Client, ep *endpoint) ([]T, *Failure) {
	a := c.newAttempt(k.calls[len(k.calls)-1].method, "a check")
	for _, other := range c.endpoints {
		if other != ep {
			a.giveUp(other, nil)
		}
	}

	var values []T
	for failed := 0; len(values) < len(k.calls); {
		if a.acquire() != nil {
			return nil, failuref(Transient, "it does not answer the requests that check its answers")
		}

		pending := k.calls[len(values):]
		pending = pending[:min(len(pending), ep.batchSize())]
		answered, failure := k.send(a, pending)
		values = append(values, answered...)

		switch {
		case failure == nil:
			a.succeeded()
			continue
		case failure.Class == BatchTooLarge && len(pending) > 1:
			ep.shrinkBatch(len(pending), failure)
			continue
		case failure.Class != RateLimited:
			failed++
			if failed == checkTries || !slices.Contains(passingClasses, failure.Class) {
				return nil, failure
			}
		}

		if a.failed(failure) != nil {
			return nil, failure
		}
	}
	return values, nil
}

// send asks once. It returns no result unless it has all, so that calls which are sent together stay together.
func (k check[T]) send(a *attempt, calls []call) ([]T, *Failure) {
	x := exchange[T]{calls: calls, parse: k.parse, streamed: k.streamed, isCheck: true}
	x.send(a)
	a.client.checks.Calls += len(calls)
	if x.failure != nil {
		return nil, x.failure
	}

	var values []T
	for _, r := range x.replies {
		isNull := r.failure == nullResult || r.failure != nil && r.failure.Class == NullRound
		if r.failure != nil && (!isNull || !k.nullIsZero) {
			return nil, r.failure
		}
		values = append(values, r.value)
	}
	return values, nil
}

// askLogs asks one endpoint for some filters, as a check.
func (c *Client) askLogs(ep *endpoint, filters ...Filter) ([]*logsAnswer, *Failure) {
	hasTopics := slices.ContainsFunc(filters, func(f Filter) bool { return len(f.Topics) > 0 })
	if !hasTopics || ep.salt == saltRefused {
		return c.askLogsOnce(ep, filters, false)
	}

	answers, failure := c.askLogsOnce(ep, filters, true)
	if failure == nil {
		ep.salt = saltTaken
	}
	if failure == nil || failure.Class == TimedOut {
		return answers, failure
	}

	// A served tape knows only the topics that were recorded, and a node may allow no more.
	answers, failure = c.askLogsOnce(ep, filters, false)
	if failure == nil && ep.salt == saltUntried {
		ep.salt = saltRefused
	}
	return answers, failure
}

// saltUse is whether an endpoint answers filters that have a further topic.
type saltUse int

const (
	saltUntried saltUse = iota
	saltTaken
	saltRefused
)

// saltedParams adds to a filter a topic that no log has. That makes it a new
// question, which a cache in front of the node cannot answer as it did before.
func (c *Client) saltedParams(f Filter) []byte {
	if len(f.Topics) > 0 {
		salt := sha256.Sum256(binary.BigEndian.AppendUint64(nil, c.random.Uint64()))
		f.Topics = append(slices.Clip(f.Topics), salt)
	}
	return f.Params()
}

func (c *Client) askLogsOnce(ep *endpoint, filters []Filter, salted bool) ([]*logsAnswer, *Failure) {
	k := check[headOrLogs]{parse: (*scanner).headOrLogs, streamed: true, nullIsZero: true}

	var needed uint64
	withHead := false
	for _, f := range filters {
		needed = max(needed, f.To)
		withHead = withHead || ep.mayLack(&f)
	}
	if withHead {
		k.calls = []call{headCall}
	}
	for _, f := range filters {
		params := f.Params()
		if salted {
			params = c.saltedParams(f)
		}
		k.calls = append(k.calls, call{method: "eth_getLogs", params: params})
	}

	results, failure := k.ask(c, ep)
	if failure != nil {
		return nil, failure
	}
	if withHead {
		head := reply[headOrLogs]{value: results[0]}
		c.noteHead(ep, head, needed)
		if failure := checkHead(head, needed); failure != nil {
			return nil, failure
		}
		results = results[1:]
	}

	answers := make([]*logsAnswer, len(filters))
	for i, f := range filters {
		answers[i] = &logsAnswer{outline: &outline{origin: Origin{endpoint: ep}, filter: f}}
		if failure := answers[i].take(results[i]); failure != nil {
			return nil, failure
		}

		answers[i].listBlocks()
		if !c.head.unfinal {
			ep.trust.observe(answers[i])
		}
	}
	return answers, nil
}

// askHeaders asks one endpoint for some headers, as a check. It leaves out those that it cannot get.
func (c *Client) askHeaders(ep *endpoint, numbers ...uint64) []evm.Block {
	headers, _ := c.tryHeaders(ep, numbers...) // Without headers, less is checked.
	return headers
}

// tryHeaders is askHeaders, and also says why there are none. It leaves out those that are null.
func (c *Client) tryHeaders(ep *endpoint, numbers ...uint64) ([]evm.Block, *Failure) {
	k := check[evm.Block]{parse: (*scanner).block, nullIsZero: true}
	for _, number := range numbers {
		k.calls = append(k.calls, call{method: "eth_getBlockByNumber", params: fmt.Appendf(nil, `["%#x",false]`, number)})
	}

	headers, failure := k.ask(c, ep)
	unasked := func(h evm.Block) bool { return h.Hash == evm.Hash{} || !slices.Contains(numbers, h.Number) }
	return slices.DeleteFunc(headers, unasked), failure
}

// CheckHash returns the hash that some endpoint gives a block, as a check. It reports false if none gives one.
func (c *Client) CheckHash(number uint64) (evm.Hash, bool) {
	for _, ep := range c.endpoints {
		if headers := c.askHeaders(ep, number); len(headers) > 0 {
			return headers[0].Hash, true
		}
	}
	return evm.Hash{}, false
}

// askReceipts asks one endpoint for the logs in a block's receipts, as a check.
func (c *Client) askReceipts(ep *endpoint, block uint64) (blockLogs, *Failure) {
	if ep.noReceipts != nil {
		return blockLogs{}, ep.noReceipts
	}

	k := check[blockLogs]{calls: []call{c.receiptsCall(block)}, parse: (*scanner).receiptLogs}
	results, failure := k.ask(c, ep)
	if failure != nil {
		if failure.Class == UnsupportedMethod {
			ep.noReceipts = failure
		}
		return blockLogs{}, failure
	}

	receipts := results[0]
	receipts.logs = evm.LogsBetween(evm.SortLogs(receipts.logs), block, block)
	return receipts, nil
}

// otherEndpoint returns a working endpoint other than ep that can be asked for the filters, or nil.
func (c *Client) otherEndpoint(ep *endpoint, filters ...Filter) *endpoint {
	for _, other := range c.endpoints {
		working := other.admitted && other.dropped == nil && other.health("eth_getLogs").strikes < 2
		if other != ep && working && !slices.ContainsFunc(filters, other.cannotServe) {
			return other
		}
	}
	return nil
}

func (e *endpoint) cannotServe(f Filter) bool {
	lacksHistory := e.trust.pruned != nil && !e.trust.reachesBackTo(f.From)
	return lacksHistory || f.width() > e.span.blocks || len(f.Addresses) > e.addresses
}

// logContent is what a log says, without its place in its block. Nodes number logs
// differently in receipts and in lists, and give system logs no transaction in either.
type logContent struct {
	block   uint64
	address evm.Address
	topics  [4]evm.Hash
	data    string
}

func contentOf(log *evm.Log) logContent {
	return logContent{block: log.Block, address: log.Address, topics: log.Topics, data: string(log.Data)}
}

// firstLacking returns the first of the known logs that a list lacks, or nil. Both are in chain order.
func firstLacking(list, known []evm.Log) *evm.Log {
	for len(list) > 0 && len(known) > 0 && list[0].Equal(&known[0]) {
		list, known = list[1:], known[1:]
	}
	if len(known) == 0 {
		return nil
	}

	listed := map[logContent]int{}
	for i := range list {
		listed[contentOf(&list[i])]++
	}
	for i := range known {
		content := contentOf(&known[i])
		if listed[content] == 0 {
			return new(known[i])
		}
		listed[content]--
	}
	return nil
}

// lacks reports whether an answer lacks a log.
func (a *logsAnswer) lacks(log *evm.Log) bool {
	inBlock := evm.LogsBetween(a.logs, log.Block, log.Block)
	return !slices.ContainsFunc(inBlock, func(listed evm.Log) bool {
		return listed.Index == log.Index && contentOf(&listed) == contentOf(log)
	})
}

// selected returns those of some logs that a filter selects.
func selected(logs []evm.Log, f *Filter) []evm.Log {
	return evm.KeepLogs(slices.Clone(evm.LogsBetween(logs, f.From, f.To)), f.matches)
}
