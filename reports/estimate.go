package reports

import (
	"slices"

	"github.com/montanaflynn/stats"
	"gonum.org/v1/gonum/stat/distuv"
)

const usualConfidence = 0.95

// NewEstimate returns the median with the narrowest interval between two order
// statistics that reaches the confidence, whatever the samples' distribution.
// If none does, the interval is the samples' range. Samples that are not finite
// are left out.
func NewEstimate(samples []float64, confidence float64) Estimate {
	sorted := finiteSamples(samples)
	slices.Sort(sorted)
	median, err := stats.Median(sorted)
	if err != nil {
		return Estimate{}
	}

	n := len(sorted)
	if n == 1 {
		return Estimate{Median: median, Low: median, High: median}
	}

	// Each sample falls below the true median with probability one half.
	below := distuv.Binomial{N: float64(n), P: 0.5}
	coverage := func(trimmed int) float64 { return 1 - 2*below.CDF(float64(trimmed)) }

	trimmed := 0
	for trimmed+1 < n/2 && coverage(trimmed+1) >= confidence {
		trimmed++
	}
	return Estimate{Median: median, Low: sorted[trimmed], High: sorted[n-1-trimmed], Confidence: coverage(trimmed)}
}

// NewMetric returns the finite samples with their estimate at 95%.
func NewMetric(name string, unit Unit, samples []float64) Metric {
	return Metric{Name: name, Unit: unit, Samples: finiteSamples(samples), Estimate: NewEstimate(samples, usualConfidence)}
}

// Metric finds a metric by its name.
func (b Benchmark) Metric(name string) (Metric, bool) {
	for _, m := range b.Metrics {
		if m.Name == name {
			return m, true
		}
	}
	return Metric{}, false
}

func finiteSamples(samples []float64) []float64 {
	return slices.DeleteFunc(slices.Clone(samples), func(v float64) bool { return !finite(v) })
}
