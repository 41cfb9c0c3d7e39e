package audit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/decode"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/indexer/source"
	"github.com/mynah-indexer/mynah/reports"
)

// Standing says whether some columns of a table are proven or only recorded.
type Standing struct {
	Table   string   `json:"table"`
	Columns []string `json:"columns"`
	// Reason is why they are only recorded. It is empty if they are proven.
	Reason string `json:"only_recorded,omitempty"`
}

// listUnresolved names the documents that a dataset waits for.
func (a *auditor) listUnresolved(dataset *segment.Dataset) ([]string, error) {
	var unresolved []string
	for _, cut := range dataset.Cuts {
		if !cut.Incomplete {
			continue
		}
		batch, err := dataset.ReadCut(cut)
		if err != nil {
			return nil, err
		}

		for _, u := range a.nest.Unresolved(batch, cut.From, cut.To) {
			unresolved = append(unresolved, fmt.Sprintf("unresolved document in block %d: %s", u.Block, u.CID))
		}
	}
	return unresolved, nil
}

// judgeColumns says of every column whether it is proven or only recorded.
func (a *auditor) judgeColumns(dataset *segment.Dataset) error {
	d := &source.Doubts{Rows: dataset.Summary().Tables}
	var details []string
	if a.Findings == nil {
		for _, table := range a.nest.Tables {
			d.Add(table, a.unproven)
		}
	} else {
		d.Recorded = a.Findings.Recorded
		for _, log := range a.Findings.StateSync {
			details = append(details, "state-sync log in "+log)
		}
	}
	unresolved, err := a.listUnresolved(dataset)
	if err != nil {
		return err
	}
	details = append(details, unresolved...)
	d.Unresolved = len(unresolved) > 0
	source.Of(a.nest, decode.NewFamily(a.nest)).Doubt(d)

	proven := "proven"
	if a.Findings != nil && a.Findings.StateSync != nil {
		proven = "proven, but for the logs listed"
	}
	table, standings, recorded := reports.Table{Title: "what is proven", Columns: []string{"table", "standing", "columns"}}, []Standing{}, 0
	for _, schema := range a.nest.Tables {
		first := len(standings)
		for _, f := range schema.Fields {
			i := slices.IndexFunc(standings[first:], func(s Standing) bool { return s.Reason == d.Reason(schema, f.Name) })
			if i < 0 {
				i, standings = len(standings)-first, append(standings, Standing{Table: schema.Name, Reason: d.Reason(schema, f.Name)})
			}
			standings[first+i].Columns = append(standings[first+i].Columns, f.Name)
		}
		for _, s := range standings[first:] {
			row := []string{s.Table, proven, strings.Join(s.Columns, ", ")}
			if s.Reason != "" {
				row[1], recorded = "recorded: "+s.Reason, recorded+len(s.Columns)
			}
			if len(s.Columns) == len(schema.Fields) {
				row[2] = "all"
			}
			table.Rows = append(table.Rows, row)
		}
	}
	check := reports.Check{Name: "columns", Status: reports.Pass, Summary: "every one is proven", Details: details, Data: standings}
	if recorded+len(details) > 0 {
		check.Summary = fmt.Sprintf("%d columns and %d single logs or documents are only recorded", recorded, len(details))
		if !a.AllowRecorded {
			check.Status, check.Summary = reports.Unclear, check.Summary+"; --allow-recorded accepts that"
		}
	}
	a.Tables = append(a.Tables, table)
	a.Add(check)
	return nil
}
