package segment

import (
	"io"
	"slices"
	"sync"

	"github.com/mynah-indexer/mynah/indexer/rows"
)

// recentDecoders serves every read of a part of a segment in this process.
var recentDecoders = decoderCache{limit: 48 << 20}

// decoderCache keeps the decoders of the segments that were read last, up to a
// number of bytes. Decoding a segment's dictionaries takes many times as long as
// reading one block with them. A decoder leaves the cache while it is in use.
type decoderCache struct {
	limit int

	mu sync.Mutex
	// idle has the least recently used first.
	idle []idleDecoder
	size int
}

type idleDecoder struct {
	// segment holds the file's hash, so an entry can never be out of date.
	segment Segment
	decoder *decoder
}

// read appends to a table the rows that a segment has in the blocks from to to.
func (c *decoderCache) read(file io.ReaderAt, s Segment, table *rows.Table, from, to uint64) error {
	dec := c.take(s, table.Schema)
	if dec == nil {
		var err error
		dec, err = newDecoder(file, s, table.Schema)
		if err != nil {
			return err
		}
	}

	if err := dec.read(file, table, from, to); err != nil {
		dec.close()
		return err
	}
	c.put(s, dec)
	return nil
}

// take removes a decoder of the segment from the cache. It returns nil if there is none.
func (c *decoderCache) take(s Segment, schema *rows.Schema) *decoder {
	c.mu.Lock()
	defer c.mu.Unlock()

	for i, idle := range slices.Backward(c.idle) {
		if idle.segment == s && slices.Equal(idle.decoder.blocks.Fields, schema.Fields) {
			return c.remove(i)
		}
	}
	return nil
}

func (c *decoderCache) put(s Segment, dec *decoder) {
	c.mu.Lock()
	defer c.mu.Unlock()

	c.idle = append(c.idle, idleDecoder{segment: s, decoder: dec})
	c.size += dec.size
	for c.size > c.limit {
		c.remove(0).close()
	}
}

func (c *decoderCache) remove(i int) *decoder {
	dec := c.idle[i].decoder
	c.idle = slices.Delete(c.idle, i, i+1)
	c.size -= dec.size
	return dec
}
