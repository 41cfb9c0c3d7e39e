package cli

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// A large heap is mostly buffers without pointers, which cost next to nothing to mark, so it
// is collected as soon as it has grown by leastGrowth percent. At that pace a small heap would be
// collected every few milliseconds, so it may grow to smallHeap bytes, by at most mostGrowth percent.
const (
	leastGrowth = 25
	mostGrowth  = 100
	smallHeap   = 72 << 20
)

// growthPercent is how much a heap of live bytes may grow before it is collected.
func growthPercent(live uint64) int {
	toSmallHeap := int(100*smallHeap/max(live, 1)) - 100
	return min(max(toSmallHeap, leastGrowth), mostGrowth)
}

// paceCollector sets the garbage collector's pace, now and after each collection.
func paceCollector() {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(growthPercent(live[0].Value.Uint64()))

	// Nothing refers to this object, so the next collection frees it and runs the cleanup.
	runtime.AddCleanup(new(*int), func(struct{}) { paceCollector() }, struct{}{})
}
