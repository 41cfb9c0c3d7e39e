package stage

import (
	"encoding/json"
	"errors"
	"slices"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/core/types"
)

// View is the chain as one node sees it at one moment.
type View struct {
	Head, Final uint64
	// Lagging makes the node a replica that has fallen behind: it leaves out the logs of blocks
	// that it lacks, where an honest node refuses the request.
	Lagging bool

	chain *Chain
	// fork holds the blocks in which this branch differs from the canonical chain.
	fork []*block
}

// At returns the view of a node on the canonical chain.
func (c *Chain) At(head uint64) View {
	head = min(head, c.End())
	return View{chain: c, Head: head, Final: head - min(head, c.Finality)}
}

// Shared returns the highest block that two views both have.
func (v View) Shared(other View) uint64 {
	number := min(v.Head, other.Head)
	for number > 0 && v.block(number).hash != other.block(number).hash {
		number--
	}
	return number
}

// block returns the branch's block with a number, or nil if that is beyond the head.
func (v View) block(number uint64) *block {
	switch {
	case number > v.Head:
		return nil
	case len(v.fork) > 0 && number >= v.fork[0].number:
		return v.fork[number-v.fork[0].number]
	}
	return v.chain.canonicalBlock(number)
}

// onBranch reports whether a block is neither an orphan nor beyond the head.
func (v View) onBranch(b *block) bool { return b.number <= v.Head && v.block(b.number).hash == b.hash }

// blockName is how a call names a block: by tag, number or hash. The zero value is "latest".
type blockName struct {
	tag    string
	number *uint64
	hash   *common.Hash
}

func (n *blockName) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) != nil {
		var wrapped struct {
			BlockHash   *common.Hash
			BlockNumber *quantity
		}
		err := json.Unmarshal(data, &wrapped)
		n.hash = wrapped.BlockHash
		n.number = (*uint64)(wrapped.BlockNumber)
		return err
	}

	switch {
	case text == "earliest":
		n.number = new(uint64)
		return nil
	case slices.Contains([]string{"", "latest", "pending", "safe", "finalized"}, text):
		n.tag = text
		return nil
	case len(text) == len("0x")+2*common.HashLength:
		return json.Unmarshal(data, &n.hash)
	}
	n.number = new(uint64)
	return json.Unmarshal(data, (*quantity)(n.number))
}

// numberOf resolves a name that is not a hash.
func (v View) numberOf(name blockName) uint64 {
	switch {
	case name.number != nil:
		return *name.number
	case name.tag == "safe" || name.tag == "finalized":
		return v.Final
	}
	return v.Head
}

// resolve returns the block with a name, or nil. As on a real node, an orphan is still known by its hash.
func (v View) resolve(name blockName) *block {
	if name.hash == nil {
		return v.block(v.numberOf(name))
	}
	b := v.chain.blockByHash(*name.hash)
	if b != nil && v.Lagging && b.number > v.Head {
		return nil
	}
	return b
}

// findTransaction returns the block on this branch that holds a transaction, or nil, and its index there.
func (v View) findTransaction(hash common.Hash) (*block, int) {
	for _, b := range append(slices.Clip(v.fork), v.chain.byTransaction[hash]) {
		if b == nil || !v.onBranch(b) {
			continue
		}
		if index := max(slices.Index(b.transactionHashes, hash), slices.Index(b.computedHashes, hash)); index >= 0 {
			return b, index
		}
	}
	return nil, 0
}

// choice is a filter's address or one of its topics: one value, a list, or null for any.
type choice[T comparable] map[T]bool

func (c *choice[T]) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	var values []*T
	if err := json.Unmarshal(data, &values); err != nil || slices.Contains(values, nil) {
		return err
	}

	*c = choice[T]{}
	for _, value := range values {
		(*c)[*value] = true
	}
	return nil
}

func (c choice[T]) admits(value T) bool { return len(c) == 0 || c[value] }

// filter is the argument of eth_getLogs.
type filter struct {
	FromBlock, ToBlock blockName
	BlockHash          *common.Hash
	Address            choice[common.Address]
	Topics             []choice[common.Hash]
}

func (f filter) matches(address common.Address, topics []common.Hash) bool {
	if len(f.Topics) > len(topics) || !f.Address.admits(address) {
		return false
	}
	for i, wanted := range f.Topics {
		if !wanted.admits(topics[i]) {
			return false
		}
	}
	return true
}

var (
	errUnknownBlock = &rpcError{Code: -32000, Message: "unknown block"}
	errBeyondHead   = &rpcError{Code: -32602, Message: "block range extends beyond current head block"}
	errBackwards    = errors.New("the block range ends before it starts")
)

// selected returns the blocks that a filter asks about. Early blocks with no logs are left out.
func (v View) selected(f filter) ([]*block, error) {
	if f.BlockHash != nil {
		b := v.resolve(blockName{hash: f.BlockHash})
		if b == nil {
			return nil, errUnknownBlock
		}
		return []*block{b}, nil
	}

	from, to := v.numberOf(f.FromBlock), v.numberOf(f.ToBlock)
	if max(from, to) > v.Head && !v.Lagging {
		return nil, errBeyondHead
	}
	if from > to && !v.Lagging {
		return nil, errBackwards
	}

	var blocks []*block
	for _, b := range v.chain.earlyLogs {
		if b.number >= from && b.number <= to {
			blocks = append(blocks, b)
		}
	}
	for number := max(from, v.chain.first); number <= min(to, v.Head); number++ {
		blocks = append(blocks, v.block(number))
	}
	return blocks, nil
}

// logsIn returns the logs of some blocks that match a filter.
func (c *Chain) logsIn(blocks []*block, f filter) []*types.Log {
	wantsFiller := f.matches(fillerLog.Address, fillerLog.Topics)
	matching := []*types.Log{}
	for _, b := range blocks {
		logs := b.logs
		if wantsFiller && b.fillerLogs > 0 {
			logs = nil
			for _, receipt := range c.body(b).receipts {
				logs = append(logs, receipt.Logs...)
			}
		}

		for _, log := range logs {
			if f.matches(log.Address, log.Topics) {
				matching = append(matching, log)
			}
		}
	}
	return matching
}
