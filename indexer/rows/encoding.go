package rows

import (
	"bytes"
	"encoding/binary"
	"errors"
)

var le = binary.LittleEndian

// Encode appends the block's canonical encoding, which docs/dataset-format.md
// specifies. Digests depend on it, so it can never change. It is terse because
// hashing it is a large part of a replay's time.
func (b *Block) Encode(dst []byte) []byte {
	for _, r := range b.runs {
		dst = binary.AppendUvarint(append(dst, r.table.id[:]...), uint64(r.hi-r.lo))
		for i := range r.table.Columns {
			dst = r.table.Columns[i].encode(dst, r.lo, r.hi, r.table.Fields[i].Nullable)
		}
	}
	return dst
}

func (c *Column) encode(dst []byte, lo, hi int, nullable bool) []byte {
	if nullable {
		nulls := c.nullsIn(lo, hi)
		dst = binary.AppendUvarint(dst, uint64(len(nulls)))
		for _, row := range nulls {
			dst = binary.AppendUvarint(dst, uint64(row)-uint64(lo))
		}
	}
	if !c.text {
		previous := uint64(0)
		for _, w := range c.Words[lo:hi] {
			dst, previous = binary.AppendVarint(dst, int64(w-previous)), w
		}
		return dst
	}
	var previous []byte
	start := c.offset(lo)
	for _, end := range c.ends[lo:hi] {
		text := c.Bytes[start:end]
		if bytes.Equal(text, previous) {
			dst = append(dst, 0)
		} else {
			dst = append(binary.AppendUvarint(dst, uint64(len(text))+1), text...)
		}
		previous, start = text, end
	}
	return dst
}

var errEncoding = errors.New("stored rows do not fit the nest's tables")

// encoded is what is left to read of an encoding; nil once it has proved too short.
type encoded []byte

func (e *encoded) uvarint() uint64 {
	v, n := binary.Uvarint(*e)
	if n <= 0 {
		*e = nil
		return 0
	}
	*e = (*e)[n:]
	return v
}

// AddEncoded appends the rows of a block that Encode wrote.
func (b *Batch) AddEncoded(data []byte) error {
	rest := encoded(data)
	for _, t := range b.Tables {
		if !bytes.HasPrefix(rest, t.id[:]) {
			continue
		}
		rest = rest[len(t.id):]
		n := min(rest.uvarint(), uint64(len(data)))
		for i := range t.Columns {
			t.Columns[i].addEncoded(&rest, n, t.Fields[i].Nullable)
		}
	}
	if rest == nil || len(rest) > 0 {
		return errEncoding
	}
	return nil
}

func (c *Column) addEncoded(rest *encoded, n uint64, nullable bool) {
	if nullable {
		for range min(rest.uvarint(), n) {
			c.nulls = append(c.nulls, uint32(c.Len())+uint32(rest.uvarint()))
		}
	}
	var word uint64
	var text []byte
	for range n {
		v := rest.uvarint()
		switch {
		case !c.text:
			word += v>>1 ^ -(v & 1)
			c.AddWord(word)
			continue
		case v > uint64(len(*rest))+1:
			*rest = nil
		case v > 0:
			text, *rest = (*rest)[:v-1], (*rest)[v-1:]
		}
		c.AddText(text)
	}
}
