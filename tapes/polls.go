package tapes

import (
	"strings"
	"sync"
)

// polls holds the answers to another program's questions that change with time:
// its filters' changes, the head, and whatever it asked about the latest block.
// No one of them is the fact, so they are given in the order in which they came.
type polls struct {
	mu        sync.Mutex
	questions map[string]*poll
}

type poll struct {
	answers []answerAt
	// refused says that the only answer is an error.
	refused bool
	// next is the answer to give next. It stops one past the end.
	next int
}

type answerAt struct{ record, position int32 }

// ReplayPolls makes the replayer answer in the recorded order the questions
// whose answers change with time, such as eth_getFilterChanges and
// eth_blockNumber. This covers only sessions that recorded another program.
// It must be called before the first request.
func (r *Replayer) ReplayPolls() error {
	p := &polls{questions: map[string]*poll{}}
	for _, s := range r.tape.Sessions() {
		if s.isIndexers() {
			continue
		}
		for e, err := range r.tape.entries(s.first, s.last) {
			if err != nil {
				return err
			}
			if e.Exchange != nil && r.tape.standing(e) == believed {
				p.add(e)
			}
		}
	}

	r.polls = p
	return nil
}

func (p *polls) add(e *Entry) {
	calls := e.Calls()
	for position, a := range e.Exchange.Answers {
		if a.Kind == Body || a.Call >= len(calls) || !calls[a.Call].ChangesWithTime() {
			continue
		}

		key := a.question()
		at := answerAt{record: int32(e.Number), position: int32(position)}
		refused := a.Kind == Failed && a.IsError

		// A provider's passing trouble is not played again: an error is kept only while there is no result.
		switch q := p.questions[key]; {
		case q == nil || q.refused:
			p.questions[key] = &poll{answers: []answerAt{at}, refused: refused}
		case !refused:
			q.answers = append(q.answers, at)
		}
	}
}

// ChangesWithTime holds unless a call names its blocks, or a transaction, by number or hash.
func (c Call) ChangesWithTime() bool {
	_, pinned := c.block()
	_, isLogs := c.logFilter()
	byTransaction := c.Method == "eth_getTransactionReceipt" || c.Method == "eth_getTransactionByHash"
	_, tracesByNumber := c.tracedBlock()
	isTraces := tracesByNumber || c.Method == traceByHash
	return !pinned && !isLogs && !byTransaction && !isTraces && c.blockHash() == ""
}

// IsPoll reports whether the replayer will answer a call from the recorded order.
func (r *Replayer) IsPoll(c Call) bool {
	if r.polls == nil {
		return false
	}
	r.polls.mu.Lock()
	defer r.polls.mu.Unlock()

	q := r.polls.questions[c.key()]
	if q == nil {
		return false
	}
	// A filter's id can be given out only once.
	makesFilter := strings.HasPrefix(c.Method, "eth_new") && strings.HasSuffix(c.Method, "Filter")
	return !makesFilter || q.next < len(q.answers)
}

// answerPoll gives the next recorded answer to a question. After the last, a
// filter has no more changes, and any other question keeps its last answer.
func (a answerer) answerPoll(c Call) (bool, error) {
	p := a.replayer.polls
	if p == nil || len(p.questions) == 0 {
		return false, nil
	}
	q := p.questions[c.key()]
	if q == nil {
		return false, nil
	}

	p.mu.Lock()
	turn := q.next
	q.next = min(q.next+1, len(q.answers))
	p.mu.Unlock()

	if turn == len(q.answers) && c.Method == "eth_getFilterChanges" {
		a.out.add(`"result":[]`)
		return true, nil
	}

	at := q.answers[min(turn, len(q.answers)-1)]
	found, err := a.facts.tape.factAt(at.record, at.position)
	if err != nil {
		return false, err
	}
	a.out.addMember(found, nil)
	return true, nil
}
