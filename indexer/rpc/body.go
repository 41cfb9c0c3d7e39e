package rpc

import (
	"io"
	"slices"
	"sync"

	"github.com/mynah-indexer/mynah/indexer/spare"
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

// Answers that are read whole make their buffers grow. A few of those are kept through garbage collections.
var (
	bodies      = sync.Pool{New: func() any { return &body{data: make([]byte, 0, chunkSize)} }}
	grownBodies = make(spare.List[*body], 4)
)

const largestKept = 2 << 20

// newBody reads the first chunk. It will never read more than one byte past limit.
func newBody(source io.Reader, limit int) *body {
	b := grownBodies.Get()
	if b == nil {
		b = bodies.Get().(*body)
	}
	*b = body{data: b.data[:0], source: io.LimitedReader{R: source, N: int64(limit) + 1}}
	b.fill(chunkSize)
	return b
}

func (b *body) free() {
	b.source.R = nil
	if cap(b.data) > chunkSize && cap(b.data) <= largestKept {
		grownBodies.Put(b)
	} else {
		bodies.Put(b)
	}
}

// fill reads until size bytes are in memory, or there are no more.
func (b *body) fill(size int) {
	b.data = slices.Grow(b.data, size-len(b.data))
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
		b.fill(max(2*len(b.data), chunkSize))
	}
	return more
}
