package rpc

import "github.com/mynah-indexer/mynah/indexer/evm"

const (
	// emptyRepeats is how often an empty answer is confirmed by an endpoint that is known to give wrong ones.
	emptyRepeats = 16
	// freshWitness is how many blocks a witness may lie below a narrow range. An older one may have been pruned since.
	freshWitness = 1000
)

// checkEmpty asks again for a sample of empty answers, and for each one that begins a silence.
func (q *logsQuery) checkEmpty(a *logsAnswer) *Failure {
	c, ep := q.client, a.origin.endpoint
	t := &ep.trust
	other := c.otherEndpoint(ep, a.filter)

	if !t.losesAnswers && (t.firstLooseEmpty == nil || a.filter.From < *t.firstLooseEmpty) {
		t.firstLooseEmpty = new(a.filter.From)
	}

	beginsSilence := !t.sampling.noteLogs(a)
	suspect := beginsSilence || q.doubted || t.losesAnswers
	unwitnessed := other != nil && !t.reachesBackTo(a.filter.From)
	picked := c.picks(&t.sampling.empties, firstEmptyChecks)
	if !picked && !suspect && !unwitnessed {
		return nil
	}

	checker := ep
	if unwitnessed || other != nil && !other.trust.losesAnswers {
		checker = other
	}
	var witness *evm.Log
	if suspect {
		witness = t.witnessNear(&a.filter)
	}

	c.checks.Checked++
	return c.confirmEmpty(checker, a, witness)
}

// confirmEmpty fails unless an endpoint gives an empty answer again.
//
// A node can have a spell in which all its answers are empty, and that may outlast any number
// of repeats. So the awaited log, if there is one, is asked for in the same request until it has come back.
func (c *Client) confirmEmpty(checker *endpoint, a *logsAnswer, awaited *evm.Log) *Failure {
	times := 1
	if checker.trust.losesAnswers {
		times = emptyRepeats
	}

	var first *logsAnswer
	for range times {
		var filters []Filter
		if awaited != nil {
			filters = append(filters, filterOf(awaited, awaited.Block, awaited.Block))
		}
		filters = append(filters, a.filter.over(a.filter.From, a.filter.To))

		answers, failure := c.askAgain(checker, a, filters)
		if failure != nil {
			return failure
		}
		if failure := c.compare(a, answers[len(answers)-1]); failure != nil {
			return failure
		}

		first = answers[0]
		if len(first.logs) > 0 {
			awaited = nil
		}
	}

	if awaited == nil || c.isOfAnotherFork(first.origin.endpoint, awaited) {
		return nil
	}
	return c.judge(first.outline, awaited)
}

// witnessNear returns a witness that the endpoint must still have if it has a filter's blocks, or nil.
func (t *trust) witnessNear(f *Filter) *evm.Log {
	if t.latest == nil {
		return nil
	}

	// The earliest comes first, since a block near the head costs a call for the head as well.
	for _, witness := range []*evm.Log{t.earliest, t.latest} {
		if witness.Block+max(f.width(), freshWitness) >= f.From {
			return witness
		}
	}
	return nil
}

func (t *trust) isWitness(log *evm.Log) bool {
	return t.latest != nil && (t.earliest.Equal(log) || t.latest.Equal(log))
}
