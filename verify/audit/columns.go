package audit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/decode"
	"github.com/mynah-indexer/mynah/indexer/rows"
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

// judgeColumns says of every column whether it is proven or only recorded.
func (a *auditor) judgeColumns(dataset *segment.Dataset) error {
	unresolved, err := a.listUnresolved(dataset)
	if err != nil {
		return err
	}
	doubts := a.doubts(dataset, len(unresolved) > 0)

	// These are single logs and documents that are only recorded, in columns that are otherwise proven.
	var exceptions []string
	proven := "proven"
	if a.findings != nil {
		for _, log := range a.findings.StateSync {
			exceptions = append(exceptions, "state-sync log in "+log)
			proven = "proven, but for the logs listed"
		}
	}
	exceptions = append(exceptions, unresolved...)

	table := reports.Table{Title: "what is proven", Columns: []string{"table", "standing", "columns"}}
	standings := []Standing{}
	recorded := 0
	for _, schema := range a.nest.Tables {
		for _, s := range standingsOf(schema, doubts) {
			standing := proven
			if s.Reason != "" {
				standing = "recorded: " + s.Reason
				recorded += len(s.Columns)
			}

			columns := strings.Join(s.Columns, ", ")
			if len(s.Columns) == len(schema.Fields) {
				columns = "all"
			}

			table.Rows = append(table.Rows, []string{s.Table, standing, columns})
			standings = append(standings, s)
		}
	}
	a.report.Tables = append(a.report.Tables, table)

	check := reports.Check{Name: "columns", Status: reports.Pass, Summary: "every one is proven", Details: exceptions, Data: standings}
	if recorded+len(exceptions) > 0 {
		check.Summary = fmt.Sprintf("%d columns and %d single logs or documents are only recorded", recorded, len(exceptions))
		if !a.options.AllowRecorded {
			check.Status = reports.Unclear
			check.Summary += "; --allow-recorded accepts that"
		}
	}
	a.report.Add(check)
	return nil
}

// doubts has the nest's sources mark the columns that the findings leave open.
func (a *auditor) doubts(dataset *segment.Dataset, hasUnresolved bool) *source.Doubts {
	doubts := &source.Doubts{Rows: dataset.Summary().Tables, Unresolved: hasUnresolved}
	if a.findings != nil {
		doubts.Recorded = a.findings.Recorded
		doubts.Calls = a.findings.Calls
	} else {
		for _, table := range a.nest.Tables {
			doubts.Add(table, a.unproven)
		}
	}

	source.Of(a.nest, decode.NewFamily(a.nest)).Doubt(doubts)
	return doubts
}

// standingsOf groups a table's columns by why they are only recorded.
func standingsOf(schema *rows.Schema, doubts *source.Doubts) []Standing {
	var standings []Standing
	for _, field := range schema.Fields {
		reason := doubts.Reason(schema, field.Name)
		i := slices.IndexFunc(standings, func(s Standing) bool { return s.Reason == reason })
		if i < 0 {
			i = len(standings)
			standings = append(standings, Standing{Table: schema.Name, Reason: reason})
		}
		standings[i].Columns = append(standings[i].Columns, field.Name)
	}
	return standings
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
