package tapes

// largeBody is the size from which a body's memory is worth reusing.
const largeBody = 64 << 10

// buffers keeps a few large buffers for reuse. A sync.Pool would lose them at
// every second garbage collection.
type buffers chan []byte

var spareBodies, spareFrames, spareCaptures = make(buffers, 4), make(buffers, 4), make(buffers, 8)

// get returns an empty buffer with at least the given room.
func (b buffers) get(size int) []byte {
	for tries := len(b); tries > 0 && size >= largeBody; tries-- {
		select {
		case buffer := <-b:
			if cap(buffer) >= size {
				return buffer
			} else if tries > 1 {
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
