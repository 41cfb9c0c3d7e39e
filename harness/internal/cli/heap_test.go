package cli

import "testing"

func TestOnlyASmallHeapMayDouble(t *testing.T) {
	t.Parallel()
	for live, want := range map[uint64]int{0: 100, 36 << 20: 100, 48 << 20: 50, 60 << 20: 25, 4 << 30: 25} {
		if got := growthPercent(live); got != want {
			t.Errorf("a heap of %d bytes may grow by %d%%, not %d%%", live, got, want)
		}
	}
}
