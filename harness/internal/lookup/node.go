package lookup

import (
	"context"
	"errors"
	"fmt"
	"math/big"
	"sort"
	"time"

	"github.com/ethereum/go-ethereum"
	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/ethclient"
)

func withNode(ctx context.Context, endpoint string, ask func(context.Context, *ethclient.Client) (uint64, error)) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	node, err := ethclient.DialContext(ctx, endpoint)
	if err != nil {
		return 0, withoutURL(err)
	}
	defer node.Close()
	n, err := ask(ctx, node)
	return n, withoutURL(err)
}

// ChainID asks an endpoint which chain it serves.
func ChainID(ctx context.Context, endpoint string) (uint64, error) {
	return withNode(ctx, endpoint, func(ctx context.Context, node *ethclient.Client) (uint64, error) {
		id, err := node.ChainID(ctx)
		if err != nil {
			return 0, err
		}
		return id.Uint64(), nil
	})
}

// Deployment searches for the first block at which an address has code. That takes an endpoint with old state.
func Deployment(ctx context.Context, endpoint string, address common.Address) (uint64, error) {
	return withNode(ctx, endpoint, func(ctx context.Context, node *ethclient.Client) (uint64, error) {
		head, err := node.BlockNumber(ctx)
		hasCode := func(block int) bool {
			var code []byte
			if err == nil {
				code, err = node.CodeAt(ctx, address, big.NewInt(int64(block)))
			}
			return len(code) > 0
		}
		if !hasCode(int(head)) && err == nil {
			return 0, errors.New("the address has no code on this chain")
		}
		first := int64(sort.Search(int(head), hasCode))
		if err != nil || first == 0 {
			return 0, err
		}
		// A node that has pruned its state may say that there was no code. Too late a start would lose rows in silence.
		logs, _ := node.FilterLogs(ctx, ethereum.FilterQuery{Addresses: []common.Address{address}, FromBlock: big.NewInt(max(first-1000, 0)), ToBlock: big.NewInt(first - 1)})
		if len(logs) > 0 {
			return 0, fmt.Errorf("the endpoint knows no code before block %d, but the address logs in block %d", first, logs[0].BlockNumber)
		}
		return uint64(first), nil
	})
}
