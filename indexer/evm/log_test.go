package evm_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/mynah-indexer/mynah/indexer/evm"
)

func TestMergingEqualsSorting(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		lists := make([][]evm.Log, random.IntN(12))
		for i := range lists {
			for range random.IntN(20) {
				lists[i] = append(lists[i], evm.Log{Block: random.Uint64N(6), Index: random.Uint64N(6), Data: []byte{byte(random.IntN(2))}})
			}
			lists[i] = evm.SortLogs(lists[i])
		}

		want := evm.SortLogs(slices.Concat(lists...))
		got := evm.MergeLogs(nil, lists)
		if !slices.EqualFunc(got, want, func(a, b evm.Log) bool { return a.Equal(&b) }) {
			t.Fatalf("seed %d: %d logs merged, and %d sorted", seed, len(got), len(want))
		}
	}
}
