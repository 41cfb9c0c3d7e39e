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
	c := newCanvas(valueAxis(append([]float64{m.Low, m.Median, m.High}, m.Samples...), m.Unit), axis{high: 1})
	return drawStrip(c, m.Name, m.Figure(), m.Estimate, m.Samples)
}

// ratiosStrip always has 1, no change, in view.
func ratiosStrip(comparison reports.Comparison) (strip, error) {
	e := comparison.Estimate
	c := newCanvas(valueAxis(append([]float64{1, e.Low, e.Median, e.High}, comparison.Ratios...), ratio), axis{high: 1})
	c.line(palette[1], 2, point{1, 0}, point{1, 1})
	return drawStrip(c, comparison.Name, comparison.Figure(), e, comparison.Ratios)
}

func drawStrip(c canvas, name string, figure reports.Figure, e reports.Estimate, samples []float64) (strip, error) {
	s := strip{Name: name, Figure: figure}
	if len(samples) == 0 && e == (reports.Estimate{}) {
		return s, nil
	}
	blue := palette[0]
	c.area(blue.faded(0x30), point{e.Low, 0.1}, point{e.High, 0.1}, point{e.High, 0.9}, point{e.Low, 0.9})
	c.line(blue, 2.5, point{e.Median, 0.1}, point{e.Median, 0.9})
	// Runs climb in their order, which parts equal values and shows drift.
	dots := make([]point, len(samples))
	for i, v := range samples {
		dots[i] = point{v, 0.2 + 0.6*(float64(i)+0.5)/float64(len(samples))}
	}
	c.dots(blue, 6, dots...)
	var err error
	s.X = c.x
	s.SVG, err = c.inline()
	return s, err
}
