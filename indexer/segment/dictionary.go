package segment

import (
	"bytes"
	"hash/maphash"

	"github.com/mynah-indexer/mynah/indexer/spare"
)

// dictionary numbers the distinct texts of a column in the order in which they first come.
type dictionary struct {
	texts   []byte
	offsets []uint32
	// slots is an open hash table. Each holds half of a hash, and an index plus one.
	slots []uint64
}

var (
	dictionarySeed    = maphash.MakeSeed() // it decides no byte
	spareDictionaries = make(spare.List[*dictionary], 4)
)

// largeDictionary is the number of slots from which memory is reused.
const largeDictionary = 1 << 13

func newDictionary() *dictionary { return &dictionary{offsets: []uint32{0}, slots: make([]uint64, 64)} }

func (d *dictionary) release() {
	if len(d.slots) >= largeDictionary && len(d.slots) <= 1<<18 && cap(d.texts) <= 8<<20 {
		spareDictionaries.Put(d)
	}
}

func (d *dictionary) len() int { return len(d.offsets) - 1 }

// index appends the numbers of the texts that lie between offsets.
func (d *dictionary) index(dst []int32, texts []byte, offsets []uint32) []int32 {
	var previous []byte
	for i, start := range offsets[:len(offsets)-1] {
		text := texts[start:offsets[i+1]]
		if i > 0 && bytes.Equal(text, previous) {
			dst = append(dst, dst[len(dst)-1])
		} else {
			dst, previous = append(dst, d.find(text)), text
		}
	}
	return dst
}

func (d *dictionary) find(text []byte) int32 {
	hash, mask := maphash.Bytes(dictionarySeed, text)>>32, uint64(len(d.slots)-1)
	at := hash & mask
	for ; d.slots[at] != 0; at = (at + 1) & mask {
		if n := uint32(d.slots[at]); d.slots[at]>>32 == hash && bytes.Equal(d.texts[d.offsets[n-1]:d.offsets[n]], text) {
			return int32(n - 1)
		}
	}
	d.texts = append(d.texts, text...)
	d.offsets = append(d.offsets, uint32(len(d.texts)))
	if d.slots[at] = hash<<32 | uint64(d.len()); 2*d.len() > len(d.slots) {
		d.grow()
	}
	return int32(d.len() - 1)
}

func (d *dictionary) grow() {
	old := d.slots
	var room *dictionary
	if 2*len(old) == largeDictionary {
		room = spareDictionaries.Get()
	}
	if room == nil {
		d.slots = make([]uint64, 2*len(old))
	} else {
		clear(room.slots)
		*d = dictionary{append(room.texts[:0], d.texts...), append(room.offsets[:0], d.offsets...), room.slots}
	}
	mask := uint64(len(d.slots) - 1)
	for _, slot := range old {
		at := slot >> 32 & mask
		for slot != 0 && d.slots[at] != 0 {
			at = (at + 1) & mask
		}
		d.slots[at] |= slot
	}
}
