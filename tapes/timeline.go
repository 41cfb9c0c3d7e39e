package tapes

import (
	"math"
	"slices"
)

// A recording that follows the head sees the chain change. Its reorgs divide it
// into eras, in each of which the chain only grows. Replay by content answers
// from the last era. To play the recording in order, a replayer is put into an
// earlier one, where it hides what was learnt later about the blocks that changed.

// Moment is the chain as a recording saw it at one poll.
type Moment struct {
	// Head is the latest block whose logs the recording fetched, and Final the last that it knew to be final.
	Head, Final uint64
	// Reorg says that blocks have been replaced since the moment before. Fork is
	// the first of them, or a lower block if the tape does not show exactly.
	Reorg bool
	Fork  uint64

	era *era
}

// Seek makes the replayer answer as the chain was at a moment of its tape's timeline.
// It may be called while requests are under way.
func (r *Replayer) Seek(m Moment) { r.era.Store(m.era) }

// era is a stretch of a recording between two reorgs. Its methods take nil for the last era.
type era struct {
	// end is the first record of the next era.
	end int
	// fork is the lowest block that any later reorg replaced.
	fork uint64
	// lives is shared by all eras.
	lives map[blockHash]*life

	// reach is the highest block whose logs were fetched in this era, or kept from the one before.
	reach uint64
}

// life is the records during which a block was on the chain.
type life struct {
	hash blockHash
	// seen is the latest record that showed the block, and first the earliest.
	first, seen int
	// orphaned is the first record of the era that lacks the block, or zero.
	orphaned int
}

// differsAt reports whether a block may be another in this era than in the last.
func (e *era) differsAt(block uint64) bool { return e != nil && block >= e.fork }

// hides reports whether what a record says of a block belongs to a later era.
func (e *era) hides(record int, block uint64) bool { return e.differsAt(block) && record >= e.end }

// holds reports whether a block is on the era's chain.
func (e *era) holds(hash string) bool {
	l := e.lives[parseHash(hash)]
	return l != nil && l.first < e.end && (l.orphaned == 0 || l.orphaned >= e.end)
}

// Timeline returns each change of the head that the indexer saw while it
// followed the chain, in order. A backfill's tape has none.
func (t *Tape) Timeline() ([]Moment, error) {
	b := &timelineBuilder{tape: t, lives: map[blockHash]*life{}, chain: map[uint64]*life{}}
	b.eras = []*era{b.newEra(0)}

	for _, s := range t.Sessions() {
		if s.FinalOnly {
			continue
		}
		for e, err := range t.entries(s.first, s.last) {
			if err != nil {
				return nil, err
			}
			b.add(e)
		}
	}
	return b.finish(), nil
}

type timelineBuilder struct {
	tape  *Tape
	lives map[blockHash]*life
	// chain holds the blocks that are on the chain so far. A recording may have few of their headers.
	chain   map[uint64]*life
	highest uint64

	eras    []*era
	moments []Moment
	final   uint64
	hasLogs bool
	// polled is the record of the last poll of the head.
	polled int
	// pollReach is the highest block whose logs have been fetched since then.
	pollReach uint64
}

func (b *timelineBuilder) newEra(reach uint64) *era {
	return &era{end: math.MaxInt, fork: math.MaxUint64, lives: b.lives, reach: reach}
}

func (b *timelineBuilder) current() *era { return b.eras[len(b.eras)-1] }

func (b *timelineBuilder) add(e *Entry) {
	if e.Range != nil {
		b.final = max(b.final, e.Range.To)
	}
	if e.Exchange == nil || b.tape.standing(e) != believed {
		return
	}

	b.tape.placeAnswers(e)
	for _, a := range e.Exchange.Answers {
		if a.Kind == Block && slices.Contains(latestKeys, a.Alias) {
			b.poll(e.Number, a.First)
		}

		if a.Kind == Block && a.Alias == finalizedKey {
			b.final = max(b.final, a.First)
		}

		switch {
		case a.Kind == Block:
			b.seeBlock(e.Number, &a)
		case a.Pinned && a.holdsLogs():
			b.hasLogs = true
			b.pollReach = max(b.pollReach, a.Last)
		}
	}
}

// poll starts a moment. Whether a reorg came before it shows in the records that follow.
func (b *timelineBuilder) poll(record int, head uint64) {
	b.endPoll()
	b.polled = record
	b.moments = append(b.moments, Moment{Head: head, era: b.current()})
}

func (b *timelineBuilder) endPoll() {
	if len(b.moments) > 0 {
		b.moments[len(b.moments)-1].Final = b.final
	}
	b.current().reach = max(b.current().reach, b.pollReach)
	b.pollReach = 0
}

func (b *timelineBuilder) seeBlock(record int, a *Answer) {
	hash := parseHash(a.Hash)
	if old := b.chain[a.First]; old != nil && old.hash != hash {
		b.replace(a.First)
	}

	// A parent that is already known lies on the chain, perhaps below heights that have no block.
	parent := b.lives[parseHash(a.Parent)]
	if old := b.chain[a.First-1]; old != nil && old != parent {
		b.replace(a.First - 1)
	}

	l := b.lives[hash]
	if l == nil {
		l = &life{hash: hash, first: record}
		b.lives[hash] = l
	}
	l.seen = record
	l.orphaned = 0
	b.chain[a.First] = l
	b.highest = max(b.highest, a.First)
}

// replace notes that the block at a height, and those above it from earlier polls, are orphans.
func (b *timelineBuilder) replace(height uint64) {
	for number, l := range b.chainFrom(height) {
		if number == height || l.seen < b.polled {
			l.orphaned = max(b.polled, 1)
			delete(b.chain, number)
		}
	}
	if len(b.moments) == 0 {
		return
	}

	// The fork lies somewhere above the highest block that is still known to stand.
	fork := height
	for fork > b.final+1 && height-fork < maxUnfinal && b.chain[fork-1] == nil {
		fork--
	}

	m := &b.moments[len(b.moments)-1]
	if !m.Reorg {
		b.current().end = b.polled
		b.eras = append(b.eras, b.newEra(b.current().reach))
		*m = Moment{Head: m.Head, Reorg: true, Fork: fork, era: b.current()}
	}
	m.Fork = min(m.Fork, fork)
	b.current().reach = min(b.current().reach, max(m.Fork, 1)-1)

	ended := b.eras[len(b.eras)-2]
	ended.fork = min(ended.fork, m.Fork)
}

// maxUnfinal bounds the search for the ends of a fork, whatever numbers a tape claims.
const maxUnfinal = 1 << 16

func (b *timelineBuilder) chainFrom(height uint64) map[uint64]*life {
	blocks := map[uint64]*life{}
	for number := height; number <= min(b.highest, height+maxUnfinal); number++ {
		if l := b.chain[number]; l != nil {
			blocks[number] = l
		}
	}
	return blocks
}

func (b *timelineBuilder) finish() []Moment {
	b.endPoll()
	for i := len(b.eras) - 2; i >= 0; i-- {
		b.eras[i].fork = min(b.eras[i].fork, b.eras[i+1].fork)
	}

	var timeline []Moment
	for _, m := range b.moments {
		if b.hasLogs {
			m.Head = min(m.Head, m.era.reach)
		}
		m.Final = min(m.Final, m.Head)
		if m.era == b.current() {
			m.era = nil
		}

		// A poll that found nothing new, or that reached a lagging node, is left out.
		last := len(timeline) - 1
		if last < 0 || m.Reorg || m.Head > timeline[last].Head {
			timeline = append(timeline, m)
		} else {
			timeline[last].Final = max(timeline[last].Final, m.Final)
		}
	}
	return timeline
}
