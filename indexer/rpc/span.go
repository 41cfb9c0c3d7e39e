package rpc

import "math"

// spanLimit is the widest range of logs to ask an endpoint for.
//
// A limit that the endpoint states is kept. Any other refusal may come from the
// density of logs, so wider ranges are tried again: the more cautiously, the more
// often that has failed.
type spanLimit struct {
	// blocks is the width to ask for now. It never passes hard.
	blocks, hard uint64
	// refused is the width that was last refused.
	refused uint64
	// caution divides the step by which blocks grows.
	caution uint64
}

func newSpanLimit() spanLimit {
	return spanLimit{blocks: math.MaxUint32, hard: math.MaxUint32, caution: 1}
}

// fix sets a limit that is known for certain.
func (l *spanLimit) fix(blocks uint64) {
	l.hard = min(l.hard, blocks)
	l.blocks = min(l.blocks, l.hard)
}

// refuse notes that a range of asked blocks was too wide, and returns how many to try.
// stated is the endpoint's own limit and suggested a width that should work; either may be zero.
func (l *spanLimit) refuse(asked, stated, suggested uint64) uint64 {
	next := max(1, asked/2)
	switch {
	case stated > 0 && stated < asked:
		next = stated
		l.hard = min(l.hard, stated)
	case stated == asked && stated > 1 && l.hard >= stated:
		// The endpoint counts the ends of a range differently.
		next = stated - 1
		l.hard = next
	}

	// A suggestion is about the logs of these blocks, so other windows are narrowed less.
	forOthers := next
	mostCaution := uint64(64)
	if suggested > 0 && suggested < asked {
		next = suggested
		forOthers = min(max(suggested, asked/2), l.hard)
		mostCaution = 4
	}

	// A wider request than l.blocks was sent before the last refusal was known, and says nothing new.
	if asked <= l.blocks {
		l.caution = min(2*l.caution, mostCaution)
		l.refused = asked
	}
	l.blocks = min(l.blocks, forOthers)
	return min(next, l.hard)
}

// serve notes that a range of asked blocks was answered in good time.
func (l *spanLimit) serve(asked uint64) {
	if asked >= l.refused {
		l.caution = max(1, l.caution/2)
	}

	wider := asked + max(1, asked/l.caution)
	l.blocks = min(max(l.blocks, wider), l.hard)
}
