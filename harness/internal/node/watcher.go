package node

import (
	"context"
	"encoding/json"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/ethereum/go-ethereum/common/hexutil"

	"github.com/mynah-indexer/mynah/tapes"
)

// watcher follows new blocks, or their logs, for one filter or subscription.
type watcher struct {
	node *Node
	// query is nil for a watcher of blocks.
	query *logQuery
	// It watches only the blocks from first to last.
	first, last uint64

	mu sync.Mutex
	// next is the first block that it has not looked at.
	next uint64
	// reorgs is how many of the node's reorgs it has taken in.
	reorgs int
	// sent holds the events that a reorg may still take back, in order.
	sent []event
}

// event is a block's header or a log.
type event struct {
	block     uint64
	blockHash string
	text      json.RawMessage
}

// keptDepth is how far below the final block events are remembered, since a test may break finality on purpose.
const keptDepth = 256

// watchBlocks returns a watcher of the blocks that come after this moment.
func (n *Node) watchBlocks() *watcher {
	now := n.now()
	n.watchers.Add(1)
	return &watcher{node: n, last: math.MaxUint64, next: now.tip.Head + 1, reorgs: len(now.forks)}
}

// watchLogs is watchBlocks for the logs that a query selects.
func (n *Node) watchLogs(argument json.RawMessage) (*watcher, error) {
	w := n.watchBlocks()
	w.query = &logQuery{}
	if argument != nil && json.Unmarshal(argument, w.query) != nil || w.query.BlockHash != nil {
		return nil, badParams("a filter is an object with address, topics, fromBlock and toBlock")
	}

	// A tag moves with the head, so only a number bounds what is watched.
	isNumber := func(block json.RawMessage) bool { return strings.HasPrefix(string(block), `"0x`) }
	if isNumber(w.query.FromBlock) {
		w.first, _ = Tip{}.resolve(w.query.FromBlock)
	}
	if isNumber(w.query.ToBlock) {
		w.last, _ = Tip{}.resolve(w.query.ToBlock)
	}
	return w, nil
}

// changes returns what has happened since it was last called: the events that a
// reorg has taken back, and the new ones. If it fails, the watcher has not moved.
func (w *watcher) changes(ctx context.Context) (removed, added []event, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()

	// A reorg in the middle of a look may fail it, or mix two forks in it.
	for {
		now := w.node.now()
		from := w.next
		for _, fork := range now.forks[w.reorgs:] {
			from = min(from, fork)
		}
		current, err := w.fetch(ctx, max(from, w.first), min(now.tip.Head, w.last))
		if len(w.node.now().forks) > len(now.forks) {
			continue
		}
		if err != nil {
			return nil, nil, err
		}

		removed, added = w.advance(now, from, current)
		return removed, added, nil
	}
}

// advance takes in the events that the chain now has from a block on.
func (w *watcher) advance(now state, from uint64, current []event) (removed, added []event) {
	// A reorg may name a lower block than it had to, so what is unchanged is not sent again.
	kept := w.firstSentFrom(from)
	for kept < len(w.sent) && len(current) > 0 && current[0].blockHash == w.sent[kept].blockHash {
		kept++
		current = current[1:]
	}
	removed = slices.Clone(w.sent[kept:])

	w.sent = append(w.sent[:kept], current...)
	w.sent = w.sent[w.firstSentFrom(now.tip.Final-min(now.tip.Final, keptDepth)):]
	w.next = max(from, now.tip.Head+1)
	w.reorgs = len(now.forks)
	return removed, current
}

func (w *watcher) firstSentFrom(block uint64) int {
	i := len(w.sent)
	for i > 0 && w.sent[i-1].block >= block {
		i--
	}
	return i
}

func (w *watcher) fetch(ctx context.Context, from, to uint64) ([]event, error) {
	switch {
	case from > to:
		return nil, nil
	case w.query == nil:
		return w.node.headers(ctx, from, to)
	}
	return w.node.logs(ctx, w.query.between(from, to))
}

func (n *Node) logs(ctx context.Context, query logQuery) ([]event, error) {
	var logs []json.RawMessage
	if err := n.ask(ctx, &logs, "eth_getLogs", query); err != nil {
		return nil, err
	}

	events := make([]event, len(logs))
	for i, text := range logs {
		var log struct {
			BlockNumber json.RawMessage
			BlockHash   string
		}
		if err := json.Unmarshal(text, &log); err != nil {
			return nil, err
		}
		number, _ := Tip{}.resolve(log.BlockNumber)
		events[i] = event{block: number, blockHash: log.BlockHash, text: text}
	}
	return events, nil
}

// maxHeaders is how many headers are sent after a long jump. Real nodes skip heads too.
const maxHeaders = 1000

func (n *Node) headers(ctx context.Context, from, to uint64) ([]event, error) {
	from = max(from, to+1-min(to+1, maxHeaders))
	var calls []tapes.Call
	for number := from; number <= to; number++ {
		calls = append(calls, newCall("eth_getBlockByNumber", hexutil.Uint64(number), false))
	}
	replies, err := n.askAll(ctx, calls)
	if err != nil {
		return nil, err
	}

	var events []event
	for i, r := range replies {
		if isAbsent(r) {
			continue
		}
		var header struct{ Hash string }
		if err := r.decode(&header); err != nil {
			return nil, err
		}
		events = append(events, event{block: from + uint64(i), blockHash: header.Hash, text: r.Result})
	}
	return events, nil
}

// isAbsent reports whether a height has no block, or a tape has no header of it. Waiting would not help.
func isAbsent(r reply) bool {
	if r.Error != nil {
		return r.Error.Code == tapes.MissCode || strings.Contains(r.Error.Message, "null round")
	}
	return string(r.Result) == "null"
}

// asTold returns events as a client is told of them: removed logs first, each with its mark.
func asTold(removed, added []event) []json.RawMessage {
	logs := []json.RawMessage{}
	for _, e := range removed {
		fields := map[string]json.RawMessage{}
		if json.Unmarshal(e.text, &fields) == nil && fields != nil {
			fields["removed"] = encode(true)
			logs = append(logs, encode(fields))
		}
	}
	for _, e := range added {
		logs = append(logs, e.text)
	}
	return logs
}
