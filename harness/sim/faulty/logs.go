package faulty

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/go-faster/jx"

	"github.com/mynah-indexer/mynah/harness/sim"
)

// logFilter is the parameter of eth_getLogs.
type logFilter struct {
	FromBlock string          `json:"fromBlock,omitempty"`
	ToBlock   string          `json:"toBlock,omitempty"`
	BlockHash string          `json:"blockHash,omitempty"`
	Address   any             `json:"address,omitempty"`
	Topics    json.RawMessage `json:"topics,omitempty"`
}

func parseFilter(params []byte) (filter logFilter, ok bool) {
	err := json.Unmarshal(params, &[]any{&filter})
	return filter, err == nil
}

func (f logFilter) addresses() int {
	switch address := f.Address.(type) {
	case string:
		return 1
	case []any:
		return len(address)
	}
	return 0
}

// blockRange is the blocks of a filter, both ends included.
type blockRange struct{ from, to uint64 }

func (b blockRange) width() uint64 { return b.to - b.from + 1 }

// answerLogs answers eth_getLogs: it refuses the filter, or narrows its range, asks, and shortens the list.
func (x *exchange) answerLogs(r *reply, params []byte) error {
	p := x.provider
	ctx := x.request.Context()
	filter, ok := parseFilter(params)
	if !ok {
		return x.ask(ctx, r, params)
	}

	asked, found, err := x.rangeOf(filter)
	if err != nil {
		return err
	}
	if !found {
		return x.ask(ctx, r, params)
	}
	if p.refuseFilter(r, filter, asked) {
		return nil
	}

	served := p.narrow(asked)
	if served.from > served.to {
		r.result = p.joinLogs(nil)
		return nil
	}
	if served != asked {
		filter.FromBlock = fmt.Sprintf("%#x", served.from)
		filter.ToBlock = fmt.Sprintf("%#x", served.to)
		params = encode([]logFilter{filter})
	}

	// One log beyond a cap shows that the cap applies.
	if p.MaxLogs > 0 {
		ctx = sim.WithEnoughLogs(ctx, p.MaxLogs+1)
	} else if p.SilentCap > 0 && !p.KeepsNewest {
		ctx = sim.WithEnoughLogs(ctx, p.SilentCap+1)
	}
	if err := x.ask(ctx, r, params); err != nil {
		return err
	}
	if err := x.limitList(r, asked.from); err != nil {
		return err
	}
	return p.wait(ctx, time.Duration(served.width())*p.LatencyPerBlock)
}

// rangeOf returns a filter's blocks. They are not found if the node is going to refuse them.
func (x *exchange) rangeOf(filter logFilter) (blocks blockRange, found bool, err error) {
	// Looking a tag or a hash up takes a call, which a tape behind the provider may lack.
	p := x.provider
	needsNumbers := p.PrunedBelow > 0 || filter.BlockHash == "" && (p.MaxBlocks > 0 || p.SilentBlocks > 0 || p.LatencyPerBlock > 0)
	if !needsNumbers {
		first := quantity(filter.FromBlock)
		return blockRange{from: first, to: first}, true, nil
	}

	from, fromFound, err := x.resolve(cmp.Or(filter.BlockHash, filter.FromBlock))
	if err != nil {
		return blockRange{}, false, err
	}
	to, toFound, err := x.resolve(cmp.Or(filter.BlockHash, filter.ToBlock))
	return blockRange{from: from, to: to}, fromFound && toFound && from <= to, err
}

// refuseFilter refuses a filter that is beyond a stated limit, and reports whether it did.
func (p *Provider) refuseFilter(r *reply, filter logFilter, blocks blockRange) bool {
	switch {
	case p.MaxBlocks > 0 && blocks.width() > uint64(p.MaxBlocks):
		p.count(FiredMaxBlocks)
		p.refuseWidth(r, blocks)
	case p.MaxAddresses > 0 && filter.addresses() > p.MaxAddresses:
		p.count(FiredMaxAddresses)
		r.refuse(-32005, "Filter address count exceeds limit")
	case p.NeedsAddress && filter.addresses() == 0:
		p.count(FiredNeedsAddress)
		r.refuse(-32701, "Please specify an address in your request")
	}
	return r.failure != nil
}

// refuseWidth uses one of the wordings of real providers. With an even seed it states the limit.
func (p *Provider) refuseWidth(r *reply, blocks blockRange) {
	switch p.Seed % 6 {
	case 0:
		r.refuse(-32602, "exceed maximum block range: %d", p.MaxBlocks)
	case 2:
		r.refuse(-32602, "range %d exceeds limit of %d", blocks.width(), p.MaxBlocks)
	case 4:
		r.refuse(-32614, "eth_getLogs is limited to a %d range", p.MaxBlocks)
	case 5:
		r.refuse(-32005, "Requested range exceeds maximum RPC range limit")
	default:
		r.refuse(-32062, "Block range is too large")
	}
}

// narrow returns the part of a range that the node looks at. If there is none, from is above to.
func (p *Provider) narrow(blocks blockRange) blockRange {
	most := uint64(p.SilentBlocks)
	if most > 0 && blocks.width() > most {
		p.count(FiredSilentBlocks)
		if p.KeepsNewest {
			blocks.from = blocks.to - most + 1
		} else {
			blocks.to = blocks.from + most - 1
		}
	}

	if blocks.from < p.PrunedBelow {
		p.count(FiredPruned)
		blocks.from = p.PrunedBelow
	}
	return blocks
}

// limitList refuses, cuts or spoils the list of logs in a reply. from is the first block asked for.
func (x *exchange) limitList(r *reply, from uint64) error {
	p := x.provider
	changesLists := p.MaxLogs > 0 || p.SilentCap > 0 || p.SpoilRate > 0 || p.NullForNoLogs
	if !changesLists || r.failure != nil || bytes.Equal(r.result, null) {
		return nil
	}

	var logs [][]byte
	err := jx.DecodeBytes(r.result).Arr(func(d *jx.Decoder) error {
		log, err := d.Raw()
		logs = append(logs, log)
		return err
	})
	if err != nil {
		return err
	}

	if p.MaxLogs > 0 && len(logs) > p.MaxLogs {
		p.count(FiredMaxLogs)
		p.refuseLength(r, from, logs)
		return nil
	}

	kept := x.spoil(r, p.cut(logs))
	if len(kept) < len(logs) || len(kept) == 0 {
		r.result = p.joinLogs(kept)
	}
	return nil
}

// refuseLength uses one of the wordings of real providers. With an even seed it suggests a range that fits.
func (p *Provider) refuseLength(r *reply, from uint64, logs [][]byte) {
	first, _ := firstBlockNumber(logs[0])
	overflowing, _ := firstBlockNumber(logs[p.MaxLogs])
	suggests := p.Seed%2 == 0 && first < overflowing

	switch {
	case suggests && p.Seed%6 == 4:
		r.refuse(-32602, "query exceeds max results %d, retry with the range %d-%d", p.MaxLogs, from, overflowing-1)
	case suggests:
		r.refuse(-32005, "query returned more than %d results. Try with this block range [%#x, %#x].", p.MaxLogs, from, overflowing-1)
	case p.Seed%6 == 5:
		r.refuse(-32000, "logs matched by query exceeds limit of %d", p.MaxLogs)
	default:
		r.refuse(-32005, "query returned more than %d results", p.MaxLogs)
	}
}

// cut applies the silent cap.
func (p *Provider) cut(logs [][]byte) [][]byte {
	if p.SilentCap == 0 || len(logs) <= p.SilentCap {
		return logs
	}

	p.count(FiredSilentCap)
	if p.KeepsNewest {
		return logs[len(logs)-p.SilentCap:]
	}
	return logs[:p.SilentCap]
}

// spoil leaves logs out of a share of the answers.
func (x *exchange) spoil(r *reply, logs [][]byte) [][]byte {
	p := x.provider
	if p.SpoilRate == 0 || len(logs) == 0 {
		return logs
	}

	random := x.random
	if p.SpoilsAlike {
		question := fnv.New64a()
		question.Write(r.call.Params)
		random = rand.New(rand.NewPCG(p.Seed, question.Sum64()))
	}
	if random.Float64() >= p.SpoilRate {
		return logs
	}

	p.count(FiredSpoilt)
	lost := random.IntN(len(logs))
	logs = slices.Delete(logs, lost, lost+1)
	switch p.Spoils {
	case OneLog:
		return logs
	case AllLogs:
		return nil
	}
	return slices.DeleteFunc(logs, func([]byte) bool { return random.IntN(2) == 0 })
}

func (p *Provider) joinLogs(logs [][]byte) []byte {
	if len(logs) == 0 && p.NullForNoLogs {
		p.count(FiredNullForNoLogs)
		return null
	}
	return slices.Concat([]byte("["), bytes.Join(logs, []byte(",")), []byte("]"))
}
