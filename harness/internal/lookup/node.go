package lookup

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/common/math"

	"github.com/mynah-indexer/mynah/indexer/rpc"
)

// nodeTimeout bounds all the calls of one look-up.
const nodeTimeout = time.Minute

// ChainID asks a node which chain it serves.
func ChainID(ctx context.Context, node rpc.Plain) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, nodeTimeout)
	defer cancel()

	var id math.HexOrDecimal64
	err := node.Call(ctx, &id, "eth_chainId")
	return uint64(id), err
}

// Deployment searches for the first block at which an address has code. That takes a node with old state.
func Deployment(ctx context.Context, node rpc.Plain, address common.Address) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, nodeTimeout)
	defer cancel()

	var head math.HexOrDecimal64
	if err := node.Call(ctx, &head, "eth_blockNumber"); err != nil {
		return 0, err
	}
	deployed, err := hasCode(ctx, node, address, uint64(head))
	if err != nil {
		return 0, err
	}
	if !deployed {
		return 0, errors.New("the address has no code on this chain")
	}

	// The address has code at block high, and none below block low.
	low, high := uint64(0), uint64(head)
	for low < high {
		middle := low + (high-low)/2
		deployed, err := hasCode(ctx, node, address, middle)
		switch {
		case err != nil:
			return 0, err
		case deployed:
			high = middle
		default:
			low = middle + 1
		}
	}

	if err := checkNoEarlierLogs(ctx, node, address, high); err != nil {
		return 0, err
	}
	return high, nil
}

func hasCode(ctx context.Context, node rpc.Plain, address common.Address, block uint64) (bool, error) {
	var code hexutil.Bytes
	err := node.Call(ctx, &code, "eth_getCode", address, hexutil.Uint64(block))
	return len(code) > 0, err
}

// checkNoEarlierLogs catches a node that has pruned its state and says that there was no code.
func checkNoEarlierLogs(ctx context.Context, node rpc.Plain, address common.Address, first uint64) error {
	const blocksChecked = 1000
	if first == 0 {
		return nil
	}

	filter := map[string]any{
		"address":   []common.Address{address},
		"fromBlock": hexutil.Uint64(first - min(first, blocksChecked)),
		"toBlock":   hexutil.Uint64(first - 1),
	}
	var logs []struct{ BlockNumber math.HexOrDecimal64 }
	_ = node.Call(ctx, &logs, "eth_getLogs", filter) // A node that refuses the range shows nothing either way.
	if len(logs) > 0 {
		return fmt.Errorf("the endpoint knows no code before block %d, but the address logs in block %d", first, logs[0].BlockNumber)
	}
	return nil
}
