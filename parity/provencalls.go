package parity

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/ethereum/go-ethereum/common/hexutil"

	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/parity/reference"
	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/tapes"
)

// BuiltinWithCalls is Builtin for a tape that lacks the answers to some contract calls, because
// its recording proved them wrong. It is given the proven results of those.
func BuiltinWithCalls(ctx context.Context, tape *tapes.Tape, n *nest.Nest, d *segment.Dataset, proven map[evm.Call]evm.CallResult) ([]reports.Check, error) {
	b := ofSealed(tape, n, d)
	b.provenCalls = proven
	return b.compareCovered(ctx, blockRange{from: d.FromBlock, to: d.SealedThrough})
}

// withCalls is a source that answers some eth_calls itself.
type withCalls struct {
	reference.Source
	proven map[evm.Call]evm.CallResult
}

func (s withCalls) Call(method string, params ...any) (json.RawMessage, error) {
	if method != "eth_call" || len(s.proven) == 0 {
		return s.Source.Call(method, params...)
	}

	var request struct {
		To   evm.Address
		Data hexutil.Bytes
	}
	var block hexutil.Uint64
	text, err := json.Marshal(params)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(text, &[]any{&request, &block}); err != nil {
		return nil, err
	}

	result, isProven := s.proven[evm.Call{Block: uint64(block), To: request.To, Data: string(request.Data)}]
	switch {
	case !isProven:
		return s.Source.Call(method, params...)
	case result.Reverted:
		return nil, reference.ErrReverted
	default:
		return fmt.Appendf(nil, `"0x%x"`, result.Data), nil
	}
}
