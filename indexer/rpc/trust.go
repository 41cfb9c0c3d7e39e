package rpc

// This file and the check_*.go files notice logs that are lost under HTTP 200.
//
// An answer shows the logs that it has. What it is silent about may be empty, or may be lost.
// So an endpoint's silence counts only as far as the endpoint has earned it, by returning a log
// that is known to be there. Such a log is called a witness.
//
//   - History (check_history.go). A pruned node has no logs below some block. Silence below the
//     endpoint's earliest log is held against headers and receipts, and against another endpoint.
//     The headers themselves may be gone too (check_headers.go).
//   - Width (check_width.go). A node may answer only the first or the last blocks of a range.
//     A range of a new width is tried with a witness at each of its ends.
//   - Length (check_answer.go). A node may cut lists short. A list that is as long as the
//     endpoint's longest has its two ends asked for again.
//   - Chance (check_answer.go). A node may lose logs by no rule. Its first answers, and then a
//     seeded sample, are asked for again, at another endpoint if there is one.
//   - Spells (check_empty.go). A node may answer with no logs for a while. The first empty answer
//     of a silence is asked for again together with a witness.
//   - Blooms (check_bloom.go). A header that is in hand anyway may show logs that an answer lacks.
//
// A check only ever looks for a log that an answer lacks. It never adds or drops a row, so with
// an honest node it changes no byte. When it finds such a log, verdict.go works out why.

import (
	"math"

	"github.com/mynah-indexer/mynah/indexer/evm"
)

const (
	// blindWidth is how wide ranges may be at first while an endpoint has returned no log at all.
	blindWidth = 10_000
	// maxRemembered bounds the answers of one endpoint that can still be rejected on the tape.
	// Older ones are only outdated, by the answers that are fetched in their place.
	maxRemembered = 10_000
)

// trust is what an endpoint has shown about its answers of logs.
type trust struct {
	// earliest and latest are witnesses: the logs in the lowest and highest final blocks that it has returned.
	earliest, latest *evm.Log
	// forward is the furthest from the start of a range that it has returned a log, in blocks,
	// and backward the furthest from the end.
	forward, backward uint64
	// longest is the most logs that it has returned at once.
	longest int

	// cap is the length at which it has been caught cutting lists, or zero.
	cap int
	// pruned is set once it has been caught lacking history.
	pruned *prunedHistory
	// losesAnswers says that it has been caught answering with no logs now and then.
	losesAnswers bool
	// verdicts counts the changes to the three fields above, and to its span.
	verdicts int
	// failedChecks counts the checks that it did not answer, though it might have at another time.
	failedChecks int
	// receiptsPutOff counts the answers in a row that were put off for want of a block's receipts.
	receiptsPutOff int

	// supplied is the blocks, and origins the answers, that have been believed.
	supplied *blockRange
	origins  []Origin
	// widest is the widest range that has been believed.
	widest uint64
	// firstLooseEmpty is the lowest block of an empty answer from before it was known to give wrong ones.
	firstLooseEmpty *uint64

	history  historyProbes
	width    widthProbes
	sampling sampling
}

type prunedHistory struct {
	// through is the highest block for which the endpoint is not to be asked.
	through uint64
	failure *Failure
}

type blockRange struct{ from, to uint64 }

// observe takes in what an answer about final blocks shows that the endpoint can do.
func (t *trust) observe(a *logsAnswer) {
	if len(a.logs) == 0 {
		return
	}

	first, last := a.logs[0], a.logs[len(a.logs)-1]
	t.longest = max(t.longest, len(a.logs))
	t.forward = max(t.forward, last.Block-a.filter.From+1)
	t.backward = max(t.backward, a.filter.To-first.Block+1)

	if t.earliest == nil || first.Block < t.earliest.Block {
		t.earliest = &first
	}
	if t.latest == nil || last.Block > t.latest.Block {
		t.latest = &last
	}
}

// mayBeCut reports whether a list of count logs may have been cut short. A round number may
// always be, since a balancer can have nodes with and without a cap.
func (t *trust) mayBeCut(count int) bool {
	return count > 0 && (count >= t.longest || isRound(count))
}

func isRound(count int) bool {
	return count%100 == 0
}

// widestBlind is the widest range to ask for. Without a witness no width can be tried, so ranges
// then grow slowly enough for a log to turn up at their ends.
func (t *trust) widestBlind() uint64 {
	if t.latest != nil || t.supplied == nil {
		return math.MaxUint64
	}
	return max(blindWidth, (t.supplied.to-t.supplied.from)/4)
}

// supply notes that an answer has been believed.
func (t *trust) supply(a *logsAnswer) {
	f := &a.filter
	if t.supplied == nil {
		t.supplied = &blockRange{from: f.From, to: f.To}
	}
	t.supplied.from = min(t.supplied.from, f.From)
	t.supplied.to = max(t.supplied.to, f.To)
	t.widest = max(t.widest, f.width())

	if len(t.origins) == maxRemembered {
		t.origins = t.origins[1:]
	}
	t.origins = append(t.origins, a.origin)
}

// Checks says how a run's answers of logs were checked.
type Checks struct {
	// Answers counts the answers that were believed, and Checked those of them that were asked for again, whole or in part.
	Answers int `json:"answers"`
	Checked int `json:"checked"`
	// Elsewhere counts the checks that went to another endpoint than the answer did.
	Elsewhere int `json:"at_another_endpoint"`
	// Calls counts the calls that were made only to check.
	Calls int `json:"calls"`
	// Unwitnessed is the number of blocks at the start of the range that lie below every log that an endpoint returned.
	Unwitnessed uint64 `json:"unwitnessed_blocks"`
	// Findings has a sentence for each time that an endpoint was contradicted.
	Findings []string `json:"findings,omitempty"`
}

func (c *Client) checksLogs() bool {
	return c.options.Checks && !c.options.LogsProven
}

// Checks returns how answers have been checked so far, or nil if they are not.
func (c *Client) Checks() *Checks {
	if !c.checksLogs() {
		return nil
	}

	checks := c.checks
	for _, ep := range c.endpoints {
		t := &ep.trust
		if t.supplied == nil {
			continue
		}

		end := t.supplied.to + 1
		if t.earliest != nil {
			end = min(end, t.earliest.Block)
		}
		checks.Unwitnessed = max(checks.Unwitnessed, end-min(end, t.supplied.from))
	}
	return &checks
}

// NoteFinal tells the client that a block is final, so that checks may look as far as that.
func (c *Client) NoteFinal(block uint64) {
	c.lastFinal = max(c.lastFinal, block)
}

// askAndCheck makes one try, and fails it unless the answer can be believed.
func (q *logsQuery) askAndCheck() (*logsAnswer, *Failure) {
	c, ep := q.client, q.attempt.endpoint
	verdictsBefore := ep.trust.verdicts

	answer, failure := q.ask()
	if failure != nil || !c.checksLogs() {
		return answer, failure
	}

	if c.head.unfinal {
		failure = q.checkUnfinal(answer)
	} else {
		failure = q.checkFinal(answer)
	}
	// Checks take time, in which another task may have caught the endpoint.
	if failure == nil && ep.trust.verdicts != verdictsBefore {
		failure = failuref(Contradicted, "it was contradicted while this answer was under way")
	}
	if failure != nil {
		q.doubted = true
		q.contradicted = failure.Class == Contradicted
		c.world.Journal.Reject(answer.origin.response, failure.Words)
		return answer, failure
	}

	if !c.head.unfinal {
		ep.trust.supply(answer)
		c.checks.Answers++
	}
	return answer, nil
}

func (q *logsQuery) checkFinal(a *logsAnswer) *Failure {
	c, t := q.client, &a.origin.endpoint.trust
	mayBeCut := t.mayBeCut(a.count)
	t.observe(a)

	if failure := c.checkHistory(a); failure != nil {
		return failure
	}
	if failure := c.checkWidth(a); failure != nil {
		return failure
	}

	if len(a.logs) == 0 {
		return q.checkEmpty(a)
	}
	return q.checkList(a, mayBeCut)
}
