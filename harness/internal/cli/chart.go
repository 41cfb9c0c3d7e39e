package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/indexer/query/duck"
	"github.com/mynah-indexer/mynah/reports"
)

// chartReport draws each numeric column against the first column, with a line
// for each value of the other columns.
func chartReport(statement string, result *query.Result) (*reports.Report, error) {
	r := reports.New("sql")
	r.Synthetic = result.Provenance.Synthetic
	r.Note("query", "%s", strings.TrimSpace(statement))
	r.Note("digest", "%s, as of block %d", result.Provenance.Digest, result.Provenance.AsOf)

	axis := result.Columns[0]
	isTime := axis.Type == "DATE" || strings.HasPrefix(axis.Type, "TIMESTAMP")
	for i, column := range result.Columns[1:] {
		if column.IsNumber() && (isTime || axis.IsNumber()) {
			r.Charts = append(r.Charts, reports.Chart{
				Title:    column.Name,
				XLabel:   axis.Name,
				TimeAxis: isTime || strings.HasSuffix(axis.Name, "timestamp"),
				Series:   seriesOf(result, i+1),
			})
		}
	}
	if len(r.Charts) == 0 {
		return nil, usagef("--out draws a time series: select a date, a time or a number first, and then the numbers to draw")
	}

	r.Add(reports.Judge("query", fmt.Sprintf("%d rows", len(result.Rows)), nil))
	return r, nil
}

// seriesOf returns the lines of one numeric column, in the order in which the rows first name them.
func seriesOf(result *query.Result, column int) []reports.Series {
	var all []reports.Series
	positions := map[string]int{}
	for _, row := range result.Rows {
		name := cmp.Or(seriesLabel(result, row), result.Columns[column].Name)
		position, known := positions[name]
		if !known {
			position = len(all)
			positions[name] = position
			all = append(all, reports.Series{Name: name})
		}

		if x := axisValue(row[0].Text); x != nil {
			point := reports.Point{X: *x, Y: axisValue(row[column].Text)}
			all[position].Points = append(all[position].Points, point)
		}
	}

	for _, series := range all {
		slices.SortStableFunc(series.Points, func(a, b reports.Point) int { return cmp.Compare(a.X, b.X) })
	}
	return all
}

// seriesLabel joins the cells of a row that are neither the axis nor numbers.
func seriesLabel(result *query.Result, row []duck.Value) string {
	var labels []string
	for i, column := range result.Columns[1:] {
		if !column.IsNumber() {
			labels = append(labels, cellText(row[i+1]))
		}
	}
	return strings.Join(labels, " ")
}

// axisValue reads a number or a time. It returns nil for anything else, such as NULL.
func axisValue(text string) *float64 {
	if value, err := strconv.ParseFloat(text, 64); err == nil {
		return &value
	}
	for _, layout := range []string{time.DateOnly, time.DateTime, "2006-01-02 15:04:05Z07"} {
		if at, err := time.Parse(layout, text); err == nil {
			return new(float64(at.Unix()))
		}
	}
	return nil
}
