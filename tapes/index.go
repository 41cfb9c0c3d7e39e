package tapes

import (
	"cmp"
	"fmt"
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
	forks     forks
	// head is the highest block that was ever the latest or the finalized one.
	head uint64
}

type keyedAnswer struct {
	record, position int32
	good             bool
	height           uint64
	// The rest is needed only until the answer is settled.
	*unsettledAnswer
}

type unsettledAnswer struct {
	key, hash string
	kind      AnswerKind
	pinned    bool
}

var headKeys = []string{
	hashKey("eth_getBlockByNumber", `["latest",false]`), hashKey("eth_getBlockByNumber", `["latest",true]`), hashKey("eth_getBlockByNumber", `["finalized",false]`),
}

func (x *index) add(e *Entry, finalOnly bool) {
	var logs, pinned interval
	for position, a := range e.Exchange.Answers {
		if a.Pinned && (a.Kind == Logs || a.Kind == Receipts) {
			logs.include(e.Number, a)
		}
		if a.Pinned && a.Kind != Logs {
			pinned.include(e.Number, a)
		}
		if a.Kind == Block && !finalOnly {
			x.forks.add(e.Number, a)
		}
		if !a.Pinned || a.Alias != "" {
			x.unsettled = append(x.unsettled, keyedAnswer{int32(e.Number), int32(position), a.Kind != Failed, a.First, &unsettledAnswer{cmp.Or(a.Alias, a.Key), a.Hash, a.Kind, a.Pinned}})
		}
	}
	x.logs.add(logs)
	x.pinned.add(pinned)
}

// settle makes what was added searchable, now that its rejections and forks are known.
// A fact beats an error or an orphan, a higher head a lower one, and else the later wins.
func (x *index) settle(records []located) {
	if x.keyed == nil {
		x.keyed = map[string]keyedAnswer{}
	}
	x.forks.settle(records)
	for _, a := range x.unsettled {
		number, placed, orphaned := x.forks.place(a.hash)
		if placed && !a.pinned && (a.kind == Logs || a.kind == Receipts) {
			x.logs.add(interval{first: number, last: number, record: int(a.record)})
		}
		if records[a.record-1].rejected {
			continue
		}
		if slices.Contains(headKeys, a.key) {
			x.head = max(x.head, a.height)
		}
		key := a.key
		a.good, a.unsettledAnswer = a.good && (!orphaned || a.kind != Value), nil
		if best, known := x.keyed[key]; !known || !best.good || a.good && a.height >= best.height {
			x.keyed[key] = a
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

// overlapping returns the records, rejected or not as asked, that touch the blocks from to to, latest first.
func (t *Tape) overlapping(s *intervals, from, to uint64, rejected bool) (records []int) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	i := sort.Search(len(s.list), func(i int) bool { return s.list[i].first > to })
	for i--; i >= 0 && s.list[i].reach >= from; i-- {
		if at := s.list[i]; at.last >= from && t.records[at.record-1].rejected == rejected {
			records = append(records, at.record)
		}
	}
	slices.SortFunc(records, func(a, b int) int { return b - a })
	return slices.Compact(records)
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
		e, err := t.cachedEntry(int(found.record))
		if err != nil {
			return nil, err
		}
		return &fact{&e.Exchange.Answers[found.position], e}, nil
	}
	for _, record := range t.overlapping(&t.index.pinned, block, block, false) {
		e, err := t.cachedEntry(record)
		if err != nil {
			return nil, err
		}
		for i := range e.Exchange.Answers {
			switch a := &e.Exchange.Answers[i]; {
			case a.First != block || !slices.Contains(keys, a.Key) || t.orphaned(a):
			case a.Kind != Failed:
				return &fact{a, e}, nil
			case best == nil && a.Key == keys[0]:
				best = &fact{a, e}
			}
		}
	}
	return best, nil
}

// lookUpCall returns the best answer to a call, however the recorded one named
// its block. header says that the answer is a full block, of which the call wants less.
func (t *Tape) lookUpCall(c Call) (best *fact, header bool, err error) {
	block, pinned := c.block()
	if !pinned {
		if best, err = t.lookUp(0, false, c.key()); err != nil || best != nil && best.Kind != Failed {
			return best, false, err
		}
		var orphaned bool
		if block, pinned, orphaned = t.place(c.blockHash()); !pinned || orphaned || c.Method == "eth_getLogs" {
			return best, false, nil
		}
		c = c.naming(fmt.Sprintf("%#x", block))
	}
	keys := []string{c.key()}
	if header = c.Method == "eth_getBlockByNumber" && !c.wantsFullBlock(); header {
		keys = append(keys, blockKey(block, false), blockKey(block, true))
	}
	found, err := t.lookUp(block, true, keys...)
	if hash, known := t.canonicalHash(block); err == nil && known && (found == nil || found.Kind == Failed) {
		byHash, err := t.lookUp(0, false, c.naming(hash).key())
		if err != nil || byHash != nil && byHash.Kind != Failed {
			return byHash, false, err
		}
	}
	return cmp.Or(found, best), header && found != nil && found.Key == keys[2], err
}
