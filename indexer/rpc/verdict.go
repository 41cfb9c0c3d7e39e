package rpc

import (
	"fmt"
	"slices"

	"github.com/mynah-indexer/mynah/indexer/evm"
)

// Retraction says that answers which had been believed can no longer be. Whatever was made from
// the blocks From and higher must be taken back, and fetched again.
type Retraction struct {
	From   uint64
	Reason string
}

func (r *Retraction) Error() string {
	return fmt.Sprintf("the blocks from %d on are taken back: %s", r.From, r.Reason)
}

// Retracted reports whether TakeRetraction has something to return.
func (c *Client) Retracted() bool { return c.retraction != nil }

// TakeRetraction returns what has been retracted since it was last called, or nil.
func (c *Client) TakeRetraction() *Retraction {
	retraction := c.retraction
	c.retraction = nil
	return retraction
}

// judge works out why an answer lacks a log that is known to be there, and acts on it.
//
// If the same request has the log the next time, the loss was by chance. Otherwise the log's
// block is asked for alone. If the log is missing even then, the endpoint lacks that history or
// cuts within the block. If not, it has a limit on the length of a list or the width of a range.
// A limit is learnt, and the endpoint stays in use. One that fits none of these is left out.
func (c *Client) judge(short *outline, lost *evm.Log) *Failure {
	ep := short.origin.endpoint
	t := &ep.trust
	isEmpty := len(short.blocks) == 0
	inconclusive := failuref(Contradicted, "its answer to %s lacks a log of block %d", short.filter.String(), lost.Block)
	if ep.dropped != nil || isEmpty && t.losesAnswers {
		return inconclusive
	}
	if t.cap > 0 && short.count == t.cap {
		return inconclusive
	}

	if c.isOfAnotherFork(ep, lost) {
		return failuref(Contradicted, "two answers give block %d different hashes", lost.Block)
	}

	// Two empty answers in a row may well be chance, and would then be taken for a limit.
	times := 1
	if isEmpty {
		times = emptyRepeats / 2
	}
	var again []*logsAnswer
	for range times {
		var failure *Failure
		again, failure = c.askLogs(ep, short.filter.over(short.filter.From, short.filter.To))
		if failure != nil {
			return inconclusive
		}
		if again[0].count != short.count {
			return c.judgeChance(short, lost)
		}
	}

	alone, failure := c.askLogs(ep, short.filter.over(lost.Block, lost.Block))
	if failure != nil {
		return inconclusive
	}
	lostAlone := len(alone[0].logs) <= len(evm.LogsBetween(again[0].logs, lost.Block, lost.Block))
	isInside := !isEmpty && short.blocks[0] < lost.Block && lost.Block < short.blocks[len(short.blocks)-1]
	isLongest := !isEmpty && len(again[0].logs) >= t.longest

	switch {
	case lostAlone && alone[0].count == 0 && !t.reachesBackTo(lost.Block):
		return c.foundPruned(ep, lost.Block, "it has no logs for block %d, which has some", lost.Block)
	case isEmpty && lostAlone && t.isWitness(lost):
		return c.judgeChance(short, lost)
	case isInside || !slices.Equal(again[0].blocks, short.blocks):
		return c.foundUnreliable(short, lost)
	case isLongest && (t.cap == 0 || t.cap == short.count) && (!lostAlone || alone[0].count == short.count):
		return c.foundCap(ep, short.count)
	case lostAlone:
		return c.foundUnreliable(short, lost)
	default:
		return c.foundWidth(short, lost)
	}
}

// isOfAnotherFork reports whether an endpoint gives a log's block another hash. Such a log accuses nobody.
func (c *Client) isOfAnotherFork(ep *endpoint, log *evm.Log) bool {
	headers := c.askHeaders(ep, log.Block)
	return len(headers) > 0 && headers[0].Hash != log.BlockHash
}

// judgeChance is for an answer that the endpoint does not always give. Balancers with one bad node behind them
// give such answers, and two kinds can be told from good ones: the empty and the round.
func (c *Client) judgeChance(short *outline, lost *evm.Log) *Failure {
	ep := short.origin.endpoint
	t := &ep.trust

	switch {
	case len(short.blocks) == 0:
		failure := c.announce(ep, Contradicted, "it sometimes answers with no logs where there are some, as in block %d", lost.Block)
		t.losesAnswers = true
		t.sampling.lists = sample{}
		if t.firstLooseEmpty != nil {
			c.retract(*t.firstLooseEmpty, ep, failure)
			t.firstLooseEmpty = nil
		}
		return failure
	case isRound(short.count) && t.cap == 0:
		return c.foundCap(ep, short.count)
	default:
		return c.foundUnreliable(short, lost)
	}
}

// foundCap takes nothing back, since every list of that length was checked before it was believed.
func (c *Client) foundCap(ep *endpoint, count int) *Failure {
	if ep.trust.cap == count {
		return failuref(Contradicted, "it cuts lists short at %d logs", count)
	}

	ep.trust.cap = count
	return c.announce(ep, Contradicted, "it cuts lists short at %d logs without saying so", count)
}

func (c *Client) foundWidth(short *outline, lost *evm.Log) *Failure {
	ep := short.origin.endpoint
	if ep.span.hard < short.filter.width() {
		return failuref(Contradicted, "it answers only a part of a wide range")
	}

	width := c.findWidth(short, lost)
	ep.span.fix(width)
	failure := c.announce(ep, Contradicted, "it answers only about %d blocks of a range without saying so", width)
	if ep.trust.widest > width {
		c.retractAll(ep, failure)
	}
	return failure
}

func (c *Client) foundPruned(ep *endpoint, block uint64, format string, args ...any) *Failure {
	t := &ep.trust
	if t.pruned == nil {
		t.pruned = &prunedHistory{failure: c.announce(ep, NoHistory, format, args...)}
		if t.supplied != nil && !t.reachesBackTo(t.supplied.from) {
			c.retractAll(ep, t.pruned.failure)
		}
	}

	t.pruned.through = max(t.pruned.through, block)
	return t.pruned.failure
}

func (c *Client) foundUnreliable(short *outline, lost *evm.Log) *Failure {
	ep := short.origin.endpoint
	if ep.dropped == nil {
		ep.dropped = c.announce(ep, Unreliable, "it leaves logs out of its answers: that to %s lacks log %d of block %d", short.filter.String(), lost.Index, lost.Block)
		c.retractAll(ep, ep.dropped)
	}
	return ep.dropped
}

// announce tells the user of a verdict on an endpoint, and returns it as a failure.
func (c *Client) announce(ep *endpoint, class Class, format string, args ...any) *Failure {
	failure := failuref(class, format, args...)
	ep.trust.verdicts++
	c.checks.Findings = append(c.checks.Findings, ep.name+": "+failure.Words)
	c.world.Log.Warn("an endpoint was contradicted", "endpoint", ep.name, "because", failure.Words)
	return failure
}

// retractAll withdraws every answer of logs that an endpoint has supplied.
func (c *Client) retractAll(ep *endpoint, why *Failure) {
	t := &ep.trust
	if t.supplied == nil {
		return
	}

	for _, origin := range t.origins {
		c.world.Journal.Reject(origin.response, why.Words)
	}
	c.retract(t.supplied.from, ep, why)

	t.supplied = nil
	t.origins = nil
	t.widest = 0
	t.firstLooseEmpty = nil
}

func (c *Client) retract(from uint64, ep *endpoint, why *Failure) {
	if c.retraction == nil || from < c.retraction.From {
		c.retraction = &Retraction{From: from, Reason: ep.name + ": " + why.Words}
	}
}
