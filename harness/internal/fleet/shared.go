package fleet

import (
	"slices"
	"sync"
)

// shared keeps what tasks have loaded for as long as one uses it, and the last few besides.
type shared[T any] struct {
	mu      sync.Mutex
	entries []*loaded[T] // the most recently used last
}

type loaded[T any] struct {
	key   string
	users int

	loading sync.Mutex
	ready   bool
	value   T
	free    func()
}

const keptIdle = 2

// use returns a value until the task ends. load may return a function that frees it.
func use[T any](t *task, s *shared[T], key string, load func() (T, func(), error)) (_ T, err error) {
	s.mu.Lock()
	e := &loaded[T]{key: key}
	if i := slices.IndexFunc(s.entries, func(e *loaded[T]) bool { return e.key == key }); i >= 0 {
		e = s.entries[i]
		s.entries = slices.Delete(s.entries, i, i+1)
	}
	s.entries, e.users = append(s.entries, e), e.users+1
	s.mu.Unlock()
	t.releases = append(t.releases, func() { s.release(e) })

	e.loading.Lock()
	defer e.loading.Unlock()
	if !e.ready {
		e.value, e.free, err = load()
		e.ready = err == nil
	}
	return e.value, err
}

func (s *shared[T]) release(e *loaded[T]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e.users--
	idle := 0
	for i, e := range slices.Backward(s.entries) {
		if e.users > 0 {
			continue
		} else if idle++; idle > keptIdle {
			if s.entries = slices.Delete(s.entries, i, i+1); e.free != nil {
				e.free()
			}
		}
	}
}
