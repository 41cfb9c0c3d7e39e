package segment

import (
	"fmt"
	"maps"
	"slices"
)

// CheckRanges reports gaps and overlaps, and files that do not add up to their cut.
func (m *Manifest) CheckRanges() (problems []string) {
	complain := func(format string, args ...any) { problems = append(problems, fmt.Sprintf(format, args...)) }
	next, rowsByCut := m.FromBlock, map[Range]uint64{}
	key := func(r Range) Range { r.Rows = 0; return r }
	for i, cut := range m.Cuts {
		switch {
		case cut.From > next:
			complain("gap: no cut covers blocks %d to %d", next, cut.From-1)
		case cut.From < next:
			complain("overlap: blocks %d to %d are in two cuts", cut.From, next-1)
		case cut.To < cut.From || !cut.Tree.Within(cut.From, cut.To) || cut.Provisional && i < len(m.Cuts)-1:
			complain("the cut of blocks %d to %d is not well formed", cut.From, cut.To)
		}
		next, rowsByCut[key(cut.Range)] = cut.To+1, 0
	}
	if next-1 != m.SealedThrough {
		complain("gap: the cuts end at block %d, but sealed_through is %d", next-1, m.SealedThrough)
	}
	for _, table := range slices.Sorted(maps.Keys(m.Tables)) {
		for i, s := range m.Tables[table] {
			if i > 0 && s.From <= m.Tables[table][i-1].To {
				complain("overlap: %s has block %d in two files", table, s.From)
			} else if _, listed := rowsByCut[key(s.Range)]; !listed {
				complain("%s covers blocks %d to %d, which is not a cut", s.File, s.From, s.To)
			}
			rowsByCut[key(s.Range)] += s.Rows
		}
	}
	for _, cut := range m.Cuts {
		if listed := rowsByCut[key(cut.Range)]; listed != cut.Rows {
			complain("gap: blocks %d to %d have %d rows, but their files list %d", cut.From, cut.To, cut.Rows, listed)
		}
	}
	return problems
}
