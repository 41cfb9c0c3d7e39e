// Package page renders a report as one self-contained HTML page, and stores
// reports with their history.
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
		"pipeline": func(b reports.Benchmark) []reports.Share { shares, _ := b.Shares(); return shares },
		"harness":  func(b reports.Benchmark) []reports.Share { _, shares := b.Shares(); return shares },
	}).Parse(markup))
})

// Write renders the report. The history may be in any order, and may hold the report itself.
func Write(w io.Writer, r *reports.Report, history []*reports.Report) error {
	return layout().Execute(w, struct {
		*reports.Report
		History []chart
	}{r, historyCharts(r, history)})
}
