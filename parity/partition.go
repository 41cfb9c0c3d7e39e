package parity

import (
	"encoding/binary"
	"hash/maphash"
	"os"
	"slices"
)

const (
	// With this many, a hundred million rows leave some 20 MB to match at a time.
	partitionCount = 1024
	spillSize      = 16 << 10
)

// layout says how a row becomes a record: the key's values and then the others,
// each after its length. Equal rows give equal records, and so do equal keys.
type layout struct {
	key    []int
	others []int
	width  int
	// seed is shared by both sides, so that they put a key into the same partition.
	seed maphash.Seed
}

func newLayout(width int, key []int) *layout {
	l := &layout{key: key, width: width, seed: maphash.MakeSeed()}
	for i := range width {
		if !slices.Contains(key, i) {
			l.others = append(l.others, i)
		}
	}
	return l
}

// appendRecord appends a row's record, and returns how many of its bytes are the key.
func (l *layout) appendRecord(dst []byte, row []string) (record []byte, keySize int) {
	start := len(dst)
	dst = appendValues(dst, row, l.key)
	keySize = len(dst) - start
	return appendValues(dst, row, l.others), keySize
}

func appendValues(dst []byte, row []string, columns []int) []byte {
	for _, i := range columns {
		dst = binary.AppendUvarint(dst, uint64(len(row[i])))
		dst = append(dst, row[i]...)
	}
	return dst
}

// row reads a record back.
func (l *layout) row(record []byte) []string {
	row := make([]string, l.width)
	for _, i := range slices.Concat(l.key, l.others) {
		size, n := binary.Uvarint(record)
		row[i] = string(record[n : n+int(size)])
		record = record[n+int(size):]
	}
	return row
}

// partitions divides one side's rows by the hash of their keys, and spills them to
// a temporary file. Each partition can then be matched in memory with the other
// side's, and the whole in linear time.
type partitions struct {
	layout *layout
	parts  [partitionCount]partition
	rows   int
	// doubtful counts the records that are rows only if the other side has them.
	doubtful map[string]int

	// spilled is nil until a partition outgrows its buffer.
	spilled     *os.File
	spilledSize int64
	record      []byte
}

// partition holds records, each after the size of its key and its own size.
type partition struct {
	extents []extent
	buffer  []byte
}

// extent is a piece of the spill file.
type extent struct {
	offset int64
	size   int
}

func newPartitions(l *layout) *partitions {
	return &partitions{layout: l, doubtful: map[string]int{}}
}

func (p *partitions) add(row []string) error {
	var keySize int
	p.record, keySize = p.layout.appendRecord(p.record[:0], row)
	p.rows++

	part := &p.parts[maphash.Bytes(p.layout.seed, p.record[:keySize])%partitionCount]
	if len(part.buffer) > 0 && len(part.buffer)+len(p.record)+2*binary.MaxVarintLen32 > spillSize {
		if err := p.spill(part); err != nil {
			return err
		}
	}

	// A partition that has had a few rows will have many, so it gets its whole buffer at once.
	if len(part.buffer) > spillSize/32 {
		part.buffer = slices.Grow(part.buffer, max(0, spillSize-len(part.buffer)))
	}
	part.buffer = binary.AppendUvarint(part.buffer, uint64(keySize))
	part.buffer = binary.AppendUvarint(part.buffer, uint64(len(p.record)))
	part.buffer = append(part.buffer, p.record...)
	return nil
}

func (p *partitions) addDoubtful(row []string) {
	p.record, _ = p.layout.appendRecord(p.record[:0], row)
	p.doubtful[string(p.record)]++
}

func (p *partitions) spill(part *partition) error {
	if p.spilled == nil {
		file, err := os.CreateTemp("", "mynah-parity-")
		if err != nil {
			return err
		}
		p.spilled = file

		// With no name, the file goes away however the process ends.
		if err := os.Remove(file.Name()); err != nil {
			return err
		}
	}

	if _, err := p.spilled.Write(part.buffer); err != nil {
		return err
	}
	part.extents = append(part.extents, extent{offset: p.spilledSize, size: len(part.buffer)})
	p.spilledSize += int64(len(part.buffer))
	part.buffer = part.buffer[:0]
	return nil
}

// record is a row in a partition. Its key is the start of its data.
type record struct {
	data    []byte
	keySize int
}

func (r record) key() []byte { return r.data[:r.keySize] }

// partitionReader reads one partition after another into the same memory.
type partitionReader struct {
	data    []byte
	records []record
}

// read returns a partition's records in the order in which they were added. They are valid until the next call.
func (r *partitionReader) read(p *partitions, index int) ([]record, error) {
	part := &p.parts[index]
	r.data = r.data[:0]
	for _, e := range part.extents {
		start := len(r.data)
		r.data = slices.Grow(r.data, e.size)[:start+e.size]
		if _, err := p.spilled.ReadAt(r.data[start:], e.offset); err != nil {
			return nil, err
		}
	}
	r.data = append(r.data, part.buffer...)

	r.records = r.records[:0]
	for rest := r.data; len(rest) > 0; {
		keySize, n := binary.Uvarint(rest)
		rest = rest[n:]
		size, n := binary.Uvarint(rest)
		rest = rest[n:]
		r.records = append(r.records, record{data: rest[:size], keySize: int(keySize)})
		rest = rest[size:]
	}
	return r.records, nil
}

func (p *partitions) close() {
	if p.spilled != nil {
		_ = p.spilled.Close() // Nothing in it is needed any more.
	}
}
