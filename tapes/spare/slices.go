package spare

import (
	"cmp"
	"reflect"
	"slices"
	"sync"
)

// Slices holds slices of any size, up to a total. It is safe for concurrent use.
type Slices[E any] struct {
	// limit is the most elements to keep, and shortest the fewest that are worth keeping.
	limit, shortest int

	mu sync.Mutex
	// kept is sorted by capacity, and size is the sum of those.
	kept [][]E
	size int
}

// NewSlices returns a store that keeps at most so many bytes.
func NewSlices[E any](bytes int) *Slices[E] {
	const fewestBytes = 8 << 10
	elementSize := int(reflect.TypeFor[E]().Size())
	return &Slices[E]{limit: bytes / elementSize, shortest: fewestBytes / elementSize}
}

// Get returns an empty slice with room for at least size elements.
func (s *Slices[E]) Get(size int) []E {
	if kept := s.takeBestFit(size); kept != nil {
		return kept
	}

	// The slack lets it serve a slightly larger size later.
	return make([]E, 0, size+size/8)
}

func (s *Slices[E]) takeBestFit(size int) []E {
	s.mu.Lock()
	defer s.mu.Unlock()

	// A much larger slice is left for the next large need.
	i := s.place(size)
	if i == len(s.kept) || cap(s.kept[i]) > 4*size {
		return nil
	}
	return s.take(i)
}

// Put keeps a slice that is no longer used. Smaller ones make way for it, since they cost less to make again.
func (s *Slices[E]) Put(slice []E) {
	if cap(slice) < s.shortest || cap(slice) > s.limit {
		return
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	for s.size+cap(slice) > s.limit {
		s.take(0)
	}
	s.kept = slices.Insert(s.kept, s.place(cap(slice)), slice[:0])
	s.size += cap(slice)
}

// Move copies a slice into one with room for at least size elements, and keeps the old one.
func (s *Slices[E]) Move(slice []E, size int) []E {
	moved := append(s.Get(size), slice...)
	s.Put(slice)
	return moved
}

// place returns the position of the first kept slice that has room for size elements.
func (s *Slices[E]) place(size int) int {
	i, _ := slices.BinarySearchFunc(s.kept, size, func(kept []E, size int) int { return cmp.Compare(cap(kept), size) })
	return i
}

func (s *Slices[E]) take(i int) []E {
	slice := s.kept[i]
	s.kept = slices.Delete(s.kept, i, i+1)
	s.size -= cap(slice)
	return slice
}
