package tapes

// largeBody is the size from which a body's memory is worth reusing.
const largeBody = 64 << 10

// buffers keeps a few large buffers for reuse. A sync.Pool would lose them at
// every second garbage collection.
type buffers chan []byte

var (
	spareBodies   = make(buffers, 4)
	spareFrames   = make(buffers, 4)
	spareCaptures = make(buffers, 8)
)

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
	return make([]byte, 0, size+size/4)
}

func (b buffers) put(buffer []byte) {
	if cap(buffer) < largeBody || cap(buffer) > cacheBytes {
		return
	}
	select {
	case b <- buffer[:0]:
	default:
	}
}
