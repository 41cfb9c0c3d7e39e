package query

import (
	"context"
	"math"
	"slices"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/query/duck"
	"github.com/mynah-indexer/mynah/indexer/segment"
)

// scan is the blocks and times that one read of a table can take rows from.
type scan struct{ blocks, times bounds }

// bounds is a range that includes both of its ends.
type bounds struct{ low, high uint64 }

var (
	unbounded  = bounds{low: 0, high: math.MaxUint64}
	wholeTable = scan{blocks: unbounded, times: unbounded}
)

func (b bounds) meets(low, high uint64) bool { return low <= b.high && high >= b.low }

// scannedTable returns the table that a part of a plan reads, or nil.
func (s *session) scannedTable(n node) *storedTable {
	function := n.Child("function_data")
	if n.Text("type") != "LOGICAL_GET" || function.Text("schema") != storedSchema {
		return nil
	}
	return s.stored[function.Text("table")]
}

// narrowScans finds the filters that reach each table once DuckDB has optimized the plan.
func (s *session) narrowScans(ctx context.Context, p *plan) {
	// Some plans cannot be serialized once they are optimized. Those skip no segment.
	optimized, _ := s.serialize(ctx, optimizedPlan, p.sql)

	duck.Walk(optimized, func(n node) bool {
		if table := s.scannedTable(n); table != nil {
			read := scan{blocks: filterOn(n, "block_number"), times: filterOn(n, "block_timestamp")}
			p.scans[table] = append(p.scans[table], read)
		}
		return true
	})
}

// filterOn returns the bounds that a scan's filters put on a column.
func filterOn(get node, column string) bounds {
	if !get.Flag("table_filters_by_projection") {
		return unbounded
	}
	names := get.Texts("names")
	projected := get.List("column_indexes")

	for _, entry := range get.Child("table_filters").List("filters") {
		key := entry.Number("key")
		if key >= uint64(len(projected)) {
			continue
		}
		i := projected[key].Number("index")
		if i < uint64(len(names)) && names[i] == column {
			return filterBounds(entry.Child("value"))
		}
	}
	return unbounded
}

// filterBounds errs on the wide side for any filter that it does not know.
func filterBounds(filter node) bounds {
	b := unbounded
	kind := filter.Text("filter_type")

	if strings.HasSuffix(kind, "CONJUNCTION_AND") {
		for _, child := range filter.List("child_filters") {
			part := filterBounds(child)
			b = bounds{low: max(b.low, part.low), high: min(b.high, part.high)}
		}
		return b
	}

	constant := filter.Child("constant")
	if !strings.HasSuffix(kind, "CONSTANT_COMPARISON") || constant.Child("type").Text("id") != "UBIGINT" {
		return b
	}

	// At either end of the range of a uint64, the step of one wraps around and is not taken.
	value := constant.Number("value")
	switch filter.Text("comparison_type") {
	case "COMPARE_EQUAL":
		b = bounds{low: value, high: value}
	case "COMPARE_GREATERTHANOREQUALTO":
		b.low = value
	case "COMPARE_GREATERTHAN":
		b.low = max(value, value+1)
	case "COMPARE_LESSTHANOREQUALTO":
		b.high = value
	case "COMPARE_LESSTHAN":
		b.high = min(value, value-1)
	}
	return b
}

// neededSegments returns the segments of a table that any of the scans could take a row from.
func (t *storedTable) neededSegments(scans []scan) []segment.Segment {
	if t.relation.kind != chainTable {
		return nil
	}
	snap := t.dataset.snap

	var needed []segment.Segment
	for _, file := range snap.Segments(t.relation.name, snap.From, snap.Next-1) {
		reaches := func(read scan) bool {
			return read.blocks.meets(file.From, file.To) && read.times.meets(file.MinTimestamp, file.MaxTimestamp)
		}
		if slices.ContainsFunc(scans, reaches) {
			needed = append(needed, file)
		}
	}
	return needed
}
