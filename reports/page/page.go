// Package page renders a report as one self-contained HTML page, and stores
// reports with their history.
//
// The page has no script and loads nothing, so it can be kept as an artifact of a
// CI run and opened anywhere. A chart's marks are SVG, and its labels are HTML
// around them. That keeps the labels readable at any width, and keeps a report's
// text out of the SVG, where the template could not escape it.
package page

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"sync"

	"github.com/mynah-indexer/mynah/reports"
)

var (
	//go:embed page.html
	markup string
	//go:embed page.css
	styles string
)

// layout is parsed on first use, so that a run with no page does not pay for it.
var layout = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("page").Funcs(template.FuncMap{
		"text":     reports.Printable,
		"seconds":  reports.Seconds.Format,
		"percent":  func(fraction float64) string { return fmt.Sprintf("%.2f%%", fraction*100) },
		"styles":   func() template.CSS { return template.CSS(styles) },
		"samples":  samplesStrip,
		"ratios":   ratiosStrip,
		"memory":   memoryChart,
		"chart":    seriesChart,
		"pipeline": pipelineShares,
		"harness":  harnessShares,
	}).Parse(markup))
})

func pipelineShares(b reports.Benchmark) []reports.Share {
	pipeline, _ := b.Shares()
	return pipeline
}

func harnessShares(b reports.Benchmark) []reports.Share {
	_, harness := b.Shares()
	return harness
}

// content is what the template sees: the report's fields and methods, and the charts of its history.
type content struct {
	*reports.Report
	History []chart
}

// Write renders the report. The history may be in any order, and may hold the report itself.
func Write(w io.Writer, r *reports.Report, history []*reports.Report) error {
	return layout().Execute(w, content{Report: r, History: historyCharts(r, history)})
}
