package rows

import (
	"bytes"
	"hash/maphash"

	"github.com/mynah-indexer/mynah/indexer/spare"
)

// Dictionary numbers distinct texts in the order in which they first come.
type Dictionary struct {
	// Texts holds them all, each between two Offsets.
	Texts   []byte
	Offsets []uint32
	// slots is an open hash table. Each holds half of a hash, and an index plus one.
	slots []uint64
	// warmed only keeps the compiler from dropping some reads.
	warmed uint64
}

var (
	dictionarySeed    = maphash.MakeSeed() // it decides no byte
	spareDictionaries = make(spare.List[*Dictionary], 4)
)

// largeDictionary is the number of slots from which memory is reused.
const largeDictionary = 1 << 13

// NewDictionary returns an empty one.
func NewDictionary() *Dictionary { return &Dictionary{Offsets: []uint32{0}, slots: make([]uint64, 64)} }

// Release gives up its memory for reuse.
func (d *Dictionary) Release() {
	if len(d.slots) >= largeDictionary && len(d.slots) <= 1<<18 && cap(d.Texts) <= 8<<20 {
		spareDictionaries.Put(d)
	}
}

// Text returns the text that has a number.
func (d *Dictionary) Text(n int32) []byte { return d.Texts[d.Offsets[n]:d.Offsets[n+1]] }

// Len is the number of texts.
func (d *Dictionary) Len() int { return len(d.Offsets) - 1 }

// Index appends the numbers of the texts that lie between offsets, adding those that are new.
func (d *Dictionary) Index(dst []int32, texts []byte, offsets []uint32) []int32 {
	const atOnce = 32
	var hashes [atOnce]uint64
	for ; len(offsets) > 1; offsets = offsets[min(atOnce, len(offsets)-1):] {
		count := min(atOnce, len(offsets)-1)
		for i := range count {
			if text := texts[offsets[i]:offsets[i+1]]; i > 0 && bytes.Equal(text, texts[offsets[i-1]:offsets[i]]) {
				hashes[i] = repeated
			} else {
				hashes[i] = maphash.Bytes(dictionarySeed, text) >> 32
			}
		}
		if len(d.slots) >= largeDictionary {
			d.warm(hashes[:count])
		}
		for i, hash := range hashes[:count] {
			if hash == repeated {
				dst = append(dst, dst[len(dst)-1])
			} else {
				dst = append(dst, d.find(texts[offsets[i]:offsets[i+1]], hash))
			}
		}
	}
	return dst
}

// repeated stands for the hash of a text that equals the one before.
const repeated = 1 << 32

// warm reads what some lookups will. Each would wait for memory three times in turn; here the waits overlap.
func (d *Dictionary) warm(hashes []uint64) {
	mask, sum := uint64(len(d.slots)-1), uint64(0)
	for _, hash := range hashes {
		sum += d.slots[hash&mask]
	}
	for _, hash := range hashes {
		sum += uint64(d.Offsets[uint32(d.slots[hash&mask])])
	}
	for _, hash := range hashes {
		sum += uint64(d.Texts[max(d.Offsets[uint32(d.slots[hash&mask])], 1)-1])
	}
	d.warmed = sum
}

func (d *Dictionary) find(text []byte, hash uint64) int32 {
	mask := uint64(len(d.slots) - 1)
	at := hash & mask
	for ; d.slots[at] != 0; at = (at + 1) & mask {
		if n := uint32(d.slots[at]); d.slots[at]>>32 == hash && bytes.Equal(d.Texts[d.Offsets[n-1]:d.Offsets[n]], text) {
			return int32(n - 1)
		}
	}
	d.Texts = append(d.Texts, text...)
	d.Offsets = append(d.Offsets, uint32(len(d.Texts)))
	if d.slots[at] = hash<<32 | uint64(d.Len()); 2*d.Len() > len(d.slots) {
		d.grow()
	}
	return int32(d.Len() - 1)
}

func (d *Dictionary) grow() {
	old := d.slots
	var room *Dictionary
	if 2*len(old) == largeDictionary {
		room = spareDictionaries.Get()
	}
	if room == nil {
		d.slots = make([]uint64, 2*len(old))
	} else {
		clear(room.slots)
		*d = Dictionary{Texts: append(room.Texts[:0], d.Texts...), Offsets: append(room.Offsets[:0], d.Offsets...), slots: room.slots}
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
