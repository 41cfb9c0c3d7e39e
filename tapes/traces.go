package tapes

import (
	"bytes"
	"fmt"
)

// On a tape, an answer of traces is a plain value: the stored index does not say which block
// it is of, and that index cannot change. This file works the block out from the call, so that
// traces too can be replayed by a block's number or its hash, and never from an orphan.

const (
	traceByNumber = "debug_traceBlockByNumber"
	traceByHash   = "debug_traceBlockByHash"
	// traceFlat is the other dialect. Its answers name their block's hash.
	traceFlat = "trace_block"

	methodNotFound = -32601
)

// tracedBlock returns the number of the block that a call for traces names, if it gives one.
func (c Call) tracedBlock() (uint64, bool) {
	if c.Method != traceByNumber && c.Method != traceFlat {
		return 0, false
	}
	args := c.args()
	if len(args) == 0 || len(args[0]) == hashLength+len(`""`) {
		return 0, false
	}
	return parseQuantity(args[0])
}

// tracing returns the call with another method and block, and the same tracer.
func (c Call) tracing(method, block string) Call {
	args := []any{block}
	for _, arg := range c.args()[1:] {
		args = append(args, arg)
	}
	return newCall(method, args...)
}

// addFlatTraces indexes a record's answers to trace_block by their blocks. During a reorg
// one such call has several answers, of which the latest may be an orphan's.
func (x *index) addFlatTraces(e *Entry) {
	if !bytes.Contains(e.Request, []byte(traceFlat)) {
		return
	}

	calls := e.Calls()
	for _, a := range e.Exchange.Answers {
		if a.Kind != Value || a.Call >= len(calls) || calls[a.Call].Method != traceFlat {
			continue
		}
		if number, ok := calls[a.Call].tracedBlock(); ok {
			x.flatTraces.add(interval{first: number, last: number, record: e.Number})
		}
	}
}

// flatTraces returns the latest answer to a call of trace_block that is not an orphan's, or nil.
func (v facts) flatTraces(number uint64, key string) (*fact, error) {
	held := lease{tape: v.tape}
	defer held.release()

	records := v.tape.overlapping(&v.tape.index.flatTraces, number, number, believed)
	for _, record := range records {
		e, err := v.tape.cachedEntry(record)
		if err != nil {
			return nil, err
		}

		for i := range e.Exchange.Answers {
			found := &fact{Answer: &e.Exchange.Answers[i], entry: e}
			if found.Key != key || found.Kind != Value {
				continue
			}

			text, err := held.text(found)
			if err != nil {
				return nil, err
			}
			if _, _, orphaned := v.place(hexAt(firstElement(text), "blockHash")); !orphaned {
				return found, nil
			}
		}
	}
	return nil, nil
}

// nestedTraces returns the traces of a numbered block, however the recorded call named that block, or nil.
func (v facts) nestedTraces(number uint64, c Call) (*fact, error) {
	hash, known, err := v.hashAt(number)
	if err != nil {
		return nil, err
	}

	if known {
		found, err := v.byKey(c.tracing(traceByHash, hash).key())
		if err != nil || found.isGood() {
			return found, err
		}
	}
	return v.byKey(c.tracing(traceByNumber, quantity(number)).key())
}

// lookUpTraces is lookUp for a call of one of the three methods.
func (a answerer) lookUpTraces(c Call) (*fact, error) {
	number, numbered := c.tracedBlock()
	switch {
	case numbered && c.Method == traceByNumber:
		return a.facts.nestedTraces(number, c)
	case numbered:
		found, err := a.facts.flatTraces(number, c.key())
		if found != nil || err != nil {
			return found, err
		}
	}

	same, err := a.facts.byKey(c.key())
	switch {
	case err != nil || numbered && same.isGood():
		return nil, err // It is an orphan's.
	case same.isGood() || c.Method != traceByHash || len(c.args()) == 0:
		return same, nil
	}

	number, known, err := a.canonicalNumber(unquoteHex(c.args()[0]))
	if !known {
		return same, err
	}
	byNumber, err := a.facts.nestedTraces(number, c)
	if err != nil || byNumber.isGood() {
		return byNumber, err
	}
	return same, nil
}

// answerTraces is answer for a call of one of the three methods.
func (a answerer) answerTraces(c Call) (lacking []Call, err error) {
	found, err := a.lookUpTraces(c)
	switch {
	case err != nil:
		return nil, err
	case found.isGood() || found != nil && !a.replayer.Lacking:
		a.out.addMember(found, nil)
		return nil, nil
	case !a.replayer.Lacking:
		return []Call{c}, nil
	}

	// A caller that would go and fetch the traces is sent to the other dialect, if the tape has that.
	number, _ := c.tracedBlock()
	other := newCall(traceFlat, quantity(number))
	if c.Method == traceFlat {
		other = newCall(traceByNumber, quantity(number), map[string]string{"tracer": "callTracer"})
	}
	found, err = a.lookUpTraces(other)
	if !found.isGood() {
		return []Call{c}, err
	}

	a.out.addError(methodNotFound, fmt.Sprintf("the method %s is not available for this block; use %s", c.Method, other.Method))
	return nil, nil
}

func (c Call) asksForTraces() bool {
	return c.Method == traceByNumber || c.Method == traceByHash || c.Method == traceFlat
}
