package reports

import (
	"encoding/json"
	"io"
	"slices"
)

// WriteJSON renders the report for programs. JSON has no NaN or infinity, so
// such a sample or stage is left out, and such a point becomes a gap.
func (r *Report) WriteJSON(w io.Writer) error {
	clean := *r
	clean.Benchmarks = mapped(r.Benchmarks, finiteBenchmark)
	clean.Comparisons = mapped(r.Comparisons, func(c Comparison) Comparison {
		c.Ratios = finiteSamples(c.Ratios)
		c.Estimate = finiteEstimate(c.Estimate, c.Ratios)
		return c
	})
	clean.Charts = mapped(r.Charts, func(c Chart) Chart {
		c.Series = mapped(c.Series, func(s Series) Series { return Series{Name: s.Name, Points: finitePoints(s.Points)} })
		return c
	})

	out := json.NewEncoder(w)
	out.SetIndent("", "  ")
	return out.Encode(clean)
}

func finiteBenchmark(b Benchmark) Benchmark {
	b.Metrics = mapped(b.Metrics, func(m Metric) Metric {
		m.Samples = finiteSamples(m.Samples)
		m.Estimate = finiteEstimate(m.Estimate, m.Samples)
		return m
	})
	b.Stages = slices.DeleteFunc(slices.Clone(b.Stages), func(s Stage) bool { return !finite(s.Seconds) })
	b.Memory = finitePoints(b.Memory)
	return b
}

// finiteEstimate returns the estimate, or a new one from the samples if any part of it is not finite.
func finiteEstimate(e Estimate, samples []float64) Estimate {
	if finite(e.Median) && finite(e.Low) && finite(e.High) && finite(e.Confidence) {
		return e
	}
	return NewEstimate(samples, usualConfidence)
}

func finitePoints(points []Point) []Point {
	points = slices.DeleteFunc(slices.Clone(points), func(p Point) bool { return !finite(p.X) })
	for i, p := range points {
		if p.Y != nil && !finite(*p.Y) {
			points[i].Y = nil
		}
	}
	return points
}
