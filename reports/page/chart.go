package page

import (
	"fmt"
	"html/template"
	"math"

	"github.com/mynah-indexer/mynah/reports"
)

// chart is lines over two axes. One with no data has no canvas.
type chart struct {
	Title  string
	XLabel string
	Note   string
	X, Y   axis
	Legend []legendEntry
	canvas *canvas
}

type legendEntry struct{ Name, Colour string }

// SVG is the chart's marks, or nothing if it has no data.
func (c chart) SVG() (template.HTML, error) {
	if c.canvas == nil {
		return "", nil
	}
	return c.canvas.inline()
}

// Widest is the label that sets the room for the Y axis.
func (c chart) Widest() string {
	widest := ""
	for _, t := range c.Y.Ticks {
		if len(t.Label) > len(widest) {
			widest = t.Label
		}
	}
	return widest
}

func (c *chart) begin(x, y axis) {
	c.X = x
	c.Y = y
	c.canvas = new(newCanvas(x, y))
}

func (c *chart) addToLegend(series string, colour ink) {
	c.Legend = append(c.Legend, legendEntry{Name: series, Colour: fmt.Sprintf("#%06x", uint32(colour))})
}

func memoryChart(b reports.Benchmark) chart {
	c := lineChart(reports.Chart{Title: "Memory over one run", Series: []reports.Series{{Points: b.Memory}}}, reports.Seconds, reports.Bytes)
	c.Legend = nil
	return c
}

func seriesChart(source reports.Chart) chart { return lineChart(source, reports.Count, reports.Count) }

func lineChart(source reports.Chart, xUnit, yUnit reports.Unit) chart {
	c := chart{Title: source.Title, XLabel: source.XLabel}
	shown := source.Series[:min(len(source.Series), len(palette))]
	if len(shown) < len(source.Series) {
		c.Note = fmt.Sprintf("Showing the first %d of %d series.", len(shown), len(source.Series))
	}

	xs, ys := coordinates(shown)
	if len(ys) == 0 {
		return c
	}

	x := valueAxis(xs, xUnit)
	if source.TimeAxis {
		x = timeAxis(xs)
		c.XLabel = inUTC(c.XLabel)
	}
	if yUnit == reports.Bytes {
		// Memory is drawn from zero, so that a small change looks small.
		ys = append(ys, 0)
	}
	c.begin(x, valueAxis(ys, yUnit))

	for i, s := range shown {
		c.addToLegend(s.Name, palette[i])
		for _, run := range unbrokenRuns(s.Points, source.TimeAxis) {
			if len(run) == 1 {
				c.canvas.dots(palette[i], 6, run...)
			} else {
				c.canvas.line(palette[i], 2, run...)
			}
		}
	}
	return c
}

func inUTC(label string) string {
	if label == "" {
		return "UTC"
	}
	return label + " (UTC)"
}

// coordinates keeps the X of a gap, so that a gap at either end shows.
func coordinates(series []reports.Series) (xs, ys []float64) {
	for _, s := range series {
		for _, p := range s.Points {
			if drawable(p.X) {
				xs = append(xs, p.X)
			}
			if hasValue(p) {
				ys = append(ys, *p.Y)
			}
		}
	}
	return xs, ys
}

func hasValue(p reports.Point) bool { return p.Y != nil && drawable(p.X) && drawable(*p.Y) }

// unbrokenRuns splits a series at each missing value and, over time, at each missing step.
func unbrokenRuns(points []reports.Point, overTime bool) [][]point {
	// Over time, the shortest step is taken for the regular one, and a step half as long again for a gap.
	longestStep := math.Inf(1)
	for i := 1; overTime && i < len(points); i++ {
		if step := points[i].X - points[i-1].X; step > 0 {
			longestStep = min(longestStep, 1.5*step)
		}
	}

	var runs [][]point
	for i, p := range points {
		if !hasValue(p) {
			continue
		}
		if i == 0 || !hasValue(points[i-1]) || p.X-points[i-1].X > longestStep {
			runs = append(runs, nil)
		}
		last := len(runs) - 1
		runs[last] = append(runs[last], point{x: p.X, y: *p.Y})
	}
	return runs
}
