package sim

import "math"

// The schedule says how many things have happened by each block. Since it is a
// running total, it also tells at once whether anything happens in a range.

// These keep the jitter of events apart from that of new pairs.
const (
	eventStream = 1
	pairStream  = 2
)

// eventsBy is how many transfers or swaps there have been by the end of a block.
func (c *Chain) eventsBy(block uint64) uint64 { return c.share(c.Events, block, eventStream) }

// pairsBy is how many pairs exist at the end of a block. The first is there from block 1.
func (c *Chain) pairsBy(block uint64) uint64 {
	return min(block, 1) + c.share(c.Pairs-1, block, pairStream)
}

// share is how many of total things have happened by the end of a block. Busy
// and quiet stretches alternate, and single blocks vary from none to double.
func (c *Chain) share(total, block, stream uint64) uint64 {
	block = c.AtOrBelow(block)
	if block <= c.Quiet {
		return 0
	}
	if block == c.Blocks {
		return total
	}

	jitter := float64(mix(c.Seed^mix(block)^stream)>>11)/(1<<53) - 0.5
	progress := (float64(block-c.Quiet) + jitter) / float64(c.Blocks-c.Quiet)

	// The inner conversion keeps processors with a fused multiply-add from rounding differently.
	const waves = 2 * math.Pi * 5
	swing := float64(0.7*math.Sin(waves*progress)) / waves
	return uint64(float64(total) * (progress - swing))
}

// scheduledBy counts the events and pairs up to the end of a block.
func (c *Chain) scheduledBy(block uint64) uint64 {
	if c.Workload == ERC20 {
		return c.eventsBy(block)
	}
	return c.eventsBy(block) + c.pairsBy(block)
}

// nextActive returns the first block from one on in which the workload may log
// something. It returns a block above to if there is none up to there.
func (c *Chain) nextActive(from, to uint64) uint64 {
	if !c.Sparse {
		return from
	}

	before := c.scheduledBy(max(from, 1) - 1)
	isQuietThrough := func(block uint64) bool { return block <= to && c.scheduledBy(block) == before }

	// Gallop to a block that is past the quiet stretch, and then bisect.
	low := from
	high := from
	for step := uint64(1); isQuietThrough(high); step *= 2 {
		low = high + 1
		high += step
	}
	for low < high {
		middle := low + (high-low)/2
		if isQuietThrough(middle) {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low
}
