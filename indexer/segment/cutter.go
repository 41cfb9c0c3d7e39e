package segment

import (
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// cutter decides where cuts fall, from the rows alone. A cut ends at the end of
// each span of blocks, and at the first block that fills it with rows or bytes.
type cutter struct {
	limits nest.Seal
	// rows and bytes count what has come since the last cut.
	rows  uint64
	bytes uint64
}

// spanEnd returns the last block of the span that holds a block.
func (c *cutter) spanEnd(block uint64) uint64 {
	return block - block%c.limits.Span + c.limits.Span - 1
}

// fullWith reports whether the open cut would be full if it were given this much more.
func (c *cutter) fullWith(rows, bytes uint64) bool {
	return c.rows+rows >= c.limits.Rows || c.bytes+bytes >= c.limits.Bytes
}

// ends takes in a batch, and returns the last block of each cut that ends in it.
func (c *cutter) ends(batch *rows.Batch) (ends []uint64) {
	next := batch.From
	cutAt := func(block uint64) {
		ends = append(ends, block)
		next = block + 1
		c.rows = 0
		c.bytes = 0
	}

	for block := range batch.Blocks() {
		for c.spanEnd(next) < block.Number {
			cutAt(c.spanEnd(next))
		}
		c.rows += uint64(block.Len())
		c.bytes += uint64(block.Size())
		if c.fullWith(0, 0) {
			cutAt(block.Number)
		}
	}

	for c.spanEnd(next) <= batch.To {
		cutAt(c.spanEnd(next))
	}
	return ends
}
