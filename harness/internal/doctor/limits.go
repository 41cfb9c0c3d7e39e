package doctor

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"

	"github.com/ethereum/go-ethereum/common"

	"github.com/mynah-indexer/mynah/indexer/rpc"
	"github.com/mynah-indexer/mynah/reports"
)

// These bound what is asked of an endpoint.
const (
	widestTried       = 1_000_000
	mostLogsTried     = 20_000
	largestBatchTried = 1000
)

// measureLimits lists what the endpoint refuses or lacks.
func (e *endpoint) measureLimits() reports.Table {
	rows := append(e.logLimits(),
		[]string{"batch limit", e.batchLimit()},
		[]string{"archive depth", e.archiveDepth()},
		[]string{"finalized tag", e.finality()},
		[]string{"eth_getBlockReceipts", e.servesReceipts()},
	)
	return reports.Table{Title: e.name, Columns: []string{"what", "found"}, Rows: rows}
}

// aboutLength matches a refusal of an answer's length, as opposed to a range's width.
var aboutLength = regexp.MustCompile(`(?i)result|response| logs`)

// logLimits widens a range of the nest's logs until the endpoint refuses it.
func (e *endpoint) logLimits() [][]string {
	first, last := e.history()
	if len(e.nestFilters(0, last)) == 0 {
		return [][]string{{"logs", "the nest asks for none up to this block"}}
	}

	var refusal error
	var sample []logEntry
	longest := 0
	widest := largest(min(widestTried, last+1-first), func(width uint64) bool {
		if longest >= mostLogsTried {
			return false
		}
		logs, length, err := e.nestLogs(last+1-width, last)
		if err != nil {
			refusal = err
			return false
		}
		sample = logs
		longest = length
		return true
	})

	width := fmt.Sprintf("at least %d blocks", widest)
	resultCap := fmt.Sprintf("none stated, up to %d logs", longest)
	if refusal != nil {
		width = fmt.Sprintf("about %d blocks; beyond that: %v", widest, refusal)
	}
	if refusal != nil && aboutLength.MatchString(refusal.Error()) {
		resultCap = fmt.Sprintf("the longest list had %d logs", longest)
	}
	return [][]string{{"widest log range", width}, {"result cap", resultCap}, {"blockTimestamp", datesLogs(sample)}}
}

func datesLogs(sample []logEntry) string {
	switch {
	case len(sample) == 0:
		return "no log seen"
	case slices.ContainsFunc(sample, func(l logEntry) bool { return l.BlockTimestamp == 0 }):
		return "no: headers are fetched instead"
	}
	return "yes"
}

func (e *endpoint) batchLimit() string {
	size := largest(largestBatchTried, func(calls uint64) bool {
		params := slices.Repeat([]json.RawMessage{[]byte("[]")}, int(calls))
		err := e.patiently(func() error {
			_, err := e.client.Batch(e.ctx, "eth_chainId", params...)
			return err
		})
		return err == nil
	})

	if size == largestBatchTried {
		return fmt.Sprintf("at least %d calls", size)
	}
	return fmt.Sprintf("%d calls", size)
}

func (e *endpoint) archiveDepth() string {
	emptyCall := map[string]any{"to": common.Address{}, "data": "0x"}
	depth := largest(e.head, func(blocks uint64) bool {
		_, err := ask[json.RawMessage](e, "eth_call", emptyCall, quantity(e.head+1-blocks))
		return err == nil || rpc.ClassOf(err) == rpc.Reverted
	})

	if depth == e.head {
		return "state back to block 1"
	}
	return fmt.Sprintf("state for about the last %d blocks", depth)
}

func (e *endpoint) finality() string {
	if e.final == nil {
		return "not supported"
	}
	return fmt.Sprintf("%d blocks below the head", e.head-min(e.head, *e.final))
}

func (e *endpoint) servesReceipts() string {
	if _, err := ask[json.RawMessage](e, "eth_getBlockReceipts", quantity(e.settled())); err != nil {
		return "no: " + err.Error()
	}
	return "yes"
}
