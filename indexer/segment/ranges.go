package segment

import (
	"fmt"
	"maps"
	"slices"
)

// CheckRanges reports gaps and overlaps, and files that do not add up to their cut.
func (m *Manifest) CheckRanges() (problems []string) {
	return append(m.checkCuts(), m.checkSegments()...)
}

// checkCuts checks that the cuts cover the manifest's blocks, each block once.
func (m *Manifest) checkCuts() (problems []string) {
	next := m.FromBlock
	for i, cut := range m.Cuts {
		isLast := i == len(m.Cuts)-1
		switch {
		case cut.From > next:
			problems = append(problems, fmt.Sprintf("gap: no cut covers blocks %d to %d", next, cut.From-1))
		case cut.From < next:
			problems = append(problems, fmt.Sprintf("overlap: blocks %d to %d are in two cuts", cut.From, next-1))
		case cut.To < cut.From || !cut.Tree.Within(cut.From, cut.To) || (cut.Provisional && !isLast):
			problems = append(problems, fmt.Sprintf("the cut of blocks %d to %d is not well formed", cut.From, cut.To))
		}
		next = cut.To + 1
	}

	if next-1 != m.SealedThrough {
		problems = append(problems, fmt.Sprintf("gap: the cuts end at block %d, but sealed_through is %d", next-1, m.SealedThrough))
	}
	return problems
}

// checkSegments checks that every segment belongs to a cut, and that a cut's segments hold all its rows.
func (m *Manifest) checkSegments() (problems []string) {
	// A segment has its cut's range, apart from the number of rows.
	cutOf := func(r Range) Range {
		r.Rows = 0
		return r
	}
	rowsInFiles := map[Range]uint64{}
	for _, cut := range m.Cuts {
		rowsInFiles[cutOf(cut.Range)] = 0
	}

	for _, table := range slices.Sorted(maps.Keys(m.Tables)) {
		segments := m.Tables[table]
		for i, s := range segments {
			_, hasCut := rowsInFiles[cutOf(s.Range)]
			switch {
			case i > 0 && s.From <= segments[i-1].To:
				problems = append(problems, fmt.Sprintf("overlap: %s has block %d in two files", table, s.From))
			case !hasCut:
				problems = append(problems, fmt.Sprintf("%s covers blocks %d to %d, which is not a cut", s.File, s.From, s.To))
			}
			rowsInFiles[cutOf(s.Range)] += s.Rows
		}
	}

	for _, cut := range m.Cuts {
		if listed := rowsInFiles[cutOf(cut.Range)]; listed != cut.Rows {
			problems = append(problems, fmt.Sprintf("gap: blocks %d to %d have %d rows, but their files list %d", cut.From, cut.To, cut.Rows, listed))
		}
	}
	return problems
}
