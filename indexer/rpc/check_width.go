package rpc

import (
	"math"
	"slices"

	"github.com/mynah-indexer/mynah/indexer/evm"
)

const (
	// probeLead is how many times wider than needed a probe is, so that ranges can grow without a new one each time.
	probeLead = 4
	// witnessSearch is how many of the last final blocks are searched when an endpoint has returned no log yet.
	witnessSearch = 1000
	// lateWitnessSearch is how many of them are searched for a log of any contract.
	lateWitnessSearch = 64
)

// widthProbes is how far an endpoint's width of range has been tried.
type widthProbes struct {
	// forward and backward are the widest probes that were sent, whatever came of them.
	forward, backward uint64
	// busy says that a task is probing, and searched that a witness has been searched for.
	busy, searched bool
	// searchedLate says that a witness near the last final block has been searched for.
	searchedLate bool
	// putOff counts the answers that were put off in a row.
	putOff int
}

// hasServedWidth reports whether the endpoint has returned logs at both ends of ranges of a width.
func (t *trust) hasServedWidth(width uint64) bool {
	return min(t.forward, t.backward) >= width
}

// checkWidth tries the width of an answer, and of those that were believed while there was no witness to try it with.
func (c *Client) checkWidth(a *logsAnswer) *Failure {
	ep := a.origin.endpoint
	t := &ep.trust

	c.loop.Until(func() bool { return !t.width.busy })
	needed := max(a.filter.width(), t.widest)
	if needed == 1 || t.hasServedWidth(needed) {
		return nil
	}

	before := t.width
	failedBefore := t.failedChecks
	t.width.busy = true
	contradiction := c.probeWidth(a, needed)
	t.width.busy = false
	if contradiction != nil || t.width == before {
		return contradiction
	}

	couldNotLook := t.failedChecks > failedBefore && !t.hasServedWidth(needed)
	failure := putOffIf(couldNotLook, &t.width.putOff, "its width of range")
	if failure != nil {
		// What was tried is to be tried again.
		before.putOff = t.width.putOff
		t.width = before
	}
	return failure
}

// probeWidth finds witnesses if there are none, and asks for them at the ends of ranges of a width.
func (c *Client) probeWidth(a *logsAnswer, needed uint64) *Failure {
	ep := a.origin.endpoint
	t := &ep.trust

	if t.latest == nil && !t.width.searched {
		t.width.searched = true
		c.searchWitness(ep, &a.filter)
	}
	if t.lacksLateWitness(a, needed) && !t.width.searchedLate {
		t.width.searchedLate = true
		c.searchLateWitness(ep)
	}
	if t.latest == nil {
		return nil
	}

	// A wider probe would only be slower still on an endpoint that is slow.
	widths := []uint64{needed}
	if lead := min(needed*probeLead, ep.span.hard); lead > needed && a.took < c.options.Timeout/32 {
		widths = []uint64{lead, needed}
	}

	for _, width := range widths {
		probes := c.planProbes(t, needed, width)
		if len(probes) == 0 {
			return nil
		}

		answered, failure := c.probe(ep, probes)
		if answered || width == needed {
			t.width.note(probes)
			return failure
		}
	}
	return nil
}

// searchWitness asks for a filter's logs in the last final blocks, where a contract that is in use has some.
func (c *Client) searchWitness(ep *endpoint, f *Filter) {
	if c.lastFinal <= f.To {
		return
	}

	width := min(witnessSearch, c.lastFinal-f.To, f.width())
	for ; width > 0; width /= 32 {
		_, failure := c.askLogs(ep, f.over(c.lastFinal-width+1, c.lastFinal))
		if failure == nil {
			return
		}
	}
}

// lacksLateWitness reports whether every witness is too near the chain's start to end a probe of the
// needed width. For a list, half of that will do, since the rest of its range is asked for again.
func (t *trust) lacksLateWitness(a *logsAnswer, needed uint64) bool {
	if len(a.logs) > 0 {
		needed /= 2
	}
	return t.latest == nil || t.latest.Block+1 < needed
}

// searchLateWitness looks for a log of any contract in the last final blocks. A contract that
// logs when it is deployed, and then not for long, gives no other way to try a wide range.
func (c *Client) searchLateWitness(ep *endpoint) {
	for width := uint64(1); width <= min(lateWitnessSearch, c.lastFinal); width *= 8 {
		first := c.lastFinal - width + 1
		answers, refusal := c.askLogs(ep, Filter{From: first, To: c.lastFinal})
		if refusal == nil && len(answers[0].logs) > 0 {
			return
		}
		if refusal == nil {
			continue
		}

		// The endpoint wants an address, or the blocks have too many logs.
		receipts, _ := c.askReceipts(ep, first) // A failure leaves none.
		if i := slices.IndexFunc(receipts.logs, func(log evm.Log) bool { return log.NumTopics > 0 }); i >= 0 {
			_, _ = c.askLogs(ep, filterOf(&receipts.logs[i], first, first)) // An answer with the log makes it a witness.
			return
		}
	}
}

// probe is a range with a witness at one end: its last block if forward, and else its first.
type probe struct {
	filter  Filter
	witness *evm.Log
	forward bool
}

// planProbes returns the probes of up to a width that would show more than is known. The chain may be
// too short on one side of a witness. Such a probe is still worth sending if it doubles what was tried.
func (c *Client) planProbes(t *trust, needed, width uint64) []probe {
	worthwhile := func(possible, known uint64) bool {
		return known < needed && possible >= min(needed, 2*known)
	}

	var probes []probe
	last := t.latest.Block
	possible := min(width, last+1)
	if worthwhile(possible, max(t.forward, t.width.forward)) {
		probes = append(probes, probe{filter: filterOf(t.latest, last+1-possible, last), witness: t.latest, forward: true})
	}

	first := t.earliest.Block
	possible = min(width, max(c.lastFinal, first)-first+1)
	if worthwhile(possible, max(t.backward, t.width.backward)) {
		probes = append(probes, probe{filter: filterOf(t.earliest, first, first+possible-1), witness: t.earliest})
	}
	return probes
}

func (w *widthProbes) note(probes []probe) {
	for _, p := range probes {
		if p.forward {
			w.forward = p.filter.width()
		} else {
			w.backward = p.filter.width()
		}
	}
}

// probe sends probes. It reports whether they were answered, and fails if a witness was left out.
func (c *Client) probe(ep *endpoint, probes []probe) (answered bool, contradiction *Failure) {
	var filters []Filter
	for _, p := range probes {
		filters = append(filters, p.filter)
	}

	answers, failure := c.askLogs(ep, filters...)
	if failure != nil {
		return false, nil
	}

	for i, answer := range answers {
		if answer.lacks(probes[i].witness) {
			return true, c.judge(answer.outline, probes[i].witness)
		}
	}
	return true, nil
}

// findWidth returns about the widest range in which an endpoint still returns a log that it lost in a range.
func (c *Client) findWidth(short *outline, lost *evm.Log) uint64 {
	f, block := &short.filter, lost.Block
	serves := func(width uint64) bool {
		endingThere := filterOf(lost, block-min(width-1, block-f.From), block)
		startingThere := filterOf(lost, block, min(block+width-1, f.To))
		answers, failure := c.askLogs(short.origin.endpoint, endingThere, startingThere)
		return failure == nil && !answers[0].lacks(lost) && !answers[1].lacks(lost)
	}

	good, bad := uint64(1), f.width()
	for bad-good > max(1, good/16) {
		// The geometric mean finds the size of the limit first, and then its digits.
		middle := max(good+1, uint64(math.Sqrt(float64(good)*float64(bad))))
		if serves(middle) {
			good = middle
		} else {
			bad = middle
		}
	}
	return good
}
