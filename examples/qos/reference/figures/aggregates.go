package figures

import (
	"cmp"
	"maps"
	"slices"
)

// daily is the key of something's aggregate for a day.
type daily struct{ day, name string }

func sortedKeys[V any](m map[daily]V) []daily {
	return slices.SortedFunc(maps.Keys(m), func(a, b daily) int {
		return cmp.Or(cmp.Compare(a.day, b.day), cmp.Compare(a.name, b.name))
	})
}

// entry returns m[key], adding a zero value if there is none.
func entry[K comparable, V any](m map[K]*V, key K) *V {
	if m[key] == nil {
		m[key] = new(V)
	}
	return m[key]
}

// ratio is nil where the denominator is 0.
func ratio[N int64 | float64](numerator N, denominator int64) any {
	if denominator == 0 {
		return nil
	}
	return float64(numerator) / float64(denominator)
}
