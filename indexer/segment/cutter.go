package segment

import (
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// cutter decides where cuts fall, from the rows alone.
type cutter struct {
	nest.Seal
	rows, bytes uint64 // since the last cut
}

func (c *cutter) spanEnd(block uint64) uint64 { return block - block%c.Span + c.Span - 1 }

// ends takes in a batch and returns the last blocks of the cuts that fall in it.
func (c *cutter) ends(batch *rows.Batch) (ends []uint64) {
	next := batch.From
	cutAt := func(block uint64) { ends, next, c.rows, c.bytes = append(ends, block), block+1, 0, 0 }
	for block := range batch.Blocks() {
		for c.spanEnd(next) < block.Number {
			cutAt(c.spanEnd(next))
		}
		c.rows += uint64(block.Len())
		c.bytes += uint64(block.Size())
		if c.rows >= c.Rows || c.bytes >= c.Bytes {
			cutAt(block.Number)
		}
	}
	for c.spanEnd(next) <= batch.To {
		cutAt(c.spanEnd(next))
	}
	return ends
}
