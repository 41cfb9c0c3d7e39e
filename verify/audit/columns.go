package audit

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/reports"
)

// Standing says whether some columns of a table are proven or only recorded.
type Standing struct {
	Table   string   `json:"table"`
	Columns []string `json:"columns"`
	// Reason is why they are only recorded. It is empty if they are proven.
	Reason string `json:"only_recorded,omitempty"`
}

// doubts holds, by table and column, why a value is only recorded.
type doubts map[*rows.Schema]map[string]string

// add marks some columns or, with none named, all: then even which rows there are is in doubt.
func (d doubts) add(table *rows.Schema, reason string, columns ...string) {
	if table == nil {
		return
	} else if d[table] == nil {
		d[table] = map[string]string{}
	}
	for _, f := range table.Fields {
		if d[table][f.Name] == "" && (len(columns) == 0 || slices.Contains(columns, f.Name)) {
			d[table][f.Name] = reason
		}
	}
}

// touch reports whether a table's rows, or any of some of its columns, are in doubt.
func (d doubts) touch(table *rows.Schema, columns ...int) bool {
	return slices.ContainsFunc(append(columns, 0), func(i int) bool { return i >= 0 && d[table][table.Fields[i].Name] != "" })
}

func (a *auditor) chainDoubts(d doubts) {
	n, calls := a.nest, []*rows.Schema{a.nest.CallsRaw}
	for _, s := range n.Sources {
		for _, f := range s.Functions {
			calls = append(calls, f.Table)
		}
	}
	tables := map[string][]*rows.Schema{"blocks": {n.Blocks}, "transactions": {n.Transactions}, "calls": calls}
	for _, name := range slices.Sorted(maps.Keys(a.Findings.Recorded)) {
		kind, column, _ := strings.Cut(name, ".")
		reason := fmt.Sprintf("no hash covers the provider's value, first in block %d", a.Findings.Recorded[name])
		for _, table := range tables[kind] {
			d.add(table, reason, slices.DeleteFunc([]string{column}, func(c string) bool { return c == "*" })...)
		}
	}
}

// derivedDoubts follows doubt from each table to those that are made from it, and lists the unresolved documents.
func (a *auditor) derivedDoubts(d doubts, dataset *segment.Dataset) (unresolved []string, err error) {
	const byCall, bySource = "the result of an eth_call", "it follows from a value that is only recorded"
	counts := dataset.Summary().Tables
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
	for _, derived := range slices.Concat(a.nest.Derived, samples(a.nest)) {
		if c := derived.Call; c != nil {
			operands := []int{c.Contract.Column}
			for _, arg := range c.Args {
				operands = append(operands, arg.Column)
			}
			if c.On != nil && d.touch(c.On, operands...) {
				d.add(c.Table, bySource)
			} else if counts[c.Table.Name] > 0 {
				d.add(c.Table, byCall, c.AnswerColumns()...)
			}
		} else if doc := derived.Document; d.touch(doc.On, doc.CIDColumn, doc.SuccessColumn) {
			d.add(doc.Table, bySource)
			d.add(doc.Rows, bySource)
		} else if unresolved != nil {
			d.add(doc.Table, "some documents are unresolved", "status", "content", "verified", "reason")
			d.add(doc.Rows, "some documents are unresolved")
		}
	}
	return unresolved, nil
}

func samples(n *nest.Nest) (all []nest.Derived) {
	for _, c := range n.Samples {
		all = append(all, nest.Derived{Call: c})
	}
	return all
}

// judgeColumns says of every column whether it is proven or only recorded.
func (a *auditor) judgeColumns(dataset *segment.Dataset) error {
	d := doubts{}
	var details []string
	if a.Findings == nil {
		for _, table := range a.nest.Tables {
			d.add(table, a.unproven)
		}
	} else {
		a.chainDoubts(d)
		for _, log := range a.Findings.StateSync {
			details = append(details, "state-sync log in "+log)
		}
	}
	unresolved, err := a.derivedDoubts(d, dataset)
	if err != nil {
		return err
	}
	details = append(details, unresolved...)
	proven := "proven"
	if a.Findings != nil && a.Findings.StateSync != nil {
		proven = "proven, but for the logs listed"
	}
	table, standings, recorded := reports.Table{Title: "what is proven", Columns: []string{"table", "standing", "columns"}}, []Standing{}, 0
	for _, schema := range a.nest.Tables {
		first := len(standings)
		for _, f := range schema.Fields {
			i := slices.IndexFunc(standings[first:], func(s Standing) bool { return s.Reason == d[schema][f.Name] })
			if i < 0 {
				i, standings = len(standings)-first, append(standings, Standing{Table: schema.Name, Reason: d[schema][f.Name]})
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
