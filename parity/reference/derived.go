package reference

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// shape is what a table made from another needs to know of it. Names alone
// would not do: a parameter may be called success or log_index.
type shape struct {
	position     []string
	bytesColumns []string
	// isCalldata says that its column success tells whether a transaction reverted.
	isCalldata bool
}

func (s shape) isRevertedCall(row Row) bool {
	return s.isCalldata && row["success"] != nil && *row["success"] == "false"
}

// deriver makes rows out of each row of another table.
type deriver interface {
	// place tells it the position columns of that table, and returns the shapes of its own tables.
	place(position []string) (map[string]shape, error)
	addFor(b *blockRows, origin Row, originShape shape) error
}

// derivation is a deriver with the table that it reads.
type derivation struct {
	deriver deriver
	on      string
	onShape shape
}

// chainShapes describes the tables that are decoded from logs and blocks.
func (p *plan) chainShapes() map[string]shape {
	shapes := map[string]shape{}
	if p.extract.Blocks {
		shapes["blocks"] = shape{position: blockColumns}
	}
	if p.extract.Transactions {
		shapes["transactions"] = shape{position: transactionColumns, bytesColumns: []string{"input"}}
	}
	if p.extract.Receipts {
		shapes["receipts"] = shape{position: transactionColumns}
	}
	if p.extract.Traces {
		shapes["traces"] = shape{position: frameColumns, bytesColumns: []string{"input"}}
	}

	for _, e := range p.emitters {
		for _, event := range slices.Concat(slices.Collect(maps.Values(e.events))...) {
			shapes[event.table] = shape{position: logColumns, bytesColumns: event.bytesColumns()}
			shapes["logs_raw"] = shape{position: logColumns, bytesColumns: []string{"data"}}
		}
	}

	callPosition := transactionColumns
	if p.extract.InternalCalls {
		callPosition = frameColumns
	}
	for _, target := range p.topLevel {
		shapes["calls_raw"] = shape{position: callPosition, bytesColumns: []string{"input"}, isCalldata: true}
		for _, function := range target.functions {
			shapes[function.table] = shape{position: callPosition, bytesColumns: function.bytesColumns(), isCalldata: true}
		}
	}
	return shapes
}

// orderDerivations puts each after the one that makes its source table.
func orderDerivations(pending []derivation, shapes map[string]shape) ([]derivation, error) {
	var ordered []derivation
	for len(pending) > 0 {
		at := slices.IndexFunc(pending, func(d derivation) bool { return tableNamed(d.on, shapes) != "" })
		if at < 0 {
			return nil, fmt.Errorf("no table %q", pending[0].on)
		}

		ready := pending[at]
		ready.on = tableNamed(ready.on, shapes)
		ready.onShape = shapes[ready.on]
		made, err := ready.deriver.place(ready.onShape.position)
		if err != nil {
			return nil, err
		}

		maps.Copy(shapes, made)
		ordered = append(ordered, ready)
		pending = slices.Delete(pending, at, at+1)
	}
	return ordered, nil
}

// tableNamed finds a table whatever the letter case of its name, or returns "".
func tableNamed(name string, shapes map[string]shape) string {
	for table := range shapes {
		if strings.EqualFold(table, name) {
			return table
		}
	}
	return ""
}

// positionOf starts a row with the position of the row that it comes from, which may lack a timestamp.
func positionOf(origin Row, columns []string) Row {
	row := Row{}
	for _, column := range columns {
		if value, has := origin[column]; has {
			row[column] = value
		}
	}
	return row
}
