package parity

import (
	"encoding/binary"
	"hash/maphash"
	"os"
	"slices"
)

const (
	// With this many, a hundred million rows leave some 100 MB to match at a time.
	partitionCount = 1024
	flushSize      = 16 << 10
)

// partitions sorts both sides' rows into parts by their keys, spilling to a file,
// so that each part can be matched in memory and the whole in linear time.
type partitions struct {
	file  *os.File
	end   int64
	seed  maphash.Seed
	key   []byte
	parts [2][partitionCount]partition
}

type partition struct {
	waiting []byte
	extents [][2]int64
	rows    int
}

func newPartitions() (*partitions, error) {
	file, err := os.CreateTemp("", "mynah-parity-")
	if err != nil {
		return nil, err
	}
	return &partitions{file: file, seed: maphash.MakeSeed()}, os.Remove(file.Name())
}

func (p *partitions) add(c *comparison, side int, row []string) error {
	p.key = c.appendKey(p.key[:0], row)
	part := &p.parts[side][maphash.Bytes(p.seed, p.key)%partitionCount]
	for _, value := range row {
		part.waiting = append(binary.AppendUvarint(part.waiting, uint64(len(value))), value...)
	}
	if part.rows++; len(part.waiting) < flushSize {
		return nil
	}
	n, err := p.file.Write(part.waiting)
	part.extents, part.waiting = append(part.extents, [2]int64{p.end, int64(n)}), part.waiting[:0]
	p.end += int64(n)
	return err
}

func (p *partitions) compare(c *comparison) error {
	var buffer []byte
	for i := range partitionCount {
		var sides [2][][]string
		for side := range sides {
			part := &p.parts[side][i]
			buffer = buffer[:0]
			for _, extent := range part.extents {
				start := len(buffer)
				buffer = slices.Grow(buffer, int(extent[1]))[:start+int(extent[1])]
				if _, err := p.file.ReadAt(buffer[start:], extent[0]); err != nil {
					return err
				}
			}
			buffer = append(buffer, part.waiting...)
			sides[side], part.waiting = splitRows(buffer, part.rows, len(c.columns)), nil
		}
		c.add(sides[0], sides[1])
	}
	return nil
}

func splitRows(data []byte, count, width int) [][]string {
	text, values, rows := string(data), make([]string, count*width), make([][]string, count)
	at := 0
	for i := range values {
		length, n := binary.Uvarint(data[at:])
		at += n + int(length)
		values[i] = text[at-int(length) : at]
	}
	for i := range rows {
		rows[i] = values[i*width : (i+1)*width]
	}
	return rows
}
