package page

import (
	"slices"

	"github.com/mynah-indexer/mynah/reports"
)

const peakRSS = "peak RSS"

// reading is a metric's estimate in one report.
type reading struct {
	reports.Estimate
	at        float64
	synthetic bool
}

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
			found = append(found, reading{m.Estimate, float64(r.Time.UnixMilli()) / 1e3, r.Synthetic})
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
		xs, ys = append(xs, r.at), append(ys, r.Low, r.Median, r.High)
	}
	c.begin(timeAxis(xs), valueAxis(ys, unit))
	for i, data := range []string{"recorded data", "synthetic data"} {
		var medians []point
		for _, r := range past {
			if r.synthetic == (i == 1) {
				medians = append(medians, point{r.at, r.Median})
				c.canvas.line(palette[i].faded(0x50), 4, point{r.at, r.Low}, point{r.at, r.High})
			}
		}
		if len(medians) > 0 {
			c.name(data, palette[i])
			c.canvas.line(palette[i], 1.5, medians...)
			c.canvas.dots(palette[i], 5, medians...)
		}
	}
	return c
}
