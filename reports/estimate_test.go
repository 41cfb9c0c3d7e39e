package reports

import (
	"math"
	"slices"
	"testing"
)

func TestEstimateMatchesTheSignTest(t *testing.T) {
	for n, want := range map[int]Estimate{
		0: {}, 1: {1, 1, 1, 0}, 2: {1.5, 1, 2, 0.5}, 5: {3, 1, 5, 0.9375}, 6: {3.5, 1, 6, 0.96875},
		10: {5.5, 2, 9, 0.97852}, 20: {10.5, 6, 15, 0.95861}, 100: {50.5, 40, 61, 0.96480},
	} {
		samples := []float64{math.NaN()}
		for i := range n {
			samples = append(samples, float64(n-i))
		}
		before := slices.Clone(samples[1:])
		got := NewEstimate(samples, 0.95)
		got.Confidence = math.Round(got.Confidence*1e5) / 1e5
		if got != want || !slices.Equal(before, samples[1:]) {
			t.Errorf("%d samples: got %v, want %v, and the samples unchanged", n, got, want)
		}
	}
}

func TestFormat(t *testing.T) {
	for want, got := range map[string]string{
		"512 B": Bytes.Format(512), "1 MB": Bytes.Format(999_999), "48.2 MB": Bytes.Format(48_234_567), "2,048 MB": Bytes.Format(2.048e9),
		"0 s": Seconds.Format(0), "42 µs": Seconds.Format(42e-6), "-250 ms": Seconds.Format(-0.25), "1.23 s": Seconds.Format(1.234),
		"123,457 events/s": PerSecond.Format(123456.7), "12.5": Count.Format(12.5), "n/a": Count.Format(math.NaN()),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
