package page

import (
	"slices"

	"github.com/mynah-indexer/mynah/reports"
)

const peakRSS = "peak RSS"

// reading is a metric's estimate in one report.
type reading struct {
	estimate reports.Estimate
	// at is in Unix seconds.
	at        float64
	synthetic bool
}

// historyCharts draws, for each benchmark, its first metric and its peak memory across the stored reports.
func historyCharts(current *reports.Report, history []*reports.Report) []chart {
	all := slices.DeleteFunc(slices.Clone(history), func(r *reports.Report) bool { return r == nil || r.Time.Equal(current.Time) })
	all = append(all, current)
	slices.SortStableFunc(all, func(a, b *reports.Report) int { return a.Time.Compare(b.Time) })

	var charts []chart
	for _, b := range current.Benchmarks {
		for i, m := range b.Metrics {
			if i > 0 && m.Name != peakRSS {
				continue
			}
			if past := readings(all, b.Name, m); len(past) > 1 {
				charts = append(charts, historyChart(b.Name+": "+m.Name, m.Unit, past))
			}
		}
	}
	return charts
}

// readings finds a benchmark's metric in each report that has it in the same unit.
func readings(all []*reports.Report, benchmark string, like reports.Metric) []reading {
	var found []reading
	for _, r := range all {
		i := slices.IndexFunc(r.Benchmarks, func(b reports.Benchmark) bool { return b.Name == benchmark })
		if i < 0 {
			continue
		}

		m, ok := r.Benchmarks[i].Metric(like.Name)
		measured := len(m.Samples) > 0 || m.Estimate != reports.Estimate{}
		if ok && measured && m.Unit == like.Unit && drawable(m.Median) {
			found = append(found, reading{estimate: m.Estimate, at: float64(r.Time.UnixMilli()) / 1e3, synthetic: r.Synthetic})
		}
	}
	return found
}

// historyChart never joins synthetic runs to real ones: their figures do not compare.
func historyChart(title string, unit reports.Unit, past []reading) chart {
	c := chart{Title: title, XLabel: "UTC"}
	if unit == reports.PerSecond {
		c.Title += " (" + string(unit) + ")"
	}

	var xs, ys []float64
	for _, r := range past {
		xs = append(xs, r.at)
		ys = append(ys, r.estimate.Low, r.estimate.Median, r.estimate.High)
	}
	c.begin(timeAxis(xs), valueAxis(ys, unit))

	c.drawReadings("recorded data", palette[0], past, false)
	c.drawReadings("synthetic data", palette[1], past, true)
	return c
}

// drawReadings draws those of the readings that are synthetic, or those that are not.
func (c *chart) drawReadings(name string, colour ink, past []reading, synthetic bool) {
	var medians []point
	for _, r := range past {
		if r.synthetic == synthetic {
			medians = append(medians, point{x: r.at, y: r.estimate.Median})
			c.canvas.line(colour.faded(0x50), 4, point{x: r.at, y: r.estimate.Low}, point{x: r.at, y: r.estimate.High})
		}
	}
	if len(medians) == 0 {
		return
	}

	c.addToLegend(name, colour)
	c.canvas.line(colour, 1.5, medians...)
	c.canvas.dots(colour, 5, medians...)
}
