package query

import (
	"math"
	"slices"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
)

// scan is the blocks and times that one read of a table can take rows from.
type scan struct{ blocks, times bounds }

type bounds struct{ low, high uint64 }

var unbounded = bounds{0, math.MaxUint64}

func (b bounds) meets(low, high uint64) bool { return low <= b.high && high >= b.low }

func scannedTable(n node) string {
	if n.Text("type") != "LOGICAL_GET" || n.Child("function_data").Text("schema") != baseSchema {
		return ""
	}
	return n.Child("function_data").Text("table")
}

// filterOn returns the bounds that a scan's pushed-down filters put on a column.
func filterOn(get node, column string) bounds {
	names, _ := get["names"].([]any)
	projected := get.List("column_indexes")
	for _, entry := range get.Child("table_filters").List("filters") {
		key := entry.Number("key")
		if get["table_filters_by_projection"] != true || key >= uint64(len(projected)) {
			continue
		}
		if i := projected[key].Number("index"); i < uint64(len(names)) && names[i] == column {
			return filterBounds(entry.Child("value"))
		}
	}
	return unbounded
}

// filterBounds errs on the wide side for any filter that it does not know.
func filterBounds(filter node) bounds {
	b := unbounded
	switch kind := filter.Text("filter_type"); {
	case strings.HasSuffix(kind, "CONJUNCTION_AND"):
		for _, child := range filter.List("child_filters") {
			part := filterBounds(child)
			b = bounds{max(b.low, part.low), min(b.high, part.high)}
		}
	case strings.HasSuffix(kind, "CONSTANT_COMPARISON") && filter.Child("constant").Child("type").Text("id") == "UBIGINT":
		switch value := filter.Child("constant").Number("value"); filter.Text("comparison_type") {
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

// needed returns the segments of a table that any of the scans could take a row from.
func needed(s *snapshot.Snapshot, table string, scans []scan) []segment.Segment {
	return slices.DeleteFunc(slices.Clone(s.Segments(table, s.From, s.Next-1)), func(file segment.Segment) bool {
		return !slices.ContainsFunc(scans, func(want scan) bool {
			return want.blocks.meets(file.From, file.To) && want.times.meets(file.MinTimestamp, file.MaxTimestamp)
		})
	})
}
