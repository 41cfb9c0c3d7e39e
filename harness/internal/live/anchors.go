package live

import (
	"context"
	"encoding/json"

	"github.com/ethereum/go-ethereum/common/hexutil"

	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rpc"
	"github.com/mynah-indexer/mynah/indexer/source"
	"github.com/mynah-indexer/mynah/tapes"
)

// anchorsOn returns final blocks whose hashes a tape has: the last of its range, and the last with a log.
// An endpoint must have them too before its answers may join the tape's. What cannot be read is left out.
func anchorsOn(ctx context.Context, tape *tapes.Tape) []evm.Link {
	covered := tape.Range()
	if covered == nil {
		return nil
	}
	node := rpc.Plain{URL: "http://tape", Transport: tape.Replayer()}

	var anchors []evm.Link
	var header struct{ Hash evm.Hash }
	if node.Call(ctx, &header, "eth_getBlockByNumber", hexutil.Uint64(covered.To), false) == nil {
		anchors = append(anchors, evm.Link{Number: covered.To, Hash: header.Hash})
	}

	latest := tape.Latest()
	files, err := latest.Files()
	if err != nil {
		return anchors
	}
	n, err := nest.LoadFor(nest.Bundle(files), nest.Stamp{Identity: latest.Nest, Decoding: latest.Decoding})
	if err != nil {
		return anchors
	}

	// Ever wider ranges are searched, from the end down.
	for end, width := covered.To+1, uint64(1); end > covered.From; width *= 2 {
		start := end - min(width, end-covered.From)
		if last := lastWithLog(ctx, node, source.Filters(n, start, end-1)); last != nil {
			return append(anchors, *last)
		}
		end = start
	}
	return anchors
}

func lastWithLog(ctx context.Context, node rpc.Plain, filters []rpc.Filter) *evm.Link {
	for _, filter := range filters {
		var logs []struct {
			BlockNumber hexutil.Uint64
			BlockHash   evm.Hash
			Removed     bool
		}
		results, err := node.Batch(ctx, "eth_getLogs", filter.Params())
		if err != nil || json.Unmarshal(results[0], &logs) != nil || len(logs) == 0 {
			continue
		}

		if last := logs[len(logs)-1]; !last.Removed {
			return &evm.Link{Number: uint64(last.BlockNumber), Hash: last.BlockHash}
		}
	}
	return nil
}
