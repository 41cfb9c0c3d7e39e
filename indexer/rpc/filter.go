package rpc

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/ethereum/go-ethereum/common/hexutil"

	"github.com/mynah-indexer/mynah/indexer/evm"
)

// Filter selects logs.
type Filter struct {
	From, To uint64
	// Addresses is sorted. With none, any emitter matches.
	Addresses []evm.Address
	// Topics lists the first topics that match.
	Topics []evm.Hash
	// hash, if set, names its one block.
	hash *evm.Hash
}

func (f *Filter) blocks() uint64 { return f.To - f.From + 1 }

func (f *Filter) String() string {
	if f.From == f.To {
		return fmt.Sprintf("eth_getLogs for block %d", f.From)
	}
	return fmt.Sprintf("eth_getLogs for blocks %d to %d", f.From, f.To)
}

type filterJSON struct {
	From      *hexutil.Uint64 `json:"fromBlock,omitempty"`
	To        *hexutil.Uint64 `json:"toBlock,omitempty"`
	Hash      *evm.Hash       `json:"blockHash,omitempty"`
	Addresses []evm.Address   `json:"address,omitempty"`
	Topics    [1][]evm.Hash   `json:"topics"`
}

// Params is the JSON of the call.
func (f *Filter) Params() []byte {
	object := filterJSON{Hash: f.hash, Addresses: f.Addresses, Topics: [1][]evm.Hash{f.Topics}}
	if f.hash == nil {
		object.From, object.To = (*hexutil.Uint64)(&f.From), (*hexutil.Uint64)(&f.To)
	}
	params, _ := json.Marshal([]filterJSON{object}) // cannot fail
	return params
}

func (f *Filter) matches(log *evm.Log) bool {
	if log.NumTopics == 0 || !slices.Contains(f.Topics, log.Topics[0]) {
		return false
	}
	if len(f.Addresses) <= 4 {
		return len(f.Addresses) == 0 || slices.Contains(f.Addresses, log.Address)
	}
	_, listed := slices.BinarySearchFunc(f.Addresses, log.Address, evm.Address.Cmp)
	return listed
}

// halves splits the filter's longer list, or returns nil if it has one of each.
func (f Filter) halves() []Filter {
	left, right := f, f
	switch a, t := len(f.Addresses), len(f.Topics); {
	case a > 1 && a >= t/8: // addresses first, unless the topics far outnumber them
		left.Addresses, right.Addresses = f.Addresses[:a/2], f.Addresses[a/2:]
	case t > 1:
		left.Topics, right.Topics = f.Topics[:t/2], f.Topics[t/2:]
	default:
		return nil
	}
	return []Filter{left, right}
}
