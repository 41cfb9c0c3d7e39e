package tapes

import "slices"

// largeBody is the size from which a body's memory is worth reusing.
const largeBody = 64 << 10

// buffers keeps a few large buffers for reuse. A sync.Pool would lose them at
// every second garbage collection.
type buffers chan []byte

var (
	spareBodies       = make(buffers, 8)
	spareLongBodies   = make(buffers, 2)
	spareFrames       = make(buffers, 2)
	spareCaptures     = make(buffers, 4)
	spareLongCaptures = make(buffers, 3)
)

// spareBodiesOf returns the spare buffers for bodies of a size. Many short ones are in use at once, but few long ones.
func spareBodiesOf(size int) buffers {
	const longBody = 1 << 20
	if size > longBody {
		return spareLongBodies
	}
	return spareBodies
}

// A capture that outgrows shortCapture moves at once to a buffer of longCapture, which
// few answers pass. Doubling would leave as much again as garbage, for every answer.
// The indexer gives up on an answer just past 8 MiB, and what it has read by then must fit too.
const (
	shortCapture = 1 << 20
	longCapture  = 8<<20 + largeBody
)

// growCapture returns a capture's text in a buffer that has room for more bytes.
func growCapture(text []byte, more int) []byte {
	needed := len(text) + more
	if needed <= cap(text) || needed <= shortCapture || needed > longCapture {
		return slices.Grow(text, more)
	}

	var long []byte
	select {
	case long = <-spareLongCaptures:
	default:
		long = make([]byte, 0, longCapture)
	}
	long = append(long, text...)
	spareCaptures.put(text)
	return long
}

func releaseCapture(text []byte) {
	switch {
	case cap(text) == longCapture:
		spareLongCaptures.put(text)
	case cap(text) <= 2*shortCapture:
		spareCaptures.put(text)
	}
}

// get returns an empty buffer with at least the given room.
func (b buffers) get(size int) []byte {
	for tries := len(b); tries > 0 && size >= largeBody; tries-- {
		select {
		case buffer := <-b:
			if cap(buffer) >= size {
				return buffer
			}
			// The last that is too small is dropped, to make room for the new one.
			if tries > 1 {
				b.put(buffer)
			}
		default:
		}
	}
	return make([]byte, 0, size+size/8)
}

func (b buffers) put(buffer []byte) {
	if cap(buffer) < largeBody || cap(buffer) > longCapture {
		return
	}
	select {
	case b <- buffer[:0]:
	default:
	}
}
