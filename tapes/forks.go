package tapes

import (
	"cmp"
	"encoding/hex"
	"maps"
	"slices"
	"strings"
)

type blockHash [32]byte

func parseHash(text string) (hash blockHash) {
	if digits := strings.TrimPrefix(text, "0x"); len(digits) == 2*len(hash) {
		_, _ = hex.Decode(hash[:], []byte(digits)) // text that is not hex names no block
	}
	return hash
}

// forks knows which of the recorded blocks were orphaned.
type forks struct {
	blocks    map[blockHash]link
	canonical map[uint64]blockHash
	changed   bool
}

type link struct {
	number uint64
	parent blockHash
	record int // the latest that has the block
}

func (f *forks) add(record int, a Answer) {
	if f.blocks == nil {
		f.blocks = map[blockHash]link{}
	}
	f.blocks[parseHash(a.Hash)], f.changed = link{a.First, parseHash(a.Parent), record}, true
}

// settle follows parent links down from the highest block. Below a gap in them,
// it goes on from whichever block was recorded last.
func (f *forks) settle(records []located) {
	if !f.changed {
		return
	}
	f.canonical, f.changed = map[uint64]blockHash{}, false
	tips := slices.DeleteFunc(slices.Collect(maps.Keys(f.blocks)), func(hash blockHash) bool { return records[f.blocks[hash].record-1].rejected })
	if len(tips) == 0 {
		return
	}
	slices.SortFunc(tips, func(a, b blockHash) int {
		x, y := f.blocks[a], f.blocks[b]
		return cmp.Or(y.record-x.record, cmp.Compare(y.number, x.number), slices.Compare(a[:], b[:]))
	})
	f.claim(slices.MaxFunc(tips, func(a, b blockHash) int { return cmp.Compare(f.blocks[a].number, f.blocks[b].number) }))
	for _, tip := range tips {
		f.claim(tip)
	}
}

func (f *forks) claim(hash blockHash) {
	for number := f.blocks[hash].number; hash != (blockHash{}); number-- {
		if _, claimed := f.canonical[number]; claimed {
			return
		}
		if f.canonical[number], hash = hash, f.blocks[hash].parent; number == 0 {
			return
		}
	}
}

// place returns the number of a block, if it is known, and whether it was orphaned.
func (f *forks) place(hash string) (number uint64, known, orphaned bool) {
	if hash == "" || len(f.blocks) == 0 {
		return 0, false, false
	}
	key := parseHash(hash)
	block, known := f.blocks[key]
	return block.number, known, known && f.canonical[block.number] != key
}

func (t *Tape) place(hash string) (number uint64, known, orphaned bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.index.forks.place(hash)
}

func (t *Tape) orphaned(a *Answer) bool {
	_, _, orphaned := t.place(a.Hash)
	return orphaned
}

// canonicalHash returns the hash of the block with a number, if the tape has followed its chain there.
func (t *Tape) canonicalHash(number uint64) (string, bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	hash, known := t.index.forks.canonical[number]
	return "0x" + hex.EncodeToString(hash[:]), known
}
