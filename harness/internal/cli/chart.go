package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/reports"
)

// chartReport draws each numeric column against the first column, with a line
// for each value of the other columns.
func chartReport(statement string, result *query.Result) (*reports.Report, error) {
	r, axis := reports.New("sql"), result.Columns[0]
	r.Synthetic = result.Provenance.Synthetic
	r.Note("query", "%s", strings.TrimSpace(statement))
	r.Note("digest", "%s, as of block %d", result.Provenance.Digest, result.Provenance.AsOf)
	isTime := axis.Type == "DATE" || strings.HasPrefix(axis.Type, "TIMESTAMP")
	for i, c := range result.Columns[1:] {
		if c.IsNumber() && (isTime || axis.IsNumber()) {
			r.Charts = append(r.Charts, reports.Chart{Title: c.Name, XLabel: axis.Name, TimeAxis: isTime || strings.HasSuffix(axis.Name, "timestamp"), Series: seriesOf(result, i+1)})
		}
	}
	if len(r.Charts) == 0 {
		return nil, usagef("--out draws a time series: select a date, a time or a number first, and then the numbers to draw")
	}
	r.Add(reports.Judge("query", fmt.Sprintf("%d rows", len(result.Rows)), nil))
	return r, nil
}

func seriesOf(result *query.Result, column int) (all []reports.Series) {
	index := map[string]int{}
	for _, row := range result.Rows {
		var labels []string
		for i, c := range result.Columns[1:] {
			if !c.IsNumber() {
				labels = append(labels, cellText(row[i+1]))
			}
		}
		name := cmp.Or(strings.Join(labels, " "), result.Columns[column].Name)
		if _, known := index[name]; !known {
			index[name], all = len(all), append(all, reports.Series{Name: name})
		}
		if x := axisValue(row[0].Text); x != nil {
			all[index[name]].Points = append(all[index[name]].Points, reports.Point{X: *x, Y: axisValue(row[column].Text)})
		}
	}
	for _, s := range all {
		slices.SortStableFunc(s.Points, func(a, b reports.Point) int { return cmp.Compare(a.X, b.X) })
	}
	return all
}

// axisValue reads a number or a time; NULL, whose text is empty, is neither.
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
