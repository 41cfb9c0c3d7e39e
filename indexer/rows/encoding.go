package rows

import (
	"bytes"
	"encoding/binary"
	"errors"
)

var le = binary.LittleEndian

// Encode appends the block's canonical encoding, which docs/dataset-format.md
// specifies. Digests depend on it, so it can never change.
func (b *Block) Encode(dst []byte) []byte {
	for _, r := range b.runs {
		dst = append(dst, r.table.id[:]...)
		dst = le.AppendUint32(dst, uint32(r.hi-r.lo))
		for i := range r.table.Columns {
			c := &r.table.Columns[i]
			if r.table.Fields[i].Nullable {
				nulls := c.nullsIn(r.lo, r.hi)
				dst = le.AppendUint32(dst, uint32(len(nulls)))
				for _, row := range nulls {
					dst = le.AppendUint32(dst, row-uint32(r.lo))
				}
			}
			if !c.text {
				for _, w := range c.Words[r.lo:r.hi] {
					dst = le.AppendUint64(dst, w)
				}
				continue
			}
			start := c.offset(r.lo)
			for _, end := range c.ends[r.lo:r.hi] {
				dst = le.AppendUint32(dst, end-start)
			}
			dst = append(dst, c.Bytes[start:c.offset(r.hi)]...)
		}
	}
	return dst
}

var errEncoding = errors.New("stored rows do not fit the nest's tables")

// AddEncoded appends the rows of a block that Encode wrote.
func (b *Batch) AddEncoded(data []byte) error {
	for _, t := range b.Tables {
		if len(data) < len(t.id)+4 || !bytes.HasPrefix(data, t.id[:]) {
			continue
		}
		n := int(le.Uint32(data[len(t.id):]))
		data = data[len(t.id)+4:]
		for i := range t.Columns {
			var ok bool
			if data, ok = t.Columns[i].addEncoded(data, n, t.Fields[i].Nullable); !ok {
				return errEncoding
			}
		}
	}
	if len(data) > 0 {
		return errEncoding
	}
	return nil
}

func (c *Column) addEncoded(data []byte, n int, nullable bool) (rest []byte, ok bool) {
	if nullable {
		if len(data) < 4 || len(data) < 4+4*int(le.Uint32(data)) {
			return nil, false
		}
		nulls := int(le.Uint32(data))
		for i := range nulls {
			c.nulls = append(c.nulls, uint32(c.Len())+le.Uint32(data[4+4*i:]))
		}
		data = data[4+4*nulls:]
	}
	if !c.text {
		if len(data) < 8*n {
			return nil, false
		}
		for i := range n {
			c.Words = append(c.Words, le.Uint64(data[8*i:]))
		}
		return data[8*n:], true
	}
	if n == 0 || len(data) < 4*n || len(data) < 4*n+int(le.Uint32(data[4*n-4:])) {
		return nil, false
	}
	for i := range n {
		c.ends = append(c.ends, uint32(len(c.Bytes))+le.Uint32(data[4*i:]))
	}
	end := 4*n + int(le.Uint32(data[4*n-4:]))
	c.Bytes = append(c.Bytes, data[4*n:end]...)
	return data[end:], true
}
