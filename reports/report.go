// Package reports is the one model of a result, which every check and benchmark
// fills in, and its renderings as text, JSON, Markdown, JUnit and for benchstat.
//
// A Report is a list of checks, with the facts and measurements behind them. Its
// verdict is that of its worst check. A report with no check is unclear, as is any
// status that this package does not know, so a mistake never turns into a pass.
//
// A report may hold text from a chain, a tape or another program. Every rendering
// keeps that text from acting as markup or steering a terminal, and says when the
// data is synthetic.
package reports

import (
	"fmt"
	"slices"
	"time"
)

// Status is the verdict of a check.
type Status string

const (
	Pass Status = "pass"
	// Unclear means that the check could not finish, or could not tell. It is no pass.
	Unclear Status = "unclear"
	Fail    Status = "fail"
)

// Report is the result of one command.
type Report struct {
	Title  string `json:"title"`
	Status Status `json:"status"`
	// Synthetic says that the data came from the generated chain.
	Synthetic bool `json:"synthetic,omitempty"`
	// Facts says what was examined: the tape's hash, the digest, the build.
	Facts      []Fact      `json:"facts,omitempty"`
	Checks     []Check     `json:"checks"`
	Tables     []Table     `json:"tables,omitempty"`
	Benchmarks []Benchmark `json:"benchmarks,omitempty"`
	// Comparisons holds ratios between two sides measured in one run.
	Comparisons []Comparison `json:"comparisons,omitempty"`
	Charts      []Chart      `json:"charts,omitempty"`
	// Time is when the report was made.
	Time time.Time `json:"time"`
}

// Fact is a named value.
type Fact struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Check is one verdict with its grounds.
type Check struct {
	Name    string   `json:"name"`
	Status  Status   `json:"status"`
	Summary string   `json:"summary"`
	Details []string `json:"details,omitempty"`
	// Data is the same finding, for programs.
	Data any `json:"data,omitempty"`
}

// Table is figures to show in rows.
type Table struct {
	Title   string     `json:"title"`
	Columns []string   `json:"columns"`
	Rows    [][]string `json:"rows"`
}

// New starts a report. Until it has a check, it is no pass.
func New(title string) *Report { return &Report{Title: title, Status: Unclear, Time: time.Now().UTC()} }

// Note adds a fact, unless the report has it already.
func (r *Report) Note(name, format string, args ...any) {
	fact := Fact{Name: name, Value: fmt.Sprintf(format, args...)}
	if !slices.Contains(r.Facts, fact) {
		r.Facts = append(r.Facts, fact)
	}
}

// Add adds checks. The report's status is the worst of all.
func (r *Report) Add(checks ...Check) {
	order := []Status{Pass, Unclear, Fail}
	for _, c := range checks {
		if len(r.Checks) == 0 || slices.Index(order, c.Status) > slices.Index(order, r.Status) {
			r.Status = c.Status
		}
		r.Checks = append(r.Checks, c)
	}
}

// Include adds all of another report.
func (r *Report) Include(other *Report) {
	r.Synthetic = r.Synthetic || other.Synthetic
	for _, f := range other.Facts {
		r.Note(f.Name, "%s", f.Value)
	}
	r.Add(other.Checks...)

	r.Tables = append(r.Tables, other.Tables...)
	r.Charts = append(r.Charts, other.Charts...)
	r.Benchmarks = append(r.Benchmarks, other.Benchmarks...)
	r.Comparisons = append(r.Comparisons, other.Comparisons...)
}

// Judge returns a check that passes with the summary if there are no problems.
// Otherwise it fails, with the first problem as its summary and the others as details.
func Judge(name, summary string, problems []string) Check {
	if len(problems) == 0 {
		return Check{Name: name, Status: Pass, Summary: summary}
	}
	return Check{Name: name, Status: Fail, Summary: problems[0], Details: problems[1:]}
}

// AtMost returns a check that a value is within its limit.
func AtMost(name string, value, limit float64, unit Unit) Check {
	check := Check{
		Name:    name,
		Status:  Fail,
		Summary: fmt.Sprintf("%s, with a limit of %s", unit.Format(value), unit.Format(limit)),
		Data:    map[string]float64{"value": value, "limit": limit},
	}

	// A value that is not a number fails.
	if value <= limit {
		check.Status = Pass
	}
	return check
}

// Prefix puts a text before every name in the report, so that it can be included beside others like it.
func (r *Report) Prefix(prefix string) {
	for i := range r.Facts {
		r.Facts[i].Name = prefix + r.Facts[i].Name
	}
	for i := range r.Checks {
		r.Checks[i].Name = prefix + r.Checks[i].Name
	}
	for i := range r.Tables {
		r.Tables[i].Title = prefix + r.Tables[i].Title
	}
	for i := range r.Benchmarks {
		r.Benchmarks[i].Name = prefix + r.Benchmarks[i].Name
	}
	for i := range r.Comparisons {
		r.Comparisons[i].Name = prefix + r.Comparisons[i].Name
	}
}
