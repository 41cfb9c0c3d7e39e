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
		return c.repeatReceipts(params)
	case "eth_getBlockReceipts":
		return c.repeatBlockReceipts(params)
	case "debug_traceBlockByNumber", "trace_block":
		return c.repeatTraces(params)
	case "eth_call":
		return c.repeatCalls(params)
	default:
		return fmt.Errorf("%s cannot be repeated", method)
	}
}

func parseFilter(params []byte) (Filter, error) {
	var asked [1]struct {
		From      *hexutil.Uint64 `json:"fromBlock"`
		To        *hexutil.Uint64 `json:"toBlock"`
		Addresses []evm.Address   `json:"address"`
		Topics    [][]evm.Hash    `json:"topics"`
	}
	if err := json.Unmarshal(params, &asked); err != nil {
		return Filter{}, err
	}
	object := asked[0]
	if object.From == nil || object.To == nil || len(object.Topics) == 0 || len(object.Topics[0]) == 0 {
		return Filter{}, errors.New("only a range of logs with first topics can be repeated")
	}

	f := Filter{From: uint64(*object.From), To: uint64(*object.To), Addresses: object.Addresses, Topics: object.Topics[0]}
	copy(f.Args[:], object.Topics[1:])
	for _, values := range f.Args {
		slices.SortFunc(values, evm.Hash.Cmp)
	}
	slices.SortFunc(f.Addresses, evm.Address.Cmp)
	return f, nil
}

func (c *Client) repeatLogs(params []byte) error {
	whole, err := parseFilter(params)
	if err != nil {
		return err
	}
	c.NoteFinal(whole.To)

	for part := whole; part.From <= whole.To; {
		// If the filter must list addresses, the other client asks again with its own.
		if len(part.Addresses) == 0 {
			part.Fallback = func() []Filter { return nil }
		}

		_, err := c.Logs([]Filter{part})
		if narrow, ok := errors.AsType[*NarrowError](err); ok {
			part.To = narrow.To
			continue
		}
		if err != nil {
			return err
		}
		part = whole.over(part.To+1, whole.To)
	}
	return nil
}

func (c *Client) repeatBlocks(params [][]byte) error {
	if string(params[0]) == finalizedParams {
		_, err := c.Finalized()
		if errors.Is(err, ErrNoFinalizedTag) {
			return nil
		}
		return err
	}

	numbers, err := parseEach(params, func(number *uint64) []any { return []any{(*hexutil.Uint64)(number)} })
	if err != nil {
		return err
	}
	slices.Sort(numbers)

	full := bytes.Contains(params[0], []byte("true"))
	_, err = c.Blocks(numbers, full, 0)
	return err
}

// repeatReceipts takes a null for an answer. The other client then asks for the block's receipts.
func (c *Client) repeatReceipts(params [][]byte) error {
	places, err := parseEach(params, func(place *TxPlace) []any { return []any{&place.Hash} })
	if err != nil {
		return err
	}

	_, err = c.receiptsIfAny(places, false)
	return err
}

// repeatBlockReceipts does nothing where they are not served. The other client then asks for them one by one.
func (c *Client) repeatBlockReceipts(params [][]byte) error {
	numbers, err := parseEach(params, func(number *uint64) []any { return []any{(*hexutil.Uint64)(number)} })
	if err != nil || c.noBlockReceipts {
		return err
	}

	_, err = blockReceiptsBatch(c, numbers, (*scanner).raw).fetch(c)
	if isUnserved(err) {
		c.noBlockReceipts = true
		return nil
	}
	return err
}

func (c *Client) repeatCalls(params [][]byte) error {
	calls, err := parseEach(params, func(call *evm.Call) []any {
		return []any{(*callJSON)(call), (*hexutil.Uint64)(&call.Block)}
	})
	if err != nil {
		return err
	}

	_, err = c.Calls(calls, 0)
	return err
}

// parseEach reads lists of parameters. fields says where in a T each parameter goes.
func parseEach[T any](params [][]byte, fields func(*T) []any) ([]T, error) {
	values := make([]T, len(params))
	for i := range params {
		into := fields(&values[i])
		if err := json.Unmarshal(params[i], &into); err != nil {
			return nil, err
		}
	}
	return values, nil
}

type callJSON evm.Call

func (c *callJSON) UnmarshalJSON(text []byte) error {
	var object struct {
		To   evm.Address
		Data hexutil.Bytes
	}
	err := json.Unmarshal(text, &object)

	c.To = object.To
	c.Data = string(object.Data)
	return err
}
