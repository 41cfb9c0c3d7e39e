package rpc

import (
	"math/bits"
	"slices"

	"github.com/mynah-indexer/mynah/indexer/evm"
)

const (
	// historyHeaders is how many headers are read to find a block with logs in a silent stretch.
	historyHeaders = 4
	// mostHistoryHeaders is how many are read at once if those are all empty, and expectedBlocks
	// how many blocks with logs the stretch should have had for that to be done.
	mostHistoryHeaders = 256
	expectedBlocks     = 8
	// historyBlocks is how many of those blocks are then asked for their logs.
	historyBlocks = 2
	// historyRounds bounds how often that is repeated, each time below the log that was found.
	historyRounds = 6
)

// historyProbes is how far an endpoint's history has been looked into.
type historyProbes struct {
	// silences counts its empty answers below its earliest log.
	silences uint
	// below is the block below which the stretch before a first log was last probed.
	below *uint64
	// ended says that a silence has been probed that lasted to the last final block.
	ended bool
	// owed counts the failed probes of each silence that has yet to pass one, by its first block.
	owed map[uint64]int
	// putOff counts the answers that were put off in a row.
	putOff int
}

// reachesBackTo reports whether the endpoint has returned a log at or below a block.
func (t *trust) reachesBackTo(block uint64) bool {
	return t.earliest != nil && t.earliest.Block <= block
}

// checkHistory looks into the blocks of an answer that lie below the endpoint's earliest log.
// It looks for a log of any contract there, which the endpoint must then return.
func (c *Client) checkHistory(a *logsAnswer) *Failure {
	t := &a.origin.endpoint.trust
	if t.reachesBackTo(a.filter.From) {
		return nil
	}

	silent := blockRange{from: a.filter.From, to: a.filter.To}
	if t.earliest != nil {
		silent.to = min(silent.to, t.earliest.Block-1)
	}
	if t.pruned != nil {
		t.pruned.through = max(t.pruned.through, silent.to)
		return t.pruned.failure
	}

	isOwed := t.history.owed[silent.from] > 0
	endsInSilence := t.earliest == nil && a.filter.To >= c.lastFinal && (!t.history.ended || isOwed)
	t.history.ended = t.history.ended || endsInSilence
	if !t.history.isDue(a, silent) && !endsInSilence && !isOwed {
		return nil
	}

	failedBefore := t.failedChecks
	failure := c.probeSilence(a, silent, endsInSilence)
	if failure == nil {
		couldNotLook := t.failedChecks > failedBefore && !t.reachesBackTo(silent.from)
		failure = putOffIf(couldNotLook, &t.history.putOff, "its history")
	}

	if failure == nil {
		delete(t.history.owed, silent.from)
	} else {
		t.history.owed[silent.from]++
	}
	return failure
}

// probeSilence looks for a witness in a silent stretch.
func (c *Client) probeSilence(a *logsAnswer, silent blockRange, endsInSilence bool) *Failure {
	ep := a.origin.endpoint
	t := &ep.trust

	// A witness vouches only for the blocks from its own on, so the stretch below it is probed in turn.
	for range historyRounds {
		headers, failure := c.oldHeaders(ep, silent)
		if failure != nil {
			return failure
		}

		busy := busyAmong(headers)
		if len(busy) == 0 && (endsInSilence || t.shouldHaveLogs(a, silent)) {
			busy = c.searchBusyHeaders(ep, t.unwitnessed(silent))
		}
		if failure := c.probeBlocks(a, busy); failure != nil {
			return failure
		}

		if !t.reachesBackTo(silent.to) || t.reachesBackTo(silent.from) {
			break
		}
		silent.to = t.earliest.Block - 1
	}
	return nil
}

// probeBlocks probes the first few of some blocks, until one gives a witness.
func (c *Client) probeBlocks(a *logsAnswer, busy []evm.Block) *Failure {
	for _, header := range busy[:min(len(busy), historyBlocks)] {
		failure := c.probeBlock(a, &header)
		if failure != nil || a.origin.endpoint.trust.reachesBackTo(header.Number) {
			return failure
		}
	}
	return nil
}

// busyAmong returns the headers whose blocks may have logs. Blooms that show some count before transactions.
func busyAmong(headers []evm.Block) []evm.Block {
	showsLogs := func(h evm.Block) bool { return h.Bloom.ShowsLogs() }

	if slices.ContainsFunc(headers, showsLogs) {
		return slices.DeleteFunc(headers, func(h evm.Block) bool { return !showsLogs(h) })
	}
	return slices.DeleteFunc(headers, func(h evm.Block) bool { return h.TransactionCount == 0 })
}

// shouldHaveLogs reports whether the logs that follow a silence are dense enough to expect some in it.
func (t *trust) shouldHaveLogs(a *logsAnswer, silent blockRange) bool {
	if len(a.logs) == 0 {
		return false
	}

	whole := t.unwitnessed(silent)
	density := float64(len(a.blocks)) / float64(a.filter.To-silent.to)
	return density*float64(whole.to-whole.from+1) >= expectedBlocks
}

// unwitnessed widens a silent stretch by the earlier ones that have been believed.
func (t *trust) unwitnessed(silent blockRange) blockRange {
	if t.supplied != nil {
		silent.from = min(silent.from, t.supplied.from)
	}
	return silent
}

// searchBusyHeaders reads ever more headers of a stretch, until one may have logs.
func (c *Client) searchBusyHeaders(ep *endpoint, silent blockRange) []evm.Block {
	for count := uint64(4 * historyHeaders); count <= mostHistoryHeaders; count *= 4 {
		busy := busyAmong(c.askHeaders(ep, silent.spread(count)...))
		if len(busy) > 0 || count > silent.to-silent.from {
			return busy
		}
	}
	return nil
}

// isDue reports whether to probe a silent stretch. A chain may have no logs for long, so only
// the first, second, fourth and so on are probed. So is the one just before the endpoint's first
// log, since that is where a pruned history would start.
func (p *historyProbes) isDue(a *logsAnswer, silent blockRange) bool {
	if len(a.logs) == 0 {
		p.silences++
		return bits.OnesCount(p.silences) == 1
	}

	if p.below != nil && *p.below <= silent.to {
		return false
	}
	p.below = &silent.to
	return true
}

// spread returns up to n blocks of the range, evenly spaced, with both of its ends.
func (r blockRange) spread(n uint64) []uint64 {
	n = min(n, r.to-r.from+1)
	var numbers []uint64
	for i := range n - 1 {
		numbers = append(numbers, r.from+(r.to-r.from)/(n-1)*i)
	}
	return slices.Compact(append(numbers, r.to))
}

// probeBlock tries to make a witness of some log of a block that an answer was silent about.
func (c *Client) probeBlock(a *logsAnswer, header *evm.Block) *Failure {
	ep, block := a.origin.endpoint, header.Number
	everything := Filter{From: block, To: block}

	answers, refusal := c.askLogs(ep, everything)
	if refusal == nil && len(answers[0].logs) > 0 {
		return c.judgeIfSelected(a.outline, answers[0].logs)
	}

	receipts, failure := c.askReceipts(ep, block)
	if witness := slices.IndexFunc(receipts.logs, func(log evm.Log) bool { return log.NumTopics > 0 }); witness >= 0 {
		return c.probeWitness(a, &receipts.logs[witness], receipts.logs)
	}
	if failure == nil && receipts.count >= header.TransactionCount {
		return nil // The block has no logs, whatever its bloom says.
	}

	// A node that has pruned a block's logs has pruned its receipts too.
	hasNoReceipts := failure == nil || failure == nullResult || failure.Class == NoHistory
	if hasNoReceipts && header.TransactionCount > 0 && (header.Bloom.ShowsLogs() || c.hasRecentReceipts(ep)) {
		return c.foundPruned(ep, block, "it has neither logs nor receipts for block %d, which has transactions", block)
	}

	if refusal != nil || !header.Bloom.ShowsLogs() {
		return nil
	}
	// One empty answer may be chance.
	for range emptyRepeats {
		answers, refusal = c.askLogs(ep, everything)
		if refusal != nil {
			return nil
		}
		if len(answers[0].logs) > 0 {
			return c.judgeIfSelected(a.outline, answers[0].logs)
		}
	}
	return c.foundPruned(ep, block, "it has no logs for block %d, whose bloom shows some", block)
}

// probeWitness asks for one of the logs in a block's receipts.
func (c *Client) probeWitness(a *logsAnswer, witness *evm.Log, inReceipts []evm.Log) *Failure {
	answers, failure := c.askLogs(a.origin.endpoint, filterOf(witness, witness.Block, witness.Block))
	if failure == nil && len(answers[0].logs) == 0 {
		return c.judge(answers[0].outline, witness)
	}
	return c.judgeIfSelected(a.outline, inReceipts)
}

// judgeIfSelected is given logs of blocks that an answer was silent about. It fails if the answer should have had one.
func (c *Client) judgeIfSelected(silent *outline, logs []evm.Log) *Failure {
	lost := selected(logs, &silent.filter)
	if len(lost) == 0 {
		return nil
	}
	return c.judge(silent, &lost[0])
}

// hasRecentReceipts tells an endpoint that lacks old receipts from one that serves none at all.
func (c *Client) hasRecentReceipts(ep *endpoint) bool {
	recent := c.lastFinal
	if ep.trust.latest != nil {
		recent = ep.trust.latest.Block
	}

	receipts, _ := c.askReceipts(ep, recent) // A failure leaves none.
	return receipts.count > 0
}
