package rpc

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ethereum/go-ethereum/common/hexutil"

	"github.com/mynah-indexer/mynah/indexer/env"
	"github.com/mynah-indexer/mynah/indexer/evm"
)

// traceDialect is one of the two ways to ask for traces. parsetraces.go describes them.
type traceDialect int

const (
	nestedDialect traceDialect = iota
	flatDialect
)

func (d traceDialect) other() traceDialect { return 1 - d }

// TraceMethods lists the methods that ask for traces.
var TraceMethods = []string{"debug_traceBlockByNumber", "debug_traceBlockByHash", "trace_block"}

// Traces returns the frames of each block, which must have its transactions. The frames point
// into those. Each endpoint is asked in the dialect that it serves. The budget is as for Blocks.
//
// A block's traces are large and slow to make, so each block gets a request of its own.
func (c *Client) Traces(blocks []evm.Block, budget int) (Fetched[[]evm.Frame], error) {
	all := Fetched[[]evm.Frame]{Values: make([][]evm.Frame, len(blocks))}

	err := c.loop.Each(len(blocks), c.options.Concurrency, func(i int) error {
		if len(blocks[i].Transactions) == 0 {
			return nil
		}
		if budget > 0 && all.Bytes > budget {
			return ErrOverBudget
		}

		q := c.newTracesQuery(&blocks[i])
		if err := q.fetch(); err != nil {
			return err
		}
		all.Values[i] = q.frames
		all.Bytes += q.bytes
		return nil
	})
	return all, err
}

// tracesQuery gets one block's frames, over as many tries as that takes.
type tracesQuery struct {
	client  *Client
	attempt *attempt
	block   *evm.Block
	tries   map[*endpoint]*dialectTries
	// misfits counts the answers that did not fit the block.
	misfits int

	frames []evm.Frame
	bytes  int
}

// dialectTries is how a query has fared on one endpoint.
type dialectTries struct {
	next traceDialect
	// refusals has, by dialect, a failure that asking again in that dialect would not mend.
	refusals [2]*Failure
}

func (c *Client) newTracesQuery(block *evm.Block) *tracesQuery {
	what := fmt.Sprintf("debug_traceBlockByNumber or trace_block for block %d", block.Number)
	return &tracesQuery{client: c, attempt: c.newAttempt("traces", what), block: block, tries: map[*endpoint]*dialectTries{}}
}

func (q *tracesQuery) fetch() error {
	for {
		if err := q.attempt.acquire(); err != nil {
			return err
		}

		ep := q.attempt.endpoint
		if q.tries[ep] == nil {
			q.tries[ep] = &dialectTries{next: ep.traces}
		}
		dialect := q.tries[ep].next

		failure := q.ask(dialect)
		if failure == nil {
			q.attempt.succeeded()
			ep.traces = dialect
			return nil
		}
		if err := q.recover(q.tries[ep], failure); err != nil {
			return err
		}
	}
}

// call asks by hash where the block can still change. Not every node takes a hash for
// trace_block, but its answer says which block it is of.
func (q *tracesQuery) call(dialect traceDialect) call {
	const tracer = `{"tracer":"callTracer"}`

	switch {
	case dialect == flatDialect:
		return call{method: "trace_block", params: fmt.Appendf(nil, `["%#x"]`, q.block.Number)}
	case q.client.head.unfinal:
		return call{method: "debug_traceBlockByHash", params: fmt.Appendf(nil, `["%s",%s]`, q.block.Hash.Hex(), tracer)}
	default:
		return call{method: "debug_traceBlockByNumber", params: fmt.Appendf(nil, `["%#x",%s]`, q.block.Number, tracer)}
	}
}

// ask makes one try on the endpoint that is held.
func (q *tracesQuery) ask(dialect traceDialect) *Failure {
	x := exchange[[]reportedFrame]{calls: []call{q.call(dialect)}, parse: (*scanner).callTraces}
	if dialect == flatDialect {
		x.parse = (*scanner).flatTraces
	}

	x.judge = func(replies []reply[[]reportedFrame]) *Failure {
		if replies[0].failure != nil {
			return nil
		}
		defer releaseFrames(replies[0].value)

		var err error
		q.frames, err = framesOf(q.block, replies[0].value)
		switch {
		case errors.Is(err, errIncomplete):
			return failuref(Malformed, "%v", err)
		case err != nil:
			return failuref(Contradicted, "its traces do not fit block %d: %v", q.block.Number, err)
		}
		return nil
	}

	x.send(q.attempt)
	q.bytes = x.size
	return x.firstFailure()
}

// refusalClasses are the failures after which the other dialect is tried at once, and at no cost to the endpoint's standing.
var refusalClasses = []Class{UnsupportedMethod, InvalidRequest, Unauthorized, Unknown, Malformed}

// recover prepares the next try. The dialects take turns, until one has been refused.
func (q *tracesQuery) recover(tries *dialectTries, failure *Failure) error {
	a := q.attempt
	if failure.Class == Oversized && !a.large {
		a.large = true
		return nil
	}

	used, other := tries.next, tries.next.other()
	isRefusal := slices.Contains(refusalClasses, failure.Class) || env.IsMiss(failure.permanent)
	if tries.refusals[other] == nil {
		tries.next = other
		if isRefusal {
			tries.refusals[used] = failure
			return nil
		}
	} else if isRefusal {
		failure = moreTelling(tries.refusals[other], failure)
		*tries = dialectTries{next: other}
	}

	if err := a.failed(failure); err != nil {
		return err
	}

	// If nothing fits the block, it may be the block that is of another fork.
	if failure.Class == Contradicted {
		q.misfits++
	}
	if q.misfits > len(q.client.endpoints) {
		return &misfitError{words: a.endpoint.name + ": " + failure.Words}
	}
	return nil
}

// moreTelling picks which of the two dialects' refusals to report.
func moreTelling(first, second *Failure) *Failure {
	if first.Class == UnsupportedMethod || second.permanent != nil && first.permanent == nil {
		return second
	}
	return first
}

// misfitError is the ErrContradicted of traces that do not fit their block.
type misfitError struct{ words string }

func (e *misfitError) Error() string { return e.words }
func (e *misfitError) Unwrap() error { return ErrContradicted }

// repeatTraces also asks for the blocks, to check the traces against. It may ask in the other
// dialect than the call's, and the other client then turns to that one.
func (c *Client) repeatTraces(params [][]byte) error {
	numbers, err := parseEach(params, func(number *uint64) []any { return []any{(*hexutil.Uint64)(number)} })
	if err != nil {
		return err
	}
	slices.Sort(numbers)

	blocks, err := c.Blocks(numbers, true, 0)
	if err != nil {
		return err
	}
	_, err = c.Traces(blocks.Values, 0)
	return err
}
