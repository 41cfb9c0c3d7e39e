package page

import (
	"math"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/mynah-indexer/mynah/reports"
)

func render(t *testing.T, r *reports.Report, history ...*reports.Report) string {
	t.Helper()
	var out strings.Builder
	if err := Write(&out, r, history); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// filled has the text and the values in every place that takes one.
func filled(text string, hours int, values ...float64) *reports.Report {
	var points []reports.Point
	var stages []reports.Stage
	for i, v := range values {
		points, stages = append(points, reports.Point{X: v, Y: &v}), append(stages, reports.Stage{Name: text, Seconds: v, Harness: i == 1})
	}
	metric := reports.NewMetric(text, reports.Unit(text), values)
	metric.Samples = values
	series := []reports.Series{{Name: text, Points: points}}
	return &reports.Report{
		Title: text, Status: reports.Pass, Synthetic: true, Time: time.Date(2026, 1, 1, hours, 0, 0, 0, time.UTC),
		Facts:       []reports.Fact{{Name: text, Value: text}},
		Checks:      []reports.Check{{Name: text, Status: reports.Status(text), Summary: text, Details: []string{text}}},
		Tables:      []reports.Table{{Title: text, Columns: []string{text}, Rows: [][]string{{text}}}},
		Benchmarks:  []reports.Benchmark{{Name: text, Metrics: []reports.Metric{metric}, Stages: stages, Memory: points}},
		Comparisons: []reports.Comparison{{Name: text, Ratios: values, Estimate: metric.Estimate}},
		Charts:      []reports.Chart{{Title: text, XLabel: text, Series: series}, {TimeAxis: true, Series: series}, {}},
	}
}

func TestTextStaysText(t *testing.T) {
	const text = "</title></svg>\"><script>x</script><img src=x>\x1b\u202e"
	html := render(t, filled(text, 1, 1, 2), filled(text, 0, 1, 2))
	if bad := regexp.MustCompile("<script|<img|\x1b|\u202e|https?:|url\\(|href|ZgotmplZ|PASS").FindString(html); bad != "" {
		t.Errorf("the page holds %q", bad)
	}
	for _, want := range []string{"&lt;script&gt;", "default-src 'none'", "Made from synthetic data", "<title>UNCLEAR", "<h2>History"} {
		if !strings.Contains(html, want) {
			t.Errorf("the page lacks %q", want)
		}
	}
}

func TestOddDataIsDrawnAndSaved(t *testing.T) {
	render(t, &reports.Report{}, nil)
	for _, values := range [][]float64{nil, {0}, {7}, {5, 5, 5}, {math.NaN()}, {1, math.NaN(), math.Inf(1), -3}, {-1e308, 1e308}, {-1e299, 1e299}, {0, 5e-324}, {1e18, 1e18 + 128}} {
		r := filled("x", 1, values...)
		if bad := regexp.MustCompile(`.{0,40}(NaN|Inf|ZgotmplZ)`).FindString(render(t, r, filled("x", 0, values...))); bad != "" {
			t.Errorf("%v: the page holds %q", values, bad)
		}
		if _, err := Save(t.TempDir(), r); err != nil {
			t.Errorf("%v: %v", values, err)
		}
	}
}

func TestGapsBreakTheLine(t *testing.T) {
	y := new(1.0)
	points := []reports.Point{{X: 0, Y: y}, {X: 10, Y: y}, {X: 25, Y: y}, {X: 41, Y: y}, {X: 51}, {X: 61, Y: y}}
	for overTime, want := range map[bool][][]point{
		true:  {{{0, 1}, {10, 1}, {25, 1}}, {{41, 1}}, {{61, 1}}},
		false: {{{0, 1}, {10, 1}, {25, 1}, {41, 1}}, {{61, 1}}},
	} {
		if got := unbrokenRuns(points, overTime); !reflect.DeepEqual(got, want) {
			t.Errorf("over time %v: got %v, want %v", overTime, got, want)
		}
		svg, _ := seriesChart(reports.Chart{TimeAxis: overTime, Series: []reports.Series{{Points: points}}}).SVG()
		if lines, dots := strings.Count(string(svg), "stroke-width:2"), strings.Count(string(svg), "stroke-width:6"); lines != 1 || dots != len(want)-1 {
			t.Errorf("over time %v: %d lines and %d dots", overTime, lines, dots)
		}
	}
}

func TestTwelveSeriesAtMost(t *testing.T) {
	series := make([]reports.Series, 15)
	series[0].Points = []reports.Point{{Y: new(1.0)}}
	html := render(t, &reports.Report{Charts: []reports.Chart{{Series: series}}})
	if strings.Count(html, "<li><i") != 12 || !strings.Contains(html, "first 12 of 15 series") {
		t.Error("want a legend of 12, and a note on the rest")
	}
}

func TestSaveKeepsTheLatestOfATitle(t *testing.T) {
	dir := t.TempDir()
	if _, err := Save(dir, filled("other", 300, 1, 2)); err != nil {
		t.Fatal(err)
	}
	for hours := range 205 {
		r := filled("x", hours, 1, 2)
		if err := writeFile(filepath.Join(dir, "history", historyName(r)), r.WriteJSON); err != nil {
			t.Fatal(err)
		}
	}
	path, err := Save(dir, filled("x", 300, 1, 2))
	if err != nil {
		t.Fatal(err)
	}
	html, _ := os.ReadFile(path)
	if intervals := strings.Count(string(html), "stroke-width:4"); intervals != 200 {
		t.Errorf("the history has %d intervals", intervals)
	}
	if history, _ := readHistory(filepath.Join(dir, "history"), "x"); history[199].Time.Hour() != 6 {
		t.Errorf("the oldest report is of %v", history[199].Time)
	}
	wantFiles(t, dir, "bench.txt history junit.xml report.html report.json report.md")

	for _, damage := range []string{`{"title":`, "null"} {
		damaged := filepath.Join(dir, "history", "damaged.json")
		if err := os.WriteFile(damaged, []byte(damage), 0o644); err != nil {
			t.Fatal(err)
		}
		if _, err := Save(dir, reports.New("x")); err == nil || !strings.Contains(err.Error(), damaged) {
			t.Errorf("%s: got %v", damage, err)
		}
	}
	wantFiles(t, dir, "history junit.xml report.json report.md")
}

func wantFiles(t *testing.T, dir, want string) {
	t.Helper()
	entries, _ := os.ReadDir(dir)
	var names []string
	for _, e := range entries {
		names = append(names, e.Name())
	}
	if got := strings.Join(names, " "); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestSaveRemovesNoFileOfTheUsers(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "bench.txt"), []byte("goos: linux\n"), 0o644); err != nil {
		t.Fatal(err)
	}

	if _, err := Save(dir, reports.New("no benchmarks")); err != nil {
		t.Fatal(err)
	}
	wantFiles(t, dir, "bench.txt history junit.xml report.html report.json report.md")
}
