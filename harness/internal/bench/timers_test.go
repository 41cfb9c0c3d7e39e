package bench_test

import (
	"context"
	"testing"
	"time"

	"github.com/mynah-indexer/mynah/harness/internal/bench"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/reports"
)

func TestCompareTimesCatchesOnlyASlowerCandidate(t *testing.T) {
	t.Parallel()
	taking := func(took time.Duration) bench.Timer {
		return func(context.Context) (time.Duration, error) { return took, nil }
	}

	for candidate, want := range map[time.Duration]reports.Status{50: reports.Pass, 102: reports.Pass, 130: reports.Fail} {
		r := reports.New("")
		Check(t, bench.CompareTimes(t.Context(), r, taking(100), taking(candidate), 0.25, time.Hour))
		if r.Verdict() != want {
			t.Errorf("%d against 100: got %s, want %s", candidate, r.Verdict(), want)
		}
	}
}
