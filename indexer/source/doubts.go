package source

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/rows"
)

// fromDoubtful is the reason for rows that are made from a value in doubt.
const fromDoubtful = "it follows from a value that is only recorded"

// Doubts works out which columns of a dataset are only recorded, and not proven.
type Doubts struct {
	// Recorded is what the proofs found. For each "kind.column" with a value that no hash
	// covers, it gives the first block that has one. The column "*" stands for all.
	Recorded map[string]uint64
	// Calls says, by table, how many results of contract calls were proven.
	Calls map[string]CallStanding
	// Rows counts the dataset's rows by table.
	Rows map[string]uint64
	// Unresolved says that the dataset waits for a document.
	Unresolved bool

	reasons map[*rows.Schema]map[string]string
}

// Doubt has each source mark its columns. Doubt passes from a table to those that are made from it.
func (set Set) Doubt(d *Doubts) {
	for _, s := range set {
		if s.Doubt != nil {
			s.Doubt(d)
		}
	}
}

// Add marks some columns of a table, unless they have a reason already. With no column
// named it marks all, since then even which rows there are is in doubt.
func (d *Doubts) Add(table *rows.Schema, reason string, columns ...string) {
	if d.reasons == nil {
		d.reasons = map[*rows.Schema]map[string]string{}
	}
	if d.reasons[table] == nil {
		d.reasons[table] = map[string]string{}
	}

	for _, f := range table.Fields {
		named := len(columns) == 0 || slices.Contains(columns, f.Name)
		if named && d.reasons[table][f.Name] == "" {
			d.reasons[table][f.Name] = reason
		}
	}
}

// Reason returns why a column is only recorded, or "" if it is proven.
func (d *Doubts) Reason(table *rows.Schema, column string) string {
	return d.reasons[table][column]
}

// touches reports whether a table's rows are in doubt, or any of some columns. A negative column stands for none.
func (d *Doubts) touches(table *rows.Schema, columns ...int) bool {
	const blockNumber = 0
	return slices.ContainsFunc(append(columns, blockNumber), func(i int) bool {
		return i >= 0 && d.Reason(table, table.Fields[i].Name) != ""
	})
}

// addRecorded marks in some tables the columns that the proofs found under a kind's name.
func (d *Doubts) addRecorded(kind string, tables ...*rows.Schema) {
	for _, name := range slices.Sorted(maps.Keys(d.Recorded)) {
		column, ofKind := strings.CutPrefix(name, kind+".")
		if !ofKind {
			continue
		}

		reason := fmt.Sprintf("no hash covers the provider's value, first in block %d", d.Recorded[name])
		for _, table := range tables {
			if column == "*" {
				d.Add(table, reason)
			} else {
				d.Add(table, reason, column)
			}
		}
	}
}
