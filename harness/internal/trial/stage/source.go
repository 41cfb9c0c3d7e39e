package stage

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"

	"github.com/ethereum/go-ethereum/common/hexutil"

	"github.com/mynah-indexer/mynah/harness/sim"
	"github.com/mynah-indexer/mynah/tapes"
)

// Span narrows a source to some of its blocks. An end that is nil is the source's own.
type Span struct{ From, To *uint64 }

// FromTape reads what a tape knows. The tape must stay open while the chain is in use, since it
// answers contract calls and IPFS requests.
//
// A tape that was recorded from another program states no range. It then covers the blocks from
// its first log to its last.
func FromTape(ctx context.Context, tape *tapes.Tape, chainID uint64, span Span) (*History, error) {
	if covered := tape.Range(); covered != nil {
		span.From = new(max(*cmp.Or(span.From, &covered.From), covered.From))
		span.To = new(min(*cmp.Or(span.To, &covered.To), covered.To))
		if err := checkSpan(*span.From, *span.To); err != nil {
			return nil, err
		}
	}

	found := newCollector(*cmp.Or(span.To, new(uint64(math.MaxUint64))))
	for entry, err := range tape.Entries() {
		if err = cmp.Or(err, context.Cause(ctx)); err != nil {
			return nil, err
		}
		if entry.Exchange == nil || tape.Rejected(entry) {
			continue
		}
		if err := found.addExchange(tape, entry); err != nil {
			return nil, err
		}
	}

	history := &History{ChainID: chainID, state: tape.Replayer()}
	history.blocks = found.canonical(history.state)

	withLogs := history.blocksWithLogs()
	if len(withLogs) == 0 {
		return nil, fmt.Errorf("%w: %s has none in this range", ErrTooFewLogs, tape.Name())
	}
	history.From = *cmp.Or(span.From, &withLogs[0])
	history.To = *cmp.Or(span.To, &withLogs[len(withLogs)-1])
	return history, checkSpan(history.From, history.To)
}

func (c *collector) addExchange(tape *tapes.Tape, entry *tapes.Entry) error {
	calls := entry.Calls()
	var body []byte
	for _, answer := range entry.Exchange.Answers {
		if answer.Kind == tapes.Failed || answer.IsError || answer.Kind == tapes.Body || answer.Pinned && answer.First > c.last {
			continue
		}

		// A body is read only if it has an answer of use.
		if body == nil {
			var err error
			body, err = tape.Body(entry)
			if err != nil {
				return err
			}
		}
		if err := c.add(calls[answer.Call].Method, body[answer.Start:answer.End]); err != nil {
			return fmt.Errorf("%s, record %d: %w", tape.Name(), entry.Number, err)
		}
	}
	return nil
}

// FromSynthetic reads the final blocks of a generated chain.
func FromSynthetic(ctx context.Context, chain *sim.Chain, span Span) (*History, error) {
	history := &History{
		ChainID: chain.ID(),
		From:    max(1, *cmp.Or(span.From, new(uint64))),
		To:      min(chain.Blocks, *cmp.Or(span.To, &chain.Blocks)),
		state:   sim.Node{Chain: chain},
	}
	if err := checkSpan(history.From, history.To); err != nil {
		return nil, err
	}

	// The blocks before the range are read too, because they may create a factory's children.
	found := newCollector(history.To)
	fetch := func(method string, params ...json.RawMessage) error {
		result, err := ask(history.state, method, params...)
		if err != nil {
			return err
		}
		return found.add(method, result)
	}
	for number := hexutil.Uint64(0); uint64(number) <= history.To; number++ {
		name := encode(number)
		err := cmp.Or(context.Cause(ctx), fetch("eth_getBlockByNumber", name, encode(true)), fetch("eth_getBlockReceipts", name))
		if err != nil {
			return nil, err
		}
	}

	history.blocks = found.canonical(history.state)
	return history, nil
}
