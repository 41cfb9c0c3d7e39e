package reports

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Figure is an estimate in words, the same in every rendering.
type Figure struct {
	Median     string
	Interval   string
	Confidence string
	Runs       string
}

// Figure spells out the metric's estimate.
func (m Metric) Figure() Figure { return m.figure(len(m.Samples), m.Unit.Format) }

// Figure spells out the comparison's ratio.
func (c Comparison) Figure() Figure { return c.figure(len(c.Ratios), formatRatio) }

func (e Estimate) figure(runs int, format func(float64) string) Figure {
	f := Figure{Median: format(e.Median), Interval: "n/a", Confidence: "n/a", Runs: strconv.Itoa(runs)}
	if runs == 0 && e == (Estimate{}) {
		f.Median = "n/a"
	}

	if e.Confidence > 0 {
		// A unit that both ends have is written once.
		low := format(e.Low)
		high := format(e.High)
		if _, unit, ok := strings.Cut(high, " "); ok {
			low = strings.TrimSuffix(low, " "+unit)
		}
		f.Interval = low + " to " + high

		// Rounding down claims no more than was reached.
		f.Confidence = fmt.Sprintf("%.0f%%", math.Floor(e.Confidence*100+1e-9))
	}
	return f
}

// formatRatio writes a candidate's cost over a base's.
func formatRatio(ratio float64) string {
	if !finite(ratio) {
		return "n/a"
	}
	return fmt.Sprintf("%.3f×", ratio)
}

// Share is a stage with its part of a total, from 0 to 1.
type Share struct {
	Stage
	Fraction float64
}

// Percent spells out the fraction.
func (s Share) Percent() string { return fmt.Sprintf("%.1f%%", s.Fraction*100) }

// Shares divides the CPU time. The pipeline's stages are shares of the pipeline
// alone, as in a live run; the harness's are shares of all the time measured.
func (b Benchmark) Shares() (pipeline, harness []Share) {
	var live, all float64
	for _, s := range b.Stages {
		if finite(s.Seconds) && s.Seconds > 0 {
			all += s.Seconds
			if !s.Harness {
				live += s.Seconds
			}
		}
	}

	for _, s := range b.Stages {
		if s.Harness {
			harness = append(harness, s.shareOf(all))
		} else {
			pipeline = append(pipeline, s.shareOf(live))
		}
	}
	return pipeline, harness
}

func (s Stage) shareOf(total float64) Share {
	if fraction := s.Seconds / total; finite(fraction) && fraction > 0 {
		return Share{Stage: s, Fraction: fraction}
	}
	return Share{Stage: s}
}

func (b Benchmark) metricTable() Table {
	t := Table{Title: b.Name, Columns: []string{"metric", "median", "interval", "confidence", "runs"}}
	for _, m := range b.Metrics {
		t.Rows = append(t.Rows, m.Figure().row(m.Name))
	}
	return t
}

func (b Benchmark) stageTables() []Table {
	pipeline, harness := b.Shares()
	row := func(s Share) []string { return []string{s.Name, Seconds.Format(s.Seconds), s.Percent()} }
	return []Table{
		{Title: b.Name + ": pipeline stages", Columns: []string{"stage", "cpu", "of pipeline"}, Rows: mapped(pipeline, row)},
		{Title: b.Name + ": harness, not spent in a live run", Columns: []string{"stage", "cpu", "of all cpu"}, Rows: mapped(harness, row)},
	}
}

func (r *Report) comparisonTable() Table {
	return Table{
		Title:   "candidate over base",
		Columns: []string{"comparison", "ratio", "interval", "confidence", "pairs"},
		Rows:    mapped(r.Comparisons, func(c Comparison) []string { return c.Figure().row(c.Name) }),
	}
}

func (f Figure) row(name string) []string {
	return []string{name, f.Median, f.Interval, f.Confidence, f.Runs}
}

// allTables returns the report's own tables, and then its measurements as tables.
func (r *Report) allTables() []Table {
	var measured []Table
	for _, b := range r.Benchmarks {
		measured = append(measured, b.metricTable())
		measured = append(measured, b.stageTables()...)
	}
	measured = append(measured, r.comparisonTable())
	return slices.Concat(r.Tables, slices.DeleteFunc(measured, Table.empty))
}

func (t Table) empty() bool { return len(t.Rows) == 0 }
