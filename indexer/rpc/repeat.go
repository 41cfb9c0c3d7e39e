package rpc

import (
	"bytes"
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
	case "eth_getTransactionReceipt":
		return repeatEach(params, c.Receipts, func(hash *evm.Hash) []any { return []any{hash} })
	case "eth_getBlockReceipts":
		return c.repeatBlockReceipts(params)
	case "eth_call":
		calls := func(calls []evm.Call) (Fetched[evm.CallResult], error) { return c.Calls(calls, 0) }
		return repeatEach(params, calls, func(call *evm.Call) []any { return []any{(*callJSON)(call), (*hexutil.Uint64)(&call.Block)} })
	}
	return fmt.Errorf("%s cannot be repeated", method)
}

func (c *Client) repeatLogs(params []byte) error {
	var asked [1]filterJSON
	if err := json.Unmarshal(params, &asked); err != nil {
		return err
	}
	if asked[0].From == nil || asked[0].To == nil {
		return errors.New("only a range of logs can be repeated")
	}
	f := Filter{From: uint64(*asked[0].From), Addresses: asked[0].Addresses, Topics: asked[0].Topics[0]}
	slices.SortFunc(f.Addresses, evm.Address.Cmp)
	last := uint64(*asked[0].To)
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
	if string(params[0]) == finalizedParams {
		if _, err := c.Finalized(); !errors.Is(err, ErrNoFinalizedTag) {
			return err
		}
		return nil
	}
	fetch := func(numbers []uint64) (Fetched[evm.Block], error) {
		return c.Blocks(numbers, bytes.Contains(params[0], []byte("true")), 0)
	}
	return repeatEach(params, fetch, func(number *uint64) []any { return []any{(*hexutil.Uint64)(number)} })
}

// repeatBlockReceipts does nothing where they are not served. The other client then asks for them one by one.
func (c *Client) repeatBlockReceipts(params [][]byte) (err error) {
	if !c.noBlockReceipts {
		_, err = batch[[]byte]{
			method: "eth_getBlockReceipts", size: len(params), parse: (*scanner).raw,
			params: func(i int) []byte { return params[i] }, what: func(i int) string { return fmt.Sprintf("block %s", params[i]) },
		}.fetch(c)
	}
	if isUnserved(err) {
		c.noBlockReceipts, err = true, nil
	}
	return err
}

func repeatEach[Q, A any](params [][]byte, fetch func([]Q) (A, error), targets func(*Q) []any) error {
	questions := make([]Q, len(params))
	for i := range params {
		if err := json.Unmarshal(params[i], new(targets(&questions[i]))); err != nil {
			return err
		}
	}
	_, err := fetch(questions)
	return err
}

type callJSON evm.Call

func (c *callJSON) UnmarshalJSON(text []byte) error {
	var object struct {
		To   evm.Address
		Data hexutil.Bytes
	}
	err := json.Unmarshal(text, &object)
	c.To, c.Data = object.To, string(object.Data)
	return err
}
