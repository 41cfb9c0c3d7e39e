package parity

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/montanaflynn/stats"

	"github.com/mynah-indexer/mynah/reports"
)

// Sides names the two sides of a comparison. An empty name stands for "the dataset" or "the reference".
type Sides struct {
	Ours   string
	Theirs string
}

func (s Sides) names() (ours, theirs string) {
	return cmp.Or(s.Ours, "the dataset"), cmp.Or(s.Theirs, "the reference")
}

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

// check ends the comparison, and returns its verdict with the Result as its data.
func (c *comparison) check(name string) reports.Check {
	details := slices.Concat(c.finishColumns(), c.finishKnown())
	for _, e := range c.result.Examples {
		details = append(details, c.describeExample(e))
	}

	check := reports.Check{
		Name:    name,
		Status:  reports.Pass,
		Summary: fmt.Sprintf("%d rows compared", c.result.Compared),
		Details: details,
		Data:    c.result,
	}
	problems := c.problems()
	switch {
	case len(problems) > 0:
		check.Status = reports.Fail
		check.Summary += "; " + strings.Join(problems, ", ")
	case c.result.Compared == 0:
		check.Status = reports.Unclear
		check.Summary = "nothing was compared"
	}
	if c.result.FirstBlock != nil {
		check.Summary += fmt.Sprintf("; the first is in block %d", *c.result.FirstBlock)
	}
	return check
}

// finishColumns puts the differing columns into the result, and says how far their numbers are apart.
func (c *comparison) finishColumns() (details []string) {
	for i, tally := range c.tallies {
		if tally.differing == 0 {
			continue
		}

		result := ColumnResult{Name: c.columns[i].name, Differing: tally.differing}
		if len(tally.samples) > 0 {
			// These fail only without samples.
			median, _ := stats.Median(tally.samples)
			p90, _ := stats.PercentileNearestRank(tally.samples, 90)
			result.MedianRelative = &median
			result.P90Relative = &p90
			details = append(details, fmt.Sprintf("%s: median relative difference %.3g, p90 %.3g", result.Name, median, p90))
		}
		c.result.Columns = append(c.result.Columns, result)
	}
	return details
}

// finishKnown puts the known differences that did not occur into the result, and says how often each did.
func (c *comparison) finishKnown() (details []string) {
	for i, known := range c.known {
		if c.knownCounts[i] > 0 {
			details = append(details, fmt.Sprintf("known, %d times: %s", c.knownCounts[i], known.Reason))
			continue
		}
		c.result.Stale = append(c.result.Stale, known.Reason)
		details = append(details, "no longer occurs, so remove it: "+known.Reason)
	}
	return details
}

// problems lists each kind of difference with its count.
func (c *comparison) problems() (problems []string) {
	count := func(n int, what string) {
		if n > 0 {
			problems = append(problems, fmt.Sprintf("%d %s", n, what))
		}
	}

	ours, theirs := c.sides.names()
	count(c.result.OnlyTheirs, "missing from "+ours)
	count(c.result.OnlyOurs, "missing from "+theirs)
	count(c.result.DuplicatesOurs, "duplicate keys in "+ours)
	count(c.result.DuplicatesTheirs, "duplicate keys in "+theirs)
	for _, column := range c.result.Columns {
		count(column.Differing, "differ in "+column.Name)
	}
	count(len(c.result.Stale), "known differences no longer occur")
	return problems
}
