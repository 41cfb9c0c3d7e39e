package tapes

import (
	"cmp"
	"encoding/hex"
	"slices"
	"sort"
)

// index finds the records that can answer a call. Answers about particular
// blocks are indexed by record, so that it does not grow with their number.
type index struct {
	// logs finds the records that can serve logs, and pinned all others that are about numbered blocks.
	logs, pinned intervals
	// flatTraces finds the records with answers to trace_block.
	flatTraces intervals
	// keyed holds the best answer to each question that names no block by number.
	keyed table[packedKey, keyedAnswer]
	// unsettled holds such answers until their rejections and forks are known.
	unsettled []unsettledAnswer
	forks     forks
	// head is the highest block that was ever the latest or the finalized one.
	head uint64
}

// packedKey is a question's key as bytes, which take a third of the memory of its text.
type packedKey [16]byte

func packKey(text string) (key packedKey) {
	if len(text) == 2*len(key) {
		_, _ = hex.Decode(key[:], []byte(text)) // Text that is not hex is no question's key.
	}
	return key
}

type keyedAnswer struct {
	record, position int32
	// good says that it is a fact, and not a failure or an orphan's receipt.
	good   bool
	height uint64
}

type unsettledAnswer struct {
	keyedAnswer
	key     packedKey
	hash    blockHash
	isValue bool
	// needsPlace says that it holds logs of a block that is known only by its hash.
	needsPlace bool
}

var (
	latestKeys = []string{
		hashKey("eth_getBlockByNumber", `["latest",false]`),
		hashKey("eth_getBlockByNumber", `["latest",true]`),
	}
	finalizedKey = hashKey("eth_getBlockByNumber", `["finalized",false]`)

	headKeys = []packedKey{packKey(latestKeys[0]), packKey(latestKeys[1]), packKey(finalizedKey)}
)

func (x *index) add(e *Entry, finalOnly bool) {
	var logs, pinned interval
	for position := range e.Exchange.Answers {
		a := &e.Exchange.Answers[position]
		if a.Pinned && a.holdsLogs() {
			logs.include(e.Number, a)
		}
		if a.Pinned && a.Kind != Logs {
			pinned.include(e.Number, a)
		}
		if a.Kind == Block && !finalOnly {
			x.forks.add(e.Number, a)
		}

		if !a.Pinned || a.Alias != "" {
			x.unsettled = append(x.unsettled, unsettledAnswer{
				keyedAnswer: keyedAnswer{record: int32(e.Number), position: int32(position), good: a.Kind != Failed, height: a.First},
				key:         packKey(a.question()),
				hash:        parseHash(a.Hash),
				isValue:     a.Kind == Value,
				needsPlace:  !a.Pinned && a.holdsLogs(),
			})
		}
	}
	x.logs.add(logs)
	x.pinned.add(pinned)
	x.addFlatTraces(e)
}

// settle makes what was added searchable, now that its rejections and forks are known.
func (x *index) settle(records []located) {
	x.forks.settle(records)

	for _, a := range x.unsettled {
		number, placed, orphaned := x.forks.place(a.hash)
		if placed && a.needsPlace {
			x.logs.add(interval{first: number, last: number, record: int(a.record)})
		}
		if records[a.record-1].standing != believed {
			continue
		}
		if slices.Contains(headKeys, a.key) {
			x.head = max(x.head, a.height)
		}

		// A transaction's receipt from an orphan is no longer its receipt.
		if orphaned && a.isValue {
			a.good = false
		}

		// A fact beats a failure, and a higher head beats a lower one. Otherwise the later answer is used.
		best := x.keyed.at(a.key)
		if !best.good || a.good && a.height >= best.height {
			x.keyed.set(a.key, a.keyedAnswer)
		}
	}

	x.unsettled = nil
	x.logs.sort()
	x.pinned.sort()
	x.flatTraces.sort()
}

// interval is the blocks that one record touches.
type interval struct {
	first, last uint64
	// reach is the highest last among this interval and those before it.
	reach  uint64
	record int
}

func (i *interval) include(record int, a *Answer) {
	if i.record == 0 {
		*i = interval{first: a.First, last: a.Last, record: record}
	}
	i.first = min(i.first, a.First)
	i.last = max(i.last, a.Last)
}

// intervals is sorted by first block, up to the length that sorted gives.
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

	var reach uint64
	for i := range s.list {
		reach = max(reach, s.list[i].last)
		s.list[i].reach = reach
	}
	s.sorted = len(s.list)
}

// highest returns the last block that any interval touches.
func (s *intervals) highest() uint64 {
	if len(s.list) == 0 {
		return 0
	}
	return s.list[len(s.list)-1].reach
}

// overlapping returns the records of one standing that touch the blocks from to to, latest first.
func (t *Tape) overlapping(s *intervals, from, to uint64, wanted standing) []int {
	t.mu.RLock()
	defer t.mu.RUnlock()

	var records []int
	beyond := sort.Search(len(s.list), func(i int) bool { return s.list[i].first > to })
	for i := beyond - 1; i >= 0 && s.list[i].reach >= from; i-- {
		at := s.list[i]
		if at.last >= from && t.records[at.record-1].standing == wanted {
			records = append(records, at.record)
		}
	}

	slices.SortFunc(records, func(a, b int) int { return b - a })
	return slices.Compact(records)
}
