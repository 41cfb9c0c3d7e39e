package rpc

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/ethereum/go-ethereum/common/hexutil"

	"github.com/mynah-indexer/mynah/indexer/evm"
)

// Repeat makes calls that another Client would make, with all the usual checks,
// for the sake of whoever records the transport. It keeps no result.
func (c *Client) Repeat(method string, params [][]byte) error {
	switch method {
	case "eth_chainId", "eth_blockNumber":
		_, err := c.Head()
		return err
	case "eth_getLogs":
		return c.loop.Each(len(params), c.options.Concurrency, func(i int) error { return c.repeatLogs(params[i]) })
	case "eth_getBlockByNumber":
		return c.repeatBlocks(params)
	}
	return fmt.Errorf("%s cannot be repeated", method)
}

func (c *Client) repeatLogs(params []byte) error {
	var asked [1]filterJSON
	if err := json.Unmarshal(params, &asked); err != nil {
		return err
	}
	f := Filter{From: uint64(asked[0].From), Addresses: asked[0].Addresses, Topics: asked[0].Topics[0]}
	slices.SortFunc(f.Addresses, evm.Address.Cmp)
	last := uint64(asked[0].To)
	for f.To = last; f.From <= last; {
		_, err := c.AllLogs([]Filter{f})
		if narrow, ok := errors.AsType[*NarrowError](err); ok {
			f.To = narrow.To
		} else if err != nil {
			return err
		} else {
			f.From, f.To = f.To+1, last
		}
	}
	return nil
}

func (c *Client) repeatBlocks(params [][]byte) error {
	numbers := make([]uint64, len(params))
	for i, p := range params {
		if string(p) == finalizedParams {
			if _, err := c.Finalized(); !errors.Is(err, ErrNoFinalizedTag) {
				return err
			}
			return nil
		}
		if err := json.Unmarshal(p, &[]any{(*hexutil.Uint64)(&numbers[i])}); err != nil {
			return err
		}
	}
	_, _, err := c.Headers(numbers)
	return err
}
