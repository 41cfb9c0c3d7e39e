package parity

import (
	"fmt"
	"strings"

	"github.com/montanaflynn/stats"

	"github.com/mynah-indexer/mynah/reports"
)

// Result is how one table or query compares with its reference.
type Result struct {
	Compared int `json:"rows_compared"`
	// OnlyOurs counts the rows that the reference lacks, and OnlyTheirs those that we lack.
	OnlyOurs         int `json:"only_ours"`
	OnlyTheirs       int `json:"only_theirs"`
	DuplicatesOurs   int `json:"duplicate_keys_ours"`
	DuplicatesTheirs int `json:"duplicate_keys_theirs"`
	// Columns lists those with differing cells.
	Columns    []ColumnResult `json:"columns,omitempty"`
	FirstBlock *uint64        `json:"first_block,omitempty"`
	Examples   []Example      `json:"examples,omitempty"`
	// Known counts the differences that were expected, and Stale lists those that did not occur.
	Known int      `json:"known_differences"`
	Stale []string `json:"stale_known_differences,omitempty"`
}

// ColumnResult is the differences in one column. The percentiles are of numbers only.
type ColumnResult struct {
	Name           string   `json:"name"`
	Differing      int      `json:"differing_cells"`
	MedianRelative *float64 `json:"median_relative_difference,omitempty"`
	P90Relative    *float64 `json:"p90_relative_difference,omitempty"`
}

func (c *comparison) check(name string) reports.Check {
	var problems, details []string
	count := func(n int, what string) {
		if n > 0 {
			problems = append(problems, fmt.Sprintf("%d %s", n, what))
		}
	}
	count(c.OnlyTheirs, "missing from the dataset")
	count(c.OnlyOurs, "missing from the reference")
	count(c.DuplicatesOurs, "duplicate keys in the dataset")
	count(c.DuplicatesTheirs, "duplicate keys in the reference")
	for _, col := range c.columns {
		if count(col.differing, "differ in "+col.name); col.differing == 0 {
			continue
		}
		result := ColumnResult{Name: col.name, Differing: col.differing}
		if median, err := stats.Median(col.samples); err == nil {
			p90, _ := stats.PercentileNearestRank(col.samples, 90) // there are samples
			result.MedianRelative, result.P90Relative = &median, &p90
			details = append(details, fmt.Sprintf("%s: median relative difference %.3g, p90 %.3g", col.name, median, p90))
		}
		c.Columns = append(c.Columns, result)
	}
	for i, known := range c.known {
		if c.seen[i] == 0 {
			c.Stale, details = append(c.Stale, known.Reason), append(details, "no longer occurs, so remove it: "+known.Reason)
		} else {
			details = append(details, fmt.Sprintf("known, %d times: %s", c.seen[i], known.Reason))
		}
	}
	count(len(c.Stale), "known differences no longer occur")
	for _, e := range c.Examples {
		details = append(details, e.describe())
	}
	check := reports.Check{Name: name, Status: reports.Pass, Summary: fmt.Sprintf("%d rows compared", c.Compared), Details: details, Data: c.Result}
	switch {
	case len(problems) > 0:
		check.Status, check.Summary = reports.Fail, check.Summary+"; "+strings.Join(problems, ", ")
	case c.Compared == 0:
		check.Status, check.Summary = reports.Unclear, "nothing was compared"
	}
	if c.FirstBlock != nil {
		check.Summary += fmt.Sprintf("; the first is in block %d", *c.FirstBlock)
	}
	return check
}

func (e Example) describe() string {
	switch e.Problem {
	case onlyOurs:
		return e.label + ": only in the dataset"
	case onlyTheirs:
		return e.label + ": only in the reference"
	case duplicate:
		return fmt.Sprintf("%s: duplicate key, %s times in the dataset and %s in the reference", e.label, e.Ours, e.Theirs)
	}
	return fmt.Sprintf("%s: %s is %s in the dataset and %s in the reference", e.label, e.Problem, e.Ours, e.Theirs)
}
