package rows

import (
	"bytes"
	"hash/maphash"

	"github.com/mynah-indexer/mynah/tapes/spare"
)

// Dictionary numbers distinct texts, from 0, in the order in which they first come.
type Dictionary struct {
	// Texts holds them all, each between two Offsets.
	Texts   []byte
	Offsets []uint32
	// slots is a hash table with linear probing. The upper half of a slot is a
	// text's hash, and the lower half its number plus one. An empty slot is zero.
	slots []uint64
	// prefetched is only there to keep the compiler from dropping the reads of prefetch.
	prefetched uint64
}

var (
	// The seed decides where texts lie in the table, but not their numbers.
	dictionarySeed    = maphash.MakeSeed()
	spareDictionaries = make(spare.List[*Dictionary], 4)
)

const (
	// largeDictionary is the number of slots from which memory is reused and prefetched.
	largeDictionary = 1 << 13
	// groupSize is how many texts are hashed before any of them is looked up.
	groupSize = 32
	// repeated stands for the hash of a text that equals the one before. No real hash is as large.
	repeated = 1 << 32
)

// NewDictionary returns an empty dictionary.
func NewDictionary() *Dictionary {
	return &Dictionary{Offsets: []uint32{0}, slots: make([]uint64, 64)}
}

// Release gives up the dictionary's memory for reuse, unless it is too small to matter or too large to keep.
func (d *Dictionary) Release() {
	if len(d.slots) >= largeDictionary && len(d.slots) <= 1<<18 && cap(d.Texts) <= 8<<20 {
		spareDictionaries.Put(d)
	}
}

// Text returns the text that has a number.
func (d *Dictionary) Text(n int32) []byte { return d.Texts[d.Offsets[n]:d.Offsets[n+1]] }

// Len is the number of texts.
func (d *Dictionary) Len() int { return len(d.Offsets) - 1 }

// Index appends the number of each text that lies between two offsets. It adds the texts that are new.
func (d *Dictionary) Index(dst []int32, texts []byte, offsets []uint32) []int32 {
	var group [groupSize]uint64
	for len(offsets) > 1 {
		hashes := group[:min(groupSize, len(offsets)-1)]
		for i := range hashes {
			text := texts[offsets[i]:offsets[i+1]]
			if i > 0 && bytes.Equal(text, texts[offsets[i-1]:offsets[i]]) {
				hashes[i] = repeated
			} else {
				hashes[i] = maphash.Bytes(dictionarySeed, text) >> 32
			}
		}
		if len(d.slots) >= largeDictionary {
			d.prefetch(hashes)
		}

		for i, hash := range hashes {
			if hash == repeated {
				dst = append(dst, dst[len(dst)-1])
			} else {
				dst = append(dst, d.findOrAdd(texts[offsets[i]:offsets[i+1]], hash))
			}
		}
		offsets = offsets[len(hashes):]
	}
	return dst
}

// prefetch reads the memory that some lookups will need. A lookup waits in turn
// for its slot, its offset and its text. Here the waits of many lookups overlap.
func (d *Dictionary) prefetch(hashes []uint64) {
	mask := uint64(len(d.slots) - 1)
	var sum uint64
	for _, hash := range hashes {
		sum += d.slots[hash&mask]
	}
	for _, hash := range hashes {
		sum += uint64(d.Offsets[uint32(d.slots[hash&mask])])
	}
	for _, hash := range hashes {
		end := d.Offsets[uint32(d.slots[hash&mask])]
		sum += uint64(d.Texts[max(end, 1)-1])
	}
	d.prefetched = sum
}

func (d *Dictionary) findOrAdd(text []byte, hash uint64) int32 {
	mask := uint64(len(d.slots) - 1)
	at := hash & mask
	for d.slots[at] != 0 {
		number := int32(uint32(d.slots[at]) - 1)
		if d.slots[at]>>32 == hash && bytes.Equal(d.Text(number), text) {
			return number
		}
		at = (at + 1) & mask
	}

	d.Texts = append(d.Texts, text...)
	d.Offsets = append(d.Offsets, uint32(len(d.Texts)))
	d.slots[at] = hash<<32 | uint64(d.Len())
	if 2*d.Len() > len(d.slots) {
		d.grow()
	}
	return int32(d.Len() - 1)
}

// grow moves the slots into a larger table. A dictionary that is becoming large
// moves into the memory of a released one, if there is one.
func (d *Dictionary) grow() {
	old := d.slots
	var released *Dictionary
	if 2*len(old) == largeDictionary {
		released = spareDictionaries.Get()
	}
	if released == nil {
		d.slots = make([]uint64, 2*len(old))
	} else {
		d.Texts = append(released.Texts[:0], d.Texts...)
		d.Offsets = append(released.Offsets[:0], d.Offsets...)
		d.slots = released.slots
		clear(d.slots)
	}

	mask := uint64(len(d.slots) - 1)
	for _, slot := range old {
		if slot == 0 {
			continue
		}
		at := (slot >> 32) & mask
		for d.slots[at] != 0 {
			at = (at + 1) & mask
		}
		d.slots[at] = slot
	}
}
