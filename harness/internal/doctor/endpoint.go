package doctor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rpc"
)

// endpoint is one provider under examination.
type endpoint struct {
	ctx    context.Context
	nest   *nest.Nest
	name   string
	client rpc.Plain
	pause  time.Duration

	head uint64
	// final is nil if the endpoint lacks the finalized tag.
	final *uint64
	// oldest is a log of the oldest block for which it gave one, or nil.
	oldest *logEntry
}

// patiently waits out a little trouble, which is no limit.
func (e *endpoint) patiently(try func() error) error {
	const retries = 2
	for retry := 0; ; retry++ {
		err := try()
		if err == nil || retry == retries {
			return err
		}
		if class := rpc.ClassOf(err); class != rpc.RateLimited && class != rpc.Transient {
			return err
		}

		select {
		case <-e.ctx.Done():
			return err
		case <-time.After(e.pause << retry):
		}
	}
}

// ask makes one call.
func ask[T any](e *endpoint, method string, params ...any) (result T, err error) {
	err = e.patiently(func() error { return e.client.Call(e.ctx, &result, method, params...) })
	return result, err
}

// quantity is a number in JSON-RPC. It is read however a provider pads it.
type quantity uint64

func (q quantity) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "%#x", uint64(q)), nil }

func (q *quantity) UnmarshalJSON(text []byte) error {
	if string(text) == "null" {
		return nil
	}
	n, err := strconv.ParseUint(strings.Trim(string(text), `"`), 0, 64)
	*q = quantity(n)
	return err
}

type header struct {
	Number       quantity
	Hash         string
	LogsBloom    string
	Transactions []json.RawMessage
}

func (e *endpoint) header(block uint64) (header, error) {
	return ask[header](e, "eth_getBlockByNumber", quantity(block), false)
}

// greet checks the endpoint's chain, and learns its head and its final block.
func (e *endpoint) greet() error {
	chain, err := ask[quantity](e, "eth_chainId")
	if err != nil {
		return err
	}
	if uint64(chain) != e.nest.ChainID {
		return fmt.Errorf("it serves chain %d, but the nest's chain_id is %d", chain, e.nest.ChainID)
	}

	head, err := ask[quantity](e, "eth_blockNumber")
	if err != nil {
		return err
	}
	e.head = uint64(head)

	if final, err := ask[header](e, "eth_getBlockByNumber", "finalized", false); err == nil {
		e.final = new(uint64(final.Number))
	}
	return nil
}

// settled is the last block that will not change.
func (e *endpoint) settled() uint64 {
	if e.final != nil {
		return *e.final
	}

	depth := uint64(64)
	if e.nest.Finality != nil {
		depth = *e.nest.Finality
	}
	depth = max(depth, nest.ChainByID(e.nest.ChainID).Depth)
	return e.head - min(e.head, depth)
}

// history is the settled blocks that the nest wants.
func (e *endpoint) history() (first, last uint64) {
	last = e.settled()
	return min(e.nest.FirstBlock(), last), last
}

// largest returns the highest n from 1 to limit for which works holds, to within
// a hundredth, or zero. It goes up by tens and then narrows down, so that it asks
// few questions and no huge one first.
func largest(limit uint64, works func(n uint64) bool) uint64 {
	good := uint64(0)
	bad := limit + 1
	try := func(n uint64) {
		if works(n) {
			good = n
		} else {
			bad = n
		}
	}

	for n := uint64(1); good < limit && bad > limit; n = min(10*n, limit) {
		try(n)
	}
	for good > 0 && bad <= limit && bad-good > max(1, good/100) {
		try(good + (bad-good)/2)
	}
	return good
}

// isNull reports whether a call failed only in that its result was null.
func isNull(err error) bool {
	refusal, ok := errors.AsType[*rpc.Refusal](err)
	return ok && refusal.Null
}
