package rpc

import (
	"cmp"
	"math"
	"slices"

	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/tapes/spare"
)

// Logs is the checked answer to some filters.
type Logs struct {
	// Logs is in chain order, with no removed logs and no exact copies.
	Logs       []evm.Log
	Duplicates int
	Bytes      int
	Origins    []Origin

	// outlines are what CheckBlooms needs of the answers.
	outlines []*outline
}

var spareLogs = spare.NewSlices[evm.Log](12 << 20)

// Release gives up the logs' memory for reuse.
func (l Logs) Release() { releaseLogs(l.Logs) }

func releaseLogs(logs []evm.Log) {
	// Their data would otherwise stay in memory, and be marked at every garbage collection.
	for i := range logs {
		logs[i].Data = nil
	}
	spareLogs.Put(logs)
}

// merge joins answers whose filters may overlap.
func merge(parts []Logs) Logs {
	if len(parts) == 1 {
		return parts[0]
	}

	var all Logs
	lists := make([][]evm.Log, len(parts))
	count := 0
	for i, part := range parts {
		lists[i] = part.Logs
		count += len(part.Logs)
		all.Duplicates += part.Duplicates
		all.Bytes += part.Bytes
		all.Origins = append(all.Origins, part.Origins...)
		all.outlines = append(all.outlines, part.outlines...)
	}

	all.Logs = evm.MergeLogs(spareLogs.Get(count), lists)
	for _, part := range parts {
		part.Release()
	}
	return all
}

// Span is the widest range of logs that some working endpoint is thought to serve.
func (c *Client) Span() uint64 {
	var widest, widestHealthy uint64
	for _, ep := range c.endpoints {
		if !ep.admitted || ep.dropped != nil {
			continue
		}

		blocks := min(ep.span.blocks, ep.trust.widestBlind())
		widest = max(widest, blocks)
		if ep.health("eth_getLogs").strikes < 2 {
			widestHealthy = max(widestHealthy, blocks)
		}
	}
	return cmp.Or(widestHealthy, widest, math.MaxUint32)
}

// Logs fetches several filters at once and merges their logs. If a filter's
// range is too wide, the error is a *NarrowError.
func (c *Client) Logs(filters []Filter) (Logs, error) {
	c.longFilters = c.longFilters || slices.ContainsFunc(filters, Filter.isLong)
	filters = c.byHash(filters)
	parts := make([]Logs, len(filters))

	err := c.loop.Each(len(filters), c.options.Concurrency, func(i int) (err error) {
		parts[i], err = c.newLogsQuery(filters[i]).fetch()
		return err
	})
	if err != nil {
		return Logs{}, err
	}
	return merge(parts), nil
}

// byHash splits filters into one for each pinned block, if any block is pinned.
func (c *Client) byHash(filters []Filter) []Filter {
	if len(c.head.pinned) == 0 {
		return filters
	}

	var split []Filter
	for _, f := range filters {
		for number := f.From; number <= f.To; number++ {
			block := c.head.pinned[number]
			if block == nil {
				continue // It is a null round.
			}

			one := f.over(number, number)
			one.hash = &block.Hash
			if f.Fallback != nil {
				one.Fallback = func() []Filter { return inBlock(f.Fallback(), number) }
			}
			split = append(split, one)
		}
	}
	return split
}

// inBlock narrows filters to one block, and leaves out those that do not cover it.
func inBlock(filters []Filter, number uint64) []Filter {
	var narrowed []Filter
	for _, f := range filters {
		if f.From <= number && number <= f.To {
			narrowed = append(narrowed, f.over(number, number))
		}
	}
	return narrowed
}
