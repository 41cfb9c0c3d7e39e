package sim

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"iter"
	"math"
	"slices"
	"strconv"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/core/types"
)

// oneOrMany is a filter's address or topic, given as null, a value or a list. If it is empty it admits anything.
type oneOrMany[T comparable] map[T]bool

func (o *oneOrMany[T]) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	var values []T
	if err := json.Unmarshal(data, &values); err != nil {
		return err
	}

	*o = oneOrMany[T]{}
	for _, value := range values {
		(*o)[value] = true
	}
	return nil
}

func (o oneOrMany[T]) admits(value T) bool { return len(o) == 0 || o[value] }

// admitsOnly reports whether every value that it admits passes a test.
func (o oneOrMany[T]) admitsOnly(test func(T) bool) bool {
	for value := range o {
		if !test(value) {
			return false
		}
	}
	return len(o) > 0
}

// filter is the parameter of eth_getLogs.
type filter struct {
	FromBlock, ToBlock, BlockHash string
	Address                       oneOrMany[common.Address]
	Topics                        []oneOrMany[common.Hash]
}

func (f *filter) matches(log *types.Log) bool {
	for i, topics := range f.Topics {
		if i >= len(log.Topics) || !topics.admits(log.Topics[i]) {
			return false
		}
	}
	return f.Address.admits(log.Address)
}

type enoughLogsKey struct{}

// WithEnoughLogs tells a Node that the sender of a request will read no more
// than so many logs of a list, so that the rest need not be generated.
func WithEnoughLogs(ctx context.Context, count int) context.Context {
	return context.WithValue(ctx, enoughLogsKey{}, count)
}

// appendLogs answers eth_getLogs.
func (n Node) appendLogs(ctx context.Context, out, params []byte) ([]byte, error) {
	var f filter
	if err := json.Unmarshal(params, &[]any{&f}); err != nil {
		return nil, err
	}
	from, to, err := n.resolveRange(f)
	if err != nil {
		return nil, err
	}
	enough, limited := ctx.Value(enoughLogsKey{}).(int)
	if !limited {
		enough = math.MaxInt
	}

	out = append(out, '[')
	count := 0
	for number := range n.candidates(&f, from, to) {
		for _, rendered := range n.renderedLogs(number) {
			if !f.matches(rendered.log) {
				continue
			}
			if count > 0 {
				out = append(out, ',')
			}
			out = append(out, rendered.text...)
			count++
		}

		if len(out) > maxAnswer {
			return nil, &rpcError{Code: -32008, Message: "Response is too big"}
		}
		if count >= enough {
			break
		}
	}
	return append(out, ']'), nil
}

func (n Node) resolveRange(f filter) (from, to uint64, err error) {
	if f.BlockHash != "" {
		f.FromBlock = f.BlockHash
		f.ToBlock = f.BlockHash
	}
	from, _, fromErr := n.resolve(f.FromBlock)
	to, exists, toErr := n.resolve(f.ToBlock)

	switch {
	case fromErr != nil || toErr != nil || from > to:
		return 0, 0, &rpcError{Code: -32602, Message: "invalid block range params"}
	case !exists && f.BlockHash != "":
		return 0, 0, &rpcError{Code: -32000, Message: "unknown block"}
	case !exists:
		return 0, 0, &rpcError{Code: -32602, Message: "block range extends beyond current head block"}
	}
	return from, to, nil
}

// candidates yields, in order, the blocks of a range that may have a log that passes a filter.
func (c *Chain) candidates(f *filter, from, to uint64) iter.Seq[uint64] {
	rare, anywhere := c.bystanderBlocks(f)
	onlyPings := len(f.Topics) > 0 && len(f.Topics[0]) == 1 && f.Topics[0][ping.topic]
	onlyRare := onlyPings || len(rare) > 0 && f.Address.admitsOnly(c.isRareBystander)

	next := func(block uint64) uint64 {
		if anywhere {
			return block
		}
		candidate := to + 1
		if !onlyRare {
			candidate = c.nextActive(block, to)
		}
		if i, _ := slices.BinarySearch(rare, block); i < len(rare) {
			candidate = min(candidate, rare[i])
		}
		return candidate
	}

	return func(yield func(uint64) bool) {
		for block := next(from); block <= to; block = next(block + 1) {
			if !yield(block) {
				return
			}
		}
	}
}

// renderedLog is a log with its JSON.
type renderedLog struct {
	log  *types.Log
	text []byte
}

// renderedLogs returns all logs of a block. It keeps those of the first blocks
// that it makes, up to Keep logs, so that a benchmark's node need not be slower than its client.
func (c *Chain) renderedLogs(number uint64) (logs []renderedLog) {
	if kept, ok := c.rendered.Load(number); ok {
		return kept.([]renderedLog)
	}

	hash := c.Hash(number)
	add := func(log *types.Log) {
		const usualSize = 704
		logs = append(logs, renderedLog{log: log, text: appendLog(make([]byte, 0, usualSize), log, hash)})
	}

	b := c.logsOnly(number)
	for _, receipt := range b.receipts {
		for _, log := range receipt.Logs {
			add(log)
		}
	}
	if _, log := c.systemLog(b); log != nil {
		add(log)
	}

	// The block itself counts as one, so that empty blocks cannot pile up.
	kept := c.kept.Add(int64(len(logs)) + 1)
	if kept <= c.Keep || c.Remember {
		c.rendered.Store(number, logs)
	}
	return logs
}

// appendLog writes a log as go-ethereum does, only faster.
func appendLog(out []byte, log *types.Log, block common.Hash) []byte {
	// Each prefix ends with an opening quote and 0x.
	addBytes := func(prefix string, value []byte) {
		out = hex.AppendEncode(append(out, prefix...), value)
		out = append(out, '"')
	}
	addNumber := func(prefix string, value uint64) {
		out = strconv.AppendUint(append(out, prefix...), value, 16)
		out = append(out, '"')
	}

	addBytes(`{"address":"0x`, log.Address[:])
	addBytes(`,"topics":["0x`, log.Topics[0][:])
	for _, topic := range log.Topics[1:] {
		addBytes(`,"0x`, topic[:])
	}
	addBytes(`],"data":"0x`, log.Data)
	addNumber(`,"blockNumber":"0x`, log.BlockNumber)
	addBytes(`,"transactionHash":"0x`, log.TxHash[:])
	addNumber(`,"transactionIndex":"0x`, uint64(log.TxIndex))
	addBytes(`,"blockHash":"0x`, block[:])
	addNumber(`,"blockTimestamp":"0x`, log.BlockTimestamp)
	addNumber(`,"logIndex":"0x`, uint64(log.Index))
	return append(out, `,"removed":false}`...)
}
