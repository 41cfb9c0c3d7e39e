package doctor

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/ethereum/go-ethereum/common"

	"github.com/mynah-indexer/mynah/indexer/source"
)

// filter is the parameter of eth_getLogs. With no address and no topics, it matches every log.
type filter struct {
	From      quantity   `json:"fromBlock"`
	To        quantity   `json:"toBlock"`
	Addresses []string   `json:"address,omitempty"`
	Topics    [][]string `json:"topics,omitempty"`
}

// over returns the filter for another range.
func (f filter) over(from, to uint64) filter {
	f.From = quantity(from)
	f.To = quantity(to)
	return f
}

// nestFilters returns the filters with which a backfill of a range would begin.
func (e *endpoint) nestFilters(from, to uint64) (filters []filter) {
	for _, own := range source.Filters(e.nest, from, to) {
		var f filter
		_ = json.Unmarshal(own.Params(), &[]any{&f}) // The indexer's own JSON is well formed.
		filters = append(filters, f)
	}
	return filters
}

func (e *endpoint) isAskedForLogs() bool { return len(e.nestFilters(0, e.head)) > 0 }

type logEntry struct {
	BlockNumber, LogIndex, BlockTimestamp quantity
	Address, TransactionHash, Data        string
	Topics                                []string
	Removed                               bool
}

func (l logEntry) block() uint64 { return uint64(l.BlockNumber) }

// filter returns the narrowest filter that the log passes, in any dialect of its address and topics.
func (l logEntry) filter() filter {
	address := common.HexToAddress(strings.TrimPrefix(l.Address, "xdc"))
	f := filter{Addresses: []string{strings.ToLower(address.Hex())}}
	for _, topic := range l.Topics {
		f.Topics = append(f.Topics, []string{common.HexToHash(topic).Hex()})
	}
	return f.over(l.block(), l.block())
}

// content is the same for one log wherever it is read. It leaves out the index,
// which some nodes count differently in receipts.
func (l logEntry) content() string {
	return strings.ToLower(fmt.Sprint(l.filter(), l.TransactionHash, l.Data))
}

// key tells a log from the others in answers of eth_getLogs.
func (l logEntry) key() string { return fmt.Sprint(l.content(), " ", l.LogIndex) }

// logs asks for logs, and returns those that are not marked as removed. It takes null for an empty list.
func (e *endpoint) logs(f filter) ([]logEntry, error) {
	logs, err := ask[[]logEntry](e, "eth_getLogs", f)
	if isNull(err) {
		return nil, nil
	}
	return slices.DeleteFunc(logs, func(l logEntry) bool { return l.Removed }), err
}

// nestLogs asks with each of the nest's filters. It also returns the length of the longest answer.
func (e *endpoint) nestLogs(from, to uint64) (all []logEntry, longest int, err error) {
	for _, f := range e.nestFilters(from, to) {
		logs, err := e.logs(f)
		if err != nil {
			return nil, 0, err
		}
		all = append(all, logs...)
		longest = max(longest, len(logs))
	}
	return all, longest, nil
}

// keysOf returns the keys of some logs, sorted and without repeats.
func keysOf(logs []logEntry) []string {
	var keys []string
	for _, log := range logs {
		keys = append(keys, log.key())
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}
