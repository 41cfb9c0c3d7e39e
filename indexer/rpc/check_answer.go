package rpc

import (
	"github.com/mynah-indexer/mynah/indexer/evm"
)

const (
	// fullChecks is how many of an endpoint's first lists are asked for again whole. Later checks take an eighth.
	fullChecks = 12
	// firstChecks is how many of an endpoint's first lists are all checked, and firstEmptyChecks the same for empty answers.
	// An endpoint that spoils a tenth of its answers passes that many checks less than once in 500 runs.
	firstChecks      = 48
	firstEmptyChecks = 16
	// After those, the share of answers that are checked falls until it is leastShare.
	leastShare = 0.02
	// receiptsEvery is how often a check also reads one block's receipts, which shows logs that an endpoint never lists.
	receiptsEvery = 8
	// leastCutAtHead is the shortest list of unfinal logs that is checked for being cut. All are checked once they are final.
	leastCutAtHead = 50
)

// sampling decides which of an endpoint's answers are checked.
type sampling struct {
	lists, empties, blooms sample
	// lastWasEmpty says, by a filter's first topic, whether its last answer had no logs.
	lastWasEmpty map[evm.Hash]bool
}

// sample counts the answers of one kind, and those of them that were checked.
type sample struct{ seen, checked int }

// picks counts an answer, and reports whether to check it. The first ones are all checked.
func (c *Client) picks(s *sample, first int) bool {
	s.seen++
	share := max(leastShare, float64(first)/3/float64(s.seen))
	if s.checked >= first && c.random.Float64() >= share {
		return false
	}

	s.checked++
	return true
}

// ExpectedChecks is about how many calls it takes to check so many answers of an honest endpoint.
func ExpectedChecks(answers float64) float64 {
	return min(2*answers, firstChecks+firstEmptyChecks+2*fullChecks) + 2*leastShare*answers
}

// noteLogs remembers whether an answer has logs, and reports whether the last one for such a filter was empty.
func (s *sampling) noteLogs(a *logsAnswer) (lastWasEmpty bool) {
	if s.lastWasEmpty == nil {
		s.lastWasEmpty = map[evm.Hash]bool{}
	}

	topic := a.filter.Topics[0]
	lastWasEmpty = s.lastWasEmpty[topic]
	s.lastWasEmpty[topic] = len(a.logs) == 0
	return lastWasEmpty
}

// checkList checks an answer that has logs: its ends if it may be cut, and a part of it if it is picked.
func (q *logsQuery) checkList(a *logsAnswer, mayBeCut bool) *Failure {
	c, ep := q.client, a.origin.endpoint
	t := &ep.trust
	t.sampling.noteLogs(a)

	picked := c.picks(&t.sampling.lists, firstChecks)
	nth := t.sampling.lists.checked
	unwitnessed := !t.reachesBackTo(a.filter.From) && c.otherEndpoint(ep) != nil

	var parts []Filter
	whole := q.doubted || unwitnessed || picked && nth <= fullChecks
	mayLackEnds := mayBeCut || !t.hasServedWidth(a.filter.width())
	switch {
	case whole && !q.doubted && !mayLackEnds && ep.salt == saltTaken && len(c.endpoints) == 1:
		parts = []Filter{a.filter.over(a.filter.From, a.filter.To)}
	case whole:
		parts = a.halves()
	case picked:
		parts = []Filter{c.sliceOf(a)}
	}

	// An endpoint that loses answers would fail good lists.
	checker := ep
	if other := c.otherEndpoint(ep, parts...); other != nil && len(parts) > 0 && !other.trust.losesAnswers {
		checker = other
	}

	// Halves show a cut as well as the ends do, but only at the endpoint that may have made it.
	var ends []Filter
	if mayLackEnds && (!whole || checker != ep) {
		ends = a.ends()
	}
	if len(parts)+len(ends) > 0 {
		c.checks.Checked++
	}

	// What goes to one endpoint goes in one request.
	if checker == ep {
		parts = append(ends, parts...)
	} else if failure := c.compareAt(ep, a, ends...); failure != nil {
		return failure
	}
	if failure := c.compareAt(checker, a, parts...); failure != nil {
		return failure
	}

	// A narrower request for one block would be cut in the same place.
	cutInBlock := mayBeCut && len(a.blocks) == 1
	if cutInBlock || picked && nth%receiptsEvery == 0 {
		return c.compareWithReceipts(a, a.blocks[c.random.IntN(len(a.blocks))])
	}
	return nil
}

// checkUnfinal asks for less if a long list may be cut. Two answers about unfinal blocks may
// differ because of a reorg, so nothing is held against the endpoint.
func (q *logsQuery) checkUnfinal(a *logsAnswer) *Failure {
	c, ep := q.client, a.origin.endpoint
	if a.count < leastCutAtHead || !ep.trust.mayBeCut(a.count) || q.wholeAtCap {
		return nil
	}

	var known []evm.Log
	if ends := a.ends(); len(ends) > 0 {
		answers, _ := c.askLogs(ep, ends...) // If it fails, the answer is still checked once it is final.
		for _, end := range answers {
			known = append(known, end.logs...)
		}
	}
	if len(a.blocks) == 1 {
		receipts, _ := c.askReceipts(ep, a.blocks[0])
		known = append(known, selected(receipts.logs, &a.filter)...)
	}

	if lost := firstLacking(a.logs, evm.SortLogs(known)); lost != nil {
		return failuref(Truncated, "a list of %d logs lacks one of block %d", a.count, lost.Block)
	}
	ep.trust.longest = max(ep.trust.longest, len(a.logs))
	return nil
}

// halves returns filters that cover an answer's blocks, so that each has fewer logs than it, or only one block.
func (a *logsAnswer) halves() []Filter {
	f := a.filter
	if len(a.blocks) == 1 {
		return append(a.ends(), f.over(a.blocks[0], a.blocks[0]))
	}

	middle := max(a.logs[len(a.logs)/2].Block, a.blocks[1])
	return []Filter{f.over(f.From, middle-1), f.over(middle, f.To)}
}

// ends returns filters for the blocks in which a cut would have dropped logs: up to the
// answer's first block with logs, and from its last. Each has fewer logs than the answer.
func (a *logsAnswer) ends() []Filter {
	f := a.filter
	first, last := a.blocks[0], a.blocks[len(a.blocks)-1]
	if first < last {
		return []Filter{f.over(f.From, first), f.over(last, f.To)}
	}

	var ends []Filter
	if f.From < first {
		ends = append(ends, f.over(f.From, first-1))
	}
	if last < f.To {
		ends = append(ends, f.over(last+1, f.To))
	}
	return ends
}

// sliceOf returns a filter for about an eighth of an answer's blocks, around one of its logs.
// It is narrower if that lets another endpoint serve it.
func (c *Client) sliceOf(a *logsAnswer) Filter {
	f := a.filter
	middle := a.blocks[c.random.IntN(len(a.blocks))]

	reach := f.width() / 16
	if other := c.otherEndpoint(a.origin.endpoint); other != nil {
		reach = min(reach, (other.span.blocks-1)/2)
	}
	return f.over(middle-min(reach, middle-f.From), min(middle+reach, f.To))
}

// compareAt asks an endpoint for parts of an answer again, and fails unless the two agree.
func (c *Client) compareAt(ep *endpoint, a *logsAnswer, parts ...Filter) *Failure {
	if len(parts) == 0 {
		return nil
	}

	again, failure := c.askAgain(ep, a, parts)
	if failure != nil {
		return failure
	}

	for _, part := range again {
		if failure := c.compare(a, part); failure != nil {
			return failure
		}
		releaseLogs(part.logs)
	}
	return nil
}

// askAgain asks an endpoint for some filters that check an answer. If it fails, the answer's own endpoint is asked.
func (c *Client) askAgain(ep *endpoint, a *logsAnswer, filters []Filter) ([]*logsAnswer, *Failure) {
	own := a.origin.endpoint
	again, failure := c.askLogs(ep, filters...)

	// The answer itself came in time, so a check that times out is worth another try.
	for tries := 1; failure != nil && (ep != own || failure.Class == TimedOut && tries < checkTries); tries++ {
		ep = own
		again, failure = c.askLogs(ep, filters...)
	}

	if failure == nil && ep != own {
		c.checks.Elsewhere++
	}
	return again, failure
}

func (c *Client) compare(a, again *logsAnswer) *Failure {
	first := evm.LogsBetween(a.logs, again.filter.From, again.filter.To)
	lostByFirst := firstLacking(first, again.logs)
	lostByAgain := firstLacking(again.logs, first)

	switch {
	case lostByFirst != nil && lostByAgain != nil && a.origin.endpoint != again.origin.endpoint:
		return failuref(Contradicted, "its logs of block %d are not those of %s", lostByFirst.Block, again.origin.endpoint.name)
	case lostByFirst != nil:
		return c.judge(a.outline, lostByFirst)
	case lostByAgain != nil:
		return c.judge(again.outline, lostByAgain)
	}

	for i := range first {
		if first[i].BlockHash != again.logs[i].BlockHash {
			return failuref(Contradicted, "two answers give block %d different hashes", first[i].Block)
		}
	}
	return nil
}

// compareWithReceipts fails if one block's receipts have a log that an answer lacks. The answer may
// have more than they do, since some chains have system logs that no receipt holds.
func (c *Client) compareWithReceipts(a *logsAnswer, block uint64) *Failure {
	t := &a.origin.endpoint.trust
	failedBefore := t.failedChecks
	receipts, failure := c.askReceipts(a.origin.endpoint, block)

	// Nothing else can show a cut within one block.
	if len(a.blocks) == 1 {
		couldNotLook := failure != nil && t.failedChecks > failedBefore
		if putOff := putOffIf(couldNotLook, &t.receiptsPutOff, "its receipts"); putOff != nil {
			return putOff
		}
	}

	if failure != nil {
		if isRound(a.count) && len(a.blocks) == 1 {
			c.world.Log.Warn("accepting a round number of logs that nothing can confirm", "endpoint", a.origin.endpoint.name, "block", block, "logs", a.count)
		}
		return nil
	}

	lost := firstLacking(evm.LogsBetween(a.logs, block, block), selected(receipts.logs, &a.filter))
	if lost == nil {
		return nil
	}
	return c.judge(a.outline, lost)
}
