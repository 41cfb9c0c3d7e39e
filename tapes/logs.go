package tapes

import (
	"cmp"
	"math"
	"slices"
)

// This file plans how to answer a call for logs from the recorded answers, which
// may have had other ranges and other filters. It sweeps up through the blocks and
// cuts them into stretches, in each of which the same facts cover the call's filter.

// logSource is a fact that can serve logs.
type logSource struct {
	fact fact
	// It has all the logs of this selection in the blocks first to last.
	selection   selection
	first, last uint64
	// receipts, if set, is a block's receipts that were fetched one by one, and stands in for the fact's own text.
	receipts []*fact
	// lastResort says that it serves only what no other source does.
	lastResort bool
}

// stretch is a run of blocks served by the same facts, the latest first.
type stretch struct {
	from, to uint64
	sources  []logSource
}

// logPlan is how far the facts cover a filter.
type logPlan struct {
	stretches []stretch
	// lacking is what no fact covers in the first blocks past the stretches.
	lacking []logFilter
	// boundary, if set, ends a shorter range that may be covered.
	boundary *uint64
}

// logAnswers lists the answers of one standing that hold useful logs of some blocks.
func (v facts) logAnswers(from, to uint64, wanted standing, useful func(selection) bool) ([]logSource, error) {
	var sources []logSource
	for _, record := range v.tape.overlapping(&v.tape.index.logs, from, to, wanted) {
		e, err := v.tape.cachedEntry(record)
		if err != nil {
			return nil, err
		}

		for i := range e.Exchange.Answers {
			a := &e.Exchange.Answers[i]
			// Receipts have no filter, and the empty one selects every log.
			recorded, hasFilter := e.filters[a.Call]
			if !a.Pinned || !hasFilter && a.Kind != Receipts || v.era.hides(record, a.First) {
				continue
			}

			source := logSource{fact: fact{Answer: a, entry: e}, selection: recorded.selection, first: a.First, last: a.Last}
			if v.era.hides(record, a.Last) {
				source.last = v.era.fork - 1
			}
			if source.first <= to && source.last >= from && useful(source.selection) {
				sources = append(sources, source)
			}
		}
	}
	return sources, nil
}

// sweep moves up through the blocks, and keeps track of the sources that hold each.
type sweep struct {
	// ahead is sorted by first block.
	ahead []logSource
	// active holds the current block, and is sorted by rank.
	active []logSource
}

// newSweep finds the facts that hold useful logs of the blocks from to to.
func (v facts) newSweep(from, to uint64, useful func(selection) bool) (*sweep, error) {
	sources, err := v.logAnswers(from, to, believed, useful)
	if err != nil {
		return nil, err
	}
	sources = slices.DeleteFunc(sources, func(s logSource) bool { return v.orphaned(s.fact.Answer) })

	if err := v.demoteReceipts(sources, from, to, useful); err != nil {
		return nil, err
	}

	standIns, err := v.assembleReceipts(from, to, useful)
	if err != nil {
		return nil, err
	}
	sources = append(sources, standIns...)

	slices.SortStableFunc(sources, func(a, b logSource) int { return cmp.Compare(a.first, b.first) })
	return &sweep{ahead: sources}, nil
}

// demoteReceipts ranks a block's receipts below answers of logs, unless the latest of those was rejected.
// Receipts may have been fetched for their own sake, and lack the system logs that some chains have.
func (v facts) demoteReceipts(sources []logSource, from, to uint64, useful func(selection) bool) error {
	isReceipts := func(s logSource) bool { return s.fact.Kind == Receipts }
	if !slices.ContainsFunc(sources, isReceipts) {
		return nil
	}

	disputed, err := v.logAnswers(from, to, rejected, useful)
	answers := slices.DeleteFunc(slices.Clone(sources), isReceipts)
	disputed = slices.DeleteFunc(disputed, isReceipts)

	for i := range sources {
		source := &sources[i]
		source.lastResort = isReceipts(*source) && latestHolding(disputed, source.first) <= latestHolding(answers, source.first)
	}
	return err
}

// latestHolding returns the record of the latest source that holds a block, or zero.
func latestHolding(sources []logSource, block uint64) (record int) {
	for _, s := range sources {
		if s.first <= block && block <= s.last {
			record = max(record, s.fact.entry.Number)
		}
	}
	return record
}

// rank is higher for the source that is to be preferred.
func (s logSource) rank() int {
	if s.lastResort {
		return s.fact.entry.Number - math.MaxInt32
	}
	return s.fact.entry.Number
}

// moveTo goes to a block. It returns the last block, up to limit, before another source starts.
func (s *sweep) moveTo(block, limit uint64) uint64 {
	for len(s.ahead) > 0 && s.ahead[0].first <= block {
		s.active = append(s.active, s.ahead[0])
		s.ahead = s.ahead[1:]
	}
	s.active = slices.DeleteFunc(s.active, func(source logSource) bool { return source.last < block })
	slices.SortStableFunc(s.active, func(a, b logSource) int { return b.rank() - a.rank() })

	if len(s.ahead) > 0 {
		return s.ahead[0].first - 1
	}
	return limit
}

func (v facts) planLogs(f logFilter) (logPlan, error) {
	sources, err := v.newSweep(f.from, f.to, func(recorded selection) bool {
		_, overlaps := f.subtract(recorded)
		return overlaps
	})
	if err != nil {
		return logPlan{}, err
	}

	var plan logPlan
	for block := f.from; block <= f.to; {
		s := stretch{from: block, to: sources.moveTo(block, f.to)}
		lacking := s.choose(f.selection, sources.active)
		if len(lacking) > 0 {
			plan.stopAt(s, f, lacking)
			break
		}
		plan.stretches = append(plan.stretches, s)
		block = s.to + 1
	}
	return plan, nil
}

// stopAt ends a plan at the first stretch that the facts do not cover.
func (p *logPlan) stopAt(s stretch, f logFilter, lacking []selection) {
	for _, part := range lacking {
		p.lacking = append(p.lacking, logFilter{selection: part, from: s.from, to: s.to})
	}

	switch {
	case s.from > f.from:
		p.boundary = new(s.from - 1)
	case s.to < f.to && len(s.sources) > 0:
		// The first block lacks only some addresses. They may be children that a
		// request ending with the recorded one would not list yet.
		p.boundary = new(s.to)
	}
}

// choose takes sources until they cover what is wanted, and returns what they do not.
func (s *stretch) choose(wanted selection, active []logSource) []selection {
	lacking := []selection{wanted}
	for _, source := range active {
		var rest []selection
		used := false
		for _, part := range lacking {
			left, overlaps := part.subtract(source.selection)
			if !overlaps {
				left = []selection{part}
			}
			rest = append(rest, left...)
			used = used || overlaps
		}
		lacking = rest

		if used {
			s.sources = append(s.sources, source)
			s.to = min(s.to, source.last)
		}
	}
	return lacking
}
