package tapes

import (
	"cmp"
	"encoding/hex"
	"slices"
	"strings"
)

type blockHash [32]byte

// parseHash returns zero for text that is not a hash.
func parseHash(text string) (hash blockHash) {
	if digits := strings.TrimPrefix(text, "0x"); len(digits) == 2*len(hash) {
		_, _ = hex.Decode(hash[:], []byte(digits))
	}
	return hash
}

// forks knows which of the recorded blocks were orphaned.
type forks struct {
	blocks table[blockHash, seenBlock]
	// canonical holds zero at a height where the chain has no block.
	canonical table[uint64, blockHash]
	changed   bool
}

type seenBlock struct {
	number uint64
	parent blockHash
	// record is the latest that has the block.
	record int
}

func (f *forks) add(record int, a *Answer) {
	f.blocks.set(parseHash(a.Hash), seenBlock{number: a.First, parent: parseHash(a.Parent), record: record})
	f.changed = true
}

// settle follows parent links down from the highest block. Below a gap in them,
// it goes on from whichever block was recorded last.
func (f *forks) settle(records []located) {
	if !f.changed {
		return
	}
	f.changed = false
	f.canonical = table[uint64, blockHash]{added: make(map[uint64]blockHash, len(f.blocks.added))}

	type tip struct {
		hash   blockHash
		number uint64
		record int
	}
	tips := make([]tip, 0, len(f.blocks.added))
	for hash, block := range f.blocks.all() {
		if records[block.record-1].standing == believed {
			tips = append(tips, tip{hash: hash, number: block.number, record: block.record})
		}
	}
	if len(tips) == 0 {
		return
	}

	slices.SortFunc(tips, func(a, b tip) int {
		if order := cmp.Or(b.record-a.record, cmp.Compare(b.number, a.number)); order != 0 {
			return order
		}
		return slices.Compare(a.hash[:], b.hash[:])
	})
	highest := slices.MaxFunc(tips, func(a, b tip) int { return cmp.Compare(a.number, b.number) })
	f.claim(highest.hash)
	for _, t := range tips {
		f.claim(t.hash)
	}
}

// maxSkipped is the longest run of heights with no block that is believed. Filecoin has such runs.
const maxSkipped = 256

// claim makes a block and its ancestors canonical, down to the first height that is already settled.
func (f *forks) claim(hash blockHash) {
	number := f.blocks.at(hash).number
	for hash != (blockHash{}) {
		if _, settled := f.canonical.get(number); settled {
			return
		}
		f.canonical.set(number, hash)
		if number == 0 {
			return
		}

		hash = f.blocks.at(hash).parent
		number--

		parent, known := f.blocks.get(hash)
		if !known || parent.number >= number || number-parent.number > maxSkipped {
			continue
		}
		for ; number > parent.number; number-- {
			if _, settled := f.canonical.get(number); settled {
				return
			}
			f.canonical.set(number, blockHash{})
		}
	}
}

// place returns the number of a block, if it is known, and whether it was orphaned.
func (f *forks) place(hash blockHash) (number uint64, known, orphaned bool) {
	if hash == (blockHash{}) {
		return 0, false, false
	}
	block, known := f.blocks.get(hash)
	return block.number, known, known && f.canonical.at(block.number) != hash
}

func (t *Tape) place(hash string) (number uint64, known, orphaned bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.index.forks.place(parseHash(hash))
}

// canonicalHash returns the hash of the block with a number, if the tape has followed its chain there.
func (t *Tape) canonicalHash(number uint64) (string, bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	hash := t.index.forks.canonical.at(number)
	return "0x" + hex.EncodeToString(hash[:]), hash != blockHash{}
}
