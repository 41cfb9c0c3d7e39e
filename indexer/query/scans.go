package query

import (
	"math"
	"strings"
)

// scan is the blocks and times that one read of a table can take rows from.
type scan struct{ blocks, times bounds }

type bounds struct{ low, high uint64 }

var unbounded = bounds{0, math.MaxUint64}

func (b bounds) meets(low, high uint64) bool { return low <= b.high && high >= b.low }

func scannedTable(n node) string {
	if n.text("type") != "LOGICAL_GET" || n.child("function_data").text("schema") != baseSchema {
		return ""
	}
	return n.child("function_data").text("table")
}

// filterOn returns the bounds that a scan's pushed-down filters put on a column.
func filterOn(get node, column string) bounds {
	names, _ := get["names"].([]any)
	projected := get.list("column_indexes")
	for _, entry := range get.child("table_filters").list("filters") {
		key := entry.number("key")
		if get["table_filters_by_projection"] != true || key >= uint64(len(projected)) {
			continue
		}
		if i := projected[key].number("index"); i < uint64(len(names)) && names[i] == column {
			return filterBounds(entry.child("value"))
		}
	}
	return unbounded
}

// filterBounds errs on the wide side for any filter that it does not know.
func filterBounds(filter node) bounds {
	b := unbounded
	switch kind := filter.text("filter_type"); {
	case strings.HasSuffix(kind, "CONJUNCTION_AND"):
		for _, child := range filter.list("child_filters") {
			part := filterBounds(child)
			b = bounds{max(b.low, part.low), min(b.high, part.high)}
		}
	case strings.HasSuffix(kind, "CONSTANT_COMPARISON") && filter.child("constant").child("type").text("id") == "UBIGINT":
		switch value := filter.child("constant").number("value"); filter.text("comparison_type") {
		case "COMPARE_EQUAL":
			b = bounds{value, value}
		case "COMPARE_GREATERTHANOREQUALTO":
			b.low = value
		case "COMPARE_GREATERTHAN":
			b.low = max(value, value+1)
		case "COMPARE_LESSTHANOREQUALTO":
			b.high = value
		case "COMPARE_LESSTHAN":
			b.high = min(value, value-1)
		}
	}
	return b
}
