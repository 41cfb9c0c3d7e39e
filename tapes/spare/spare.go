// Package spare keeps a few large buffers for reuse. Unlike a sync.Pool it keeps
// them through garbage collections, which come often when the heap is kept small.
package spare

// List holds up to a fixed number of values. It is safe for concurrent use.
type List[T any] chan T

// Get returns a spare value, or the zero value.
func (l List[T]) Get() (value T) {
	select {
	case value = <-l:
	default:
	}
	return value
}

// Put keeps a value if there is room.
func (l List[T]) Put(value T) {
	select {
	case l <- value:
	default:
	}
}
