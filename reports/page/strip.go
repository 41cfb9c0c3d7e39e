package page

import (
	"html/template"

	"github.com/mynah-indexer/mynah/reports"
)

const ratio reports.Unit = "×"

// strip is samples along one axis, over their interval and median.
type strip struct {
	Name string
	reports.Figure
	X   axis
	SVG template.HTML
}

func samplesStrip(m reports.Metric) (strip, error) {
	values := append([]float64{m.Low, m.Median, m.High}, m.Samples...)
	c := newCanvas(valueAxis(values, m.Unit), axis{high: 1})
	return drawStrip(c, m.Name, m.Figure(), m.Estimate, m.Samples)
}

// ratiosStrip always shows the ratio 1, which means no change.
func ratiosStrip(comparison reports.Comparison) (strip, error) {
	e := comparison.Estimate
	values := append([]float64{1, e.Low, e.Median, e.High}, comparison.Ratios...)
	c := newCanvas(valueAxis(values, ratio), axis{high: 1})
	c.line(palette[1], 2, point{x: 1, y: 0}, point{x: 1, y: 1})
	return drawStrip(c, comparison.Name, comparison.Figure(), e, comparison.Ratios)
}

func drawStrip(c canvas, name string, figure reports.Figure, e reports.Estimate, samples []float64) (strip, error) {
	s := strip{Name: name, Figure: figure}
	if len(samples) == 0 && e == (reports.Estimate{}) {
		return s, nil
	}

	blue := palette[0]
	c.area(blue.faded(0x30), point{x: e.Low, y: 0.1}, point{x: e.High, y: 0.1}, point{x: e.High, y: 0.9}, point{x: e.Low, y: 0.9})
	c.line(blue, 2.5, point{x: e.Median, y: 0.1}, point{x: e.Median, y: 0.9})

	// Each run is drawn higher than the one before, which keeps equal values apart and shows drift.
	dots := make([]point, len(samples))
	for i, v := range samples {
		dots[i] = point{x: v, y: 0.2 + 0.6*(float64(i)+0.5)/float64(len(samples))}
	}
	c.dots(blue, 6, dots...)

	var err error
	s.X = c.x
	s.SVG, err = c.inline()
	return s, err
}
