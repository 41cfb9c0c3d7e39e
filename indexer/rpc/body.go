package rpc

import (
	"io"

	"github.com/mynah-indexer/mynah/tapes/spare"
)

const (
	// chunkSize is small enough for the processor's cache.
	chunkSize = 128 << 10
	// lookAhead is how much is kept in memory ahead of the scanner. Nearly every log is shorter.
	lookAhead = 16 << 10
)

// body is the part of an answer that is in memory. How much that is depends on
// the answer's bytes alone, not on how the network delivered them.
type body struct {
	data    []byte
	dropped int // bytes before data
	source  io.LimitedReader
	// end is why there is no more to read: io.EOF, or a failure.
	end error
}

var spareBuffers = spare.NewSlices[byte](6 << 20)

// newBody reads the first chunk. It will never read more than one byte past limit.
func newBody(source io.Reader, limit int) *body {
	b := &body{data: spareBuffers.Get(chunkSize), source: io.LimitedReader{R: source, N: int64(limit) + 1}}
	b.fill(chunkSize)
	return b
}

func (b *body) free() { spareBuffers.Put(b.data) }

// fill reads until size bytes are in memory, or there are no more. The buffer must have the room.
func (b *body) fill(size int) {
	for len(b.data) < size && b.end == nil {
		var n int
		n, b.end = b.source.Read(b.data[len(b.data):size])
		b.data = b.data[:len(b.data)+n]
	}
}

// advance reads further if little is left after pos, and then drops what lies before pos.
// It returns the new position of the byte that was at pos.
func (b *body) advance(pos int) int {
	if b.end != nil || len(b.data)-pos >= lookAhead {
		return pos
	}

	kept := copy(b.data, b.data[pos:])
	b.data = b.data[:kept]
	b.dropped += pos
	b.fill(chunkSize)
	return 0
}

// readRest reads to the end, and reports whether there was anything to do.
func (b *body) readRest() bool {
	more := b.end == nil
	for b.end == nil {
		if len(b.data) == cap(b.data) {
			b.data = spareBuffers.Move(b.data, 2*len(b.data))
		}
		b.fill(cap(b.data))
	}
	return more
}
