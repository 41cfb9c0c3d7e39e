package tapes

import (
	"bytes"
	"iter"
	"slices"
	"unsafe"
)

// table is a map that can lie in a saved index. Neither its keys nor its values may hold pointers.
type table[K comparable, V any] struct {
	// saved is sorted by the bytes of its keys. An entry in added hides one in saved.
	saved []tableEntry[K, V]
	added map[K]V
}

type tableEntry[K comparable, V any] struct {
	key   K
	value V
}

func (t *table[K, V]) get(key K) (value V, found bool) {
	value, found = t.added[key]
	if found || len(t.saved) == 0 {
		return value, found
	}

	i, found := slices.BinarySearchFunc(t.saved, tableEntry[K, V]{key: key}, compareKeys)
	if found {
		value = t.saved[i].value
	}
	return value, found
}

// at returns the zero value for a key that is not there.
func (t *table[K, V]) at(key K) V {
	value, _ := t.get(key)
	return value
}

func (t *table[K, V]) set(key K, value V) {
	if t.added == nil {
		t.added = map[K]V{}
	}
	t.added[key] = value
}

func (t *table[K, V]) all() iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		for key, value := range t.added {
			if !yield(key, value) {
				return
			}
		}
		for _, entry := range t.saved {
			if _, hidden := t.added[entry.key]; !hidden && !yield(entry.key, entry.value) {
				return
			}
		}
	}
}

// pack moves every entry into saved.
func (t *table[K, V]) pack() {
	entries := make([]tableEntry[K, V], 0, len(t.saved)+len(t.added))
	for key, value := range t.all() {
		entries = append(entries, tableEntry[K, V]{key: key, value: value})
	}
	slices.SortFunc(entries, compareKeys)
	*t = table[K, V]{saved: entries}
}

func compareKeys[K comparable, V any](a, b tableEntry[K, V]) int {
	return bytes.Compare(memoryOf(&a.key, 1), memoryOf(&b.key, 1))
}

// memoryOf returns the bytes of some values that lie one after another.
func memoryOf[T any](first *T, count int) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(first)), count*int(unsafe.Sizeof(*first)))
}
