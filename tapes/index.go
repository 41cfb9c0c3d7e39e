package tapes

import (
	"cmp"
	"slices"
	"sort"
)

// index finds the records that can answer a call. Answers about particular
// blocks are indexed by record, so that it does not grow with their number.
type index struct {
	logs, pinned intervals
	// keyed holds the best answer to each question that names no block.
	keyed     map[string]keyedAnswer
	unsettled []keyedAnswer
}

type keyedAnswer struct {
	key              string
	record, position int
	good             bool
	height           uint64
}

func (x *index) add(e *Entry) {
	var logs, pinned interval
	for position, a := range e.Exchange.Answers {
		if a.Kind == Logs || a.Kind == Receipts {
			logs.include(e.Number, a)
		}
		if a.Pinned && a.Kind != Logs {
			pinned.include(e.Number, a)
		}
		if !a.Pinned || a.Alias != "" {
			x.unsettled = append(x.unsettled, keyedAnswer{cmp.Or(a.Alias, a.Key), e.Number, position, a.Kind != Failed, a.First})
		}
	}
	x.logs.add(logs)
	x.pinned.add(pinned)
}

// settle makes what was added searchable, now that its rejections are known.
// A fact beats an error, a higher head a lower one, and else the later wins.
func (x *index) settle(records []located) {
	if x.keyed == nil {
		x.keyed = map[string]keyedAnswer{}
	}
	for _, a := range x.unsettled {
		if best, known := x.keyed[a.key]; !records[a.record-1].rejected && (!known || !best.good || a.good && a.height >= best.height) {
			x.keyed[a.key] = a
		}
	}
	x.unsettled = nil
	x.logs.sort()
	x.pinned.sort()
}

type interval struct {
	first, last uint64
	// reach is the highest last among this interval and those before it.
	reach  uint64
	record int
}

func (i *interval) include(record int, a Answer) {
	if i.record == 0 {
		*i = interval{first: a.First, last: a.Last, record: record}
	}
	i.first, i.last = min(i.first, a.First), max(i.last, a.Last)
}

type intervals struct {
	list   []interval
	sorted int
}

func (s *intervals) add(i interval) {
	if i.record != 0 {
		s.list = append(s.list, i)
	}
}

func (s *intervals) sort() {
	if s.sorted == len(s.list) {
		return
	}
	slices.SortFunc(s.list, func(a, b interval) int { return cmp.Compare(a.first, b.first) })
	reach := uint64(0)
	for i := range s.list {
		reach = max(reach, s.list[i].last)
		s.list[i].reach = reach
	}
	s.sorted = len(s.list)
}

// overlapping returns the unrejected records that touch the blocks from to to, latest first.
func (t *Tape) overlapping(s *intervals, from, to uint64) (records []int) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	i := sort.Search(len(s.list), func(i int) bool { return s.list[i].first > to })
	for i--; i >= 0 && s.list[i].reach >= from; i-- {
		if at := s.list[i]; at.last >= from && !t.records[at.record-1].rejected {
			records = append(records, at.record)
		}
	}
	slices.SortFunc(records, func(a, b int) int { return b - a })
	return records
}

// fact is an answer with the record that holds it.
type fact struct {
	*Answer
	entry *cachedEntry
}

// lookUp returns the best answer to the question with one of the keys: the
// latest fact, or else the latest failure.
func (t *Tape) lookUp(block uint64, pinned bool, keys ...string) (best *fact, err error) {
	if !pinned {
		t.mu.RLock()
		found, ok := t.index.keyed[keys[0]]
		t.mu.RUnlock()
		if !ok {
			return nil, nil
		}
		e, err := t.cachedEntry(found.record)
		if err != nil {
			return nil, err
		}
		return &fact{&e.Exchange.Answers[found.position], e}, nil
	}
	for _, record := range t.overlapping(&t.index.pinned, block, block) {
		e, err := t.cachedEntry(record)
		if err != nil {
			return nil, err
		}
		for i := range e.Exchange.Answers {
			switch a := &e.Exchange.Answers[i]; {
			case a.First != block || !slices.Contains(keys, a.Key):
			case a.Kind != Failed:
				return &fact{a, e}, nil
			case best == nil && a.Key == keys[0]:
				best = &fact{a, e}
			}
		}
	}
	return best, nil
}
