package doctor

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/rpc"
)

// probe is what an endpoint did when it was asked for all logs of one block.
// If it has neither logs nor a loss, it showed nothing.
type probe struct {
	block uint64
	// logs are those that it gave.
	logs []logEntry
	// loss says why some must be missing.
	loss string
	// active says that there were transactions near the block.
	active bool
}

const (
	// probedPlaces is how many places in the nest's history are probed, both ends included.
	probedPlaces = 6
	// probedBlocks is how many blocks are tried at each place, to find one with a log.
	probedBlocks = 12
)

// probeHistory probes places that are spread over the nest's history, oldest first.
func (e *endpoint) probeHistory() (probes []probe) {
	first, last := e.history()
	newest := last - min(last-first, probedBlocks-1)
	var places []uint64
	for i := range uint64(probedPlaces) {
		places = append(places, first+(newest-first)*i/(probedPlaces-1))
	}

	for _, place := range slices.Compact(places) {
		probes = append(probes, e.probeFrom(place))
	}
	return probes
}

// probeFrom returns the first probe from a block on that shows something.
func (e *endpoint) probeFrom(first uint64) probe {
	active := false
	withoutReceipts := 0
	for block := first; block < first+probedBlocks && block <= e.settled(); block++ {
		header, err := e.header(block)
		if err != nil && rpc.ClassOf(err) == rpc.NoHistory {
			return probe{block: block, loss: "it refuses that block: " + err.Error()}
		}
		if err != nil || len(header.Transactions) == 0 {
			continue
		}

		active = true

		known, gone := e.receiptLogs(header)
		if gone {
			withoutReceipts++
		}
		if p := e.probeBlock(header, known); len(p.logs) > 0 || p.loss != "" {
			return p
		}
	}

	// One such block could be an accident, but not several.
	if withoutReceipts >= 3 {
		return probe{block: first, loss: "it has no receipts for the transactions there either"}
	}
	return probe{block: first, active: active}
}

type receipt struct{ Logs []logEntry }

// receiptLogs returns some or all of the logs in a block's receipts. gone says
// that the endpoint serves receipts, but not those of this block.
func (e *endpoint) receiptLogs(h header) (logs []logEntry, gone bool) {
	receipts, err := ask[[]receipt](e, "eth_getBlockReceipts", h.Number)
	for _, r := range receipts {
		logs = append(logs, r.Logs...)
	}
	if err == nil {
		return logs, len(receipts) == 0
	}
	if isNull(err) || rpc.ClassOf(err) == rpc.NoHistory {
		return nil, true
	}

	// A null by hash says little, since nodes index only recent transactions.
	const mostByHash = 2
	for _, hash := range h.Transactions[:min(len(h.Transactions), mostByHash)] {
		r, _ := ask[receipt](e, "eth_getTransactionReceipt", hash)
		logs = append(logs, r.Logs...)
	}
	return logs, false
}

// probeBlock asks for all logs of a block, and holds them against its bloom and the logs known from its receipts.
func (e *endpoint) probeBlock(h header, known []logEntry) probe {
	p := probe{block: uint64(h.Number)}
	logs, err := e.logs(filter{}.over(p.block, p.block))

	// Some endpoints need an address, and some blocks have too many logs for one answer.
	if err != nil && len(known) > 0 {
		known = known[:1]
		logs, err = e.logs(known[0].filter())
	}
	if err != nil && rpc.ClassOf(err) == rpc.NoHistory {
		p.loss = "it refuses them: " + err.Error()
	}
	if err != nil {
		return p
	}

	p.logs = logs
	given := map[string]bool{}
	for _, log := range logs {
		given[log.content()] = true
	}
	missing := slices.DeleteFunc(known, func(log logEntry) bool { return given[log.content()] })

	switch {
	case len(missing) > 0:
		p.loss = fmt.Sprintf("the block's receipts show %d more than the %d that it gives", len(missing), len(logs))
	case len(logs) == 0 && showsLogs(h.LogsBloom):
		p.loss = "the block's bloom shows some"
	}
	return p
}

// showsLogs reports whether a bloom proves that its block has a log. Some nodes give blooms of all zeros or all ones.
func showsLogs(bloom string) bool {
	digits := strings.ToLower(strings.TrimPrefix(bloom, "0x"))
	return strings.Trim(digits, "0") != "" && strings.Trim(digits, "f") != ""
}

// describeGaps says which of the probed history the endpoint lacks.
func (e *endpoint) describeGaps(probes []probe) (findings []string) {
	// A pruned node gives nothing before some block.
	served := slices.IndexFunc(probes, func(p probe) bool { return len(p.logs) > 0 })
	if served < 0 {
		served = len(probes)
	}
	pruned := slices.DeleteFunc(slices.Clone(probes[:served]), func(p probe) bool { return p.loss == "" })

	if len(pruned) > 0 {
		extent := "it gave no log at any of the places tried"
		if served < len(probes) {
			begins := e.findBeginning(pruned[len(pruned)-1].block, probes[served].block)
			extent = fmt.Sprintf("its logs begin at about block %d", begins)
		}
		findings = append(findings, fmt.Sprintf("its history is pruned: %s. It gives none for block %d, and %s", extent, pruned[0].block, pruned[0].loss))
	}

	for _, p := range probes[served:] {
		if p.loss != "" {
			findings = append(findings, fmt.Sprintf("it loses logs of block %d: %s", p.block, p.loss))
		}
	}
	return findings
}

// findBeginning narrows down where an endpoint's logs begin, between a block that it has lost and one that it serves.
func (e *endpoint) findBeginning(lost, served uint64) uint64 {
	for served-lost > max(1, served/1000) {
		middle := lost + (served-lost)/2
		p := e.probeFrom(middle)
		switch {
		case p.loss != "" && len(p.logs) == 0 && p.block < served:
			lost = p.block
		case len(p.logs) > 0:
			served = middle
		default:
			return served
		}
	}
	return served
}
