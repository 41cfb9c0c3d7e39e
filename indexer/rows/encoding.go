package rows

import (
	"bytes"
	"encoding/binary"
	"errors"
)

// Encode appends the block's canonical encoding, which docs/dataset-format.md
// specifies. Digests depend on it, so it can never change. It is terse because
// hashing it is a large part of a replay's time.
func (b *Block) Encode(dst []byte) []byte {
	for _, r := range b.runs {
		dst = append(dst, r.table.id[:]...)
		dst = binary.AppendUvarint(dst, uint64(r.hi-r.lo))
		for i := range r.table.Columns {
			column := &r.table.Columns[i]
			if r.table.Fields[i].Nullable {
				dst = column.encodeNulls(dst, r.lo, r.hi)
			}
			if column.text {
				dst = column.encodeTexts(dst, r.lo, r.hi)
			} else {
				dst = column.encodeWords(dst, r.lo, r.hi)
			}
		}
	}
	return dst
}

// encodeNulls writes how many rows are NULL, and then which.
func (c *Column) encodeNulls(dst []byte, lo, hi int) []byte {
	nulls := c.nullsIn(lo, hi)
	dst = binary.AppendUvarint(dst, uint64(len(nulls)))
	for _, row := range nulls {
		dst = binary.AppendUvarint(dst, uint64(row)-uint64(lo))
	}
	return dst
}

// encodeWords writes each word's difference from the one before.
func (c *Column) encodeWords(dst []byte, lo, hi int) []byte {
	var previous uint64
	for _, word := range c.Words[lo:hi] {
		dst = binary.AppendVarint(dst, int64(word-previous))
		previous = word
	}
	return dst
}

// encodeTexts writes 0 for a text that equals the one before, and otherwise its length plus 1 and its bytes.
func (c *Column) encodeTexts(dst []byte, lo, hi int) []byte {
	var previous []byte
	start := c.offset(lo)
	for _, end := range c.ends[lo:hi] {
		text := c.Bytes[start:end]
		if bytes.Equal(text, previous) {
			dst = append(dst, 0)
		} else {
			dst = binary.AppendUvarint(dst, uint64(len(text))+1)
			dst = append(dst, text...)
		}
		previous = text
		start = end
	}
	return dst
}

var errEncoding = errors.New("stored rows do not fit the nest's tables")

// blockReader reads a block's encoding. Once that has proved too short, every read gives zero.
type blockReader struct {
	rest     []byte
	tooShort bool
}

func (r *blockReader) fail() {
	r.rest = nil
	r.tooShort = true
}

func (r *blockReader) uvarint() uint64 {
	value, size := binary.Uvarint(r.rest)
	if size <= 0 {
		r.fail()
		return 0
	}
	r.rest = r.rest[size:]
	return value
}

func (r *blockReader) bytes(size uint64) []byte {
	if size > uint64(len(r.rest)) {
		r.fail()
		return nil
	}
	data := r.rest[:size]
	r.rest = r.rest[size:]
	return data
}

// AddEncoded appends the rows of a block that Encode wrote.
func (b *Batch) AddEncoded(data []byte) error {
	r := blockReader{rest: data}
	for _, t := range b.Tables {
		rest, hasRows := bytes.CutPrefix(r.rest, t.id[:])
		if !hasRows {
			continue
		}
		r.rest = rest

		// A row takes at least a byte, which bounds the work that a damaged count can cause.
		count := min(r.uvarint(), uint64(len(data)))
		for i := range t.Columns {
			column := &t.Columns[i]
			if t.Fields[i].Nullable {
				column.decodeNulls(&r, count)
			}
			if column.text {
				column.decodeTexts(&r, count)
			} else {
				column.decodeWords(&r, count)
			}
		}
	}

	if r.tooShort || len(r.rest) > 0 {
		return errEncoding
	}
	return nil
}

func (c *Column) decodeNulls(r *blockReader, count uint64) {
	for range min(r.uvarint(), count) {
		c.nulls = append(c.nulls, uint32(c.Len())+uint32(r.uvarint()))
	}
}

func (c *Column) decodeWords(r *blockReader, count uint64) {
	var word uint64
	for range count {
		zigzag := r.uvarint()
		word += (zigzag >> 1) ^ -(zigzag & 1)
		c.AddWord(word)
	}
}

func (c *Column) decodeTexts(r *blockReader, count uint64) {
	var text []byte
	for range count {
		if sizePlusOne := r.uvarint(); sizePlusOne > 0 {
			text = r.bytes(sizePlusOne - 1)
		}
		c.AddText(text)
	}
}
