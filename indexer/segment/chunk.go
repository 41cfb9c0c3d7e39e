package segment

import (
	"encoding/binary"
	"errors"
	"slices"
	"sync"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/tapes/spare"
)

const (
	// A page ends with the value that brings its logical size to pageSize, so
	// pages follow from the rows alone, however those arrive.
	pageSize = 128 << 10
	// Once a column of strings has a dictionary of this size, its later pages are plain.
	maxStringDictionary = 1 << 20
)

// chunk builds one column of a file. It hands whole pages to parquet-go's encodings,
// because that library's writer takes values one at a time. BenchmarkParquet compares the two.
type chunk struct {
	field      rows.Field
	encoding   encoding.Encoding
	compress   compressor
	dictionary *rows.Dictionary
	// open holds the rows of the page that is being filled.
	open *rows.Column

	pages []dataPage
	meta  format.ColumnMetaData
	// low and high bound the numbers, in unsigned order. Text has no bounds: they
	// would prune nothing, and those of wide integers would mislead.
	low  uint64
	high uint64
	err  error
}

// dataPage is a page as it is stored: a header and a compressed body.
type dataPage struct {
	data     []byte
	firstRow int64
}

// pageScratch is the buffers that encoding one page takes.
type pageScratch struct {
	values     []byte
	levels     []byte
	body       []byte
	compressed []byte
	offsets    []uint32
	indexes    []int32
	words      []int64
}

var (
	pageScratches = sync.Pool{New: func() any { return new(pageScratch) }}

	// Open pages are idle between two cuts, where a sync.Pool would lose them to the collector.
	spareTextPages = make(spare.List[*rows.Column], 32)
	spareWordPages = make(spare.List[*rows.Column], 32)
)

func sparePages(t rows.Type) spare.List[*rows.Column] {
	if t.IsText() {
		return spareTextPages
	}
	return spareWordPages
}

func newChunk(f rows.Field) *chunk {
	c := &chunk{
		field: f,
		open:  sparePages(f.Type).Get(),
		meta: format.ColumnMetaData{
			Type:         *parquetType(f.Type).PhysicalType(),
			PathInSchema: []string{f.Name},
			Codec:        format.Zstd,
			Encoding:     []format.Encoding{format.RLE},
		},
	}
	if c.open == nil {
		c.open = rows.NewColumn(f.Type)
	}

	c.encoding, c.compress = layoutOf(f)
	if c.encoding == &parquet.RLEDictionary {
		c.dictionary = rows.NewDictionary()
	}
	return c
}

// room is the logical size that would fill the open page.
func (c *chunk) room() int { return pageSize - c.open.Size(0, c.open.Len()) }

// add takes in rows lo to hi-1 of a column.
func (c *chunk) add(column *rows.Column, lo, hi int) {
	for lo < hi {
		end := column.Reaching(lo, hi, c.room())
		c.open.AddFrom(column, lo, end)
		if c.room() <= 0 {
			c.endPage()
		}
		lo = end
	}
}

// endPage encodes and compresses the open page, and starts the next.
func (c *chunk) endPage() {
	s := pageScratches.Get().(*pageScratch)
	defer pageScratches.Put(s)

	count := c.open.Len()
	nulls := int64(len(c.open.Nulls()))
	data := c.pack(s, c.encodeBody(s), format.PageHeader{
		Type: format.DataPage,
		DataPageHeader: thrift.New(format.DataPageHeader{
			NumValues:               int32(count),
			Encoding:                c.encoding.Encoding(),
			DefinitionLevelEncoding: format.RLE,
			RepetitionLevelEncoding: format.RLE,
			Statistics:              format.Statistics{NullCount: nulls},
		}),
	})
	c.pages = append(c.pages, dataPage{data: data, firstRow: c.meta.NumValues})

	c.noteEncoding(c.encoding.Encoding())
	c.meta.NumValues += int64(count)
	c.meta.Statistics.NullCount += nulls

	c.open.Truncate(0)
	if c.field.Type == rows.String && len(c.dictionary.Texts) >= maxStringDictionary {
		c.encoding = &parquet.Plain
	}
}

// encodeBody returns the open page's body. In a nullable column it starts with
// the definition levels, which are 0 for a NULL and 1 for a value.
func (c *chunk) encodeBody(s *pageScratch) []byte {
	if !c.field.Nullable {
		c.note(c.encodeValues(s))
		return s.values
	}

	s.levels = slices.Grow(s.levels[:0], c.open.Len())[:c.open.Len()]
	for i := range s.levels {
		s.levels[i] = 1
	}
	for _, row := range c.open.Nulls() {
		s.levels[row] = 0
	}
	var err error
	s.values, err = (&rle.Encoding{BitWidth: 1}).EncodeLevels(s.values, s.levels)
	c.note(err)
	s.body = binary.LittleEndian.AppendUint32(s.body[:0], uint32(len(s.values)))
	s.body = append(s.body, s.values...)

	c.note(c.encodeValues(s))
	s.body = append(s.body, s.values...)
	return s.body
}

// encodeValues leaves the open page's values, without its NULLs, in s.values.
func (c *chunk) encodeValues(s *pageScratch) (err error) {
	switch {
	case c.encoding == &parquet.RLEDictionary:
		s.offsets = c.open.AppendOffsets(s.offsets[:0])
		s.indexes = c.dictionary.Index(s.indexes[:0], c.open.Bytes, s.offsets)
		s.values, err = c.encoding.EncodeInt32(s.values, s.indexes)
	case c.field.Type.IsText():
		s.offsets = c.open.AppendOffsets(s.offsets[:0])
		s.values, err = c.encoding.EncodeByteArray(s.values, c.open.Bytes, s.offsets)
	case c.field.Type == rows.Bool:
		s.words = c.open.AppendWords(s.words[:0])
		s.values = append(s.values[:0], make([]byte, (len(s.words)+7)/8)...)
		for i, word := range s.words {
			s.values[i/8] |= byte(word) << (i % 8)
		}
	default:
		s.words = c.open.AppendWords(s.words[:0])
		c.widenBounds(s.words)
		s.values, err = c.encoding.EncodeInt64(s.values, s.words)
	}
	return err
}

// widenBounds makes the column's statistics cover some more numbers.
func (c *chunk) widenBounds(words []int64) {
	if len(words) == 0 {
		return
	}

	// Flipping the sign bit puts signed numbers in unsigned order.
	var flip uint64
	if c.field.Type == rows.Int {
		flip = 1 << 63
	}
	if c.meta.Statistics.MinValue == nil {
		c.low = uint64(words[0]) ^ flip
		c.high = c.low
	}
	for _, word := range words {
		c.low = min(c.low, uint64(word)^flip)
		c.high = max(c.high, uint64(word)^flip)
	}

	c.meta.Statistics.MinValue = binary.LittleEndian.AppendUint64(nil, c.low^flip)
	c.meta.Statistics.MaxValue = binary.LittleEndian.AppendUint64(nil, c.high^flip)
}

func (c *chunk) noteEncoding(e format.Encoding) {
	if !slices.Contains(c.meta.Encoding, e) {
		c.meta.Encoding = append(c.meta.Encoding, e)
	}
}

// note keeps an error until the file is written.
func (c *chunk) note(err error) { c.err = errors.Join(c.err, err) }

// pack compresses a page's body and puts its header before it.
func (c *chunk) pack(s *pageScratch, body []byte, header format.PageHeader) []byte {
	s.compressed = c.compress(s.compressed[:0], body)
	header.UncompressedPageSize = int32(len(body))
	header.CompressedPageSize = int32(len(s.compressed))
	head, err := thrift.Marshal(new(thrift.CompactProtocol), &header)
	c.note(err)

	c.meta.TotalUncompressedSize += int64(len(head) + len(body))
	c.meta.TotalCompressedSize += int64(len(head) + len(s.compressed))
	return slices.Concat(head, s.compressed)
}

// finish ends the last page, and returns the dictionary's page if there is one.
func (c *chunk) finish() []byte {
	if c.open.Len() > 0 {
		c.endPage()
	}
	if cap(c.open.Bytes) < 4*pageSize {
		sparePages(c.field.Type).Put(c.open)
	}
	if c.dictionary == nil {
		return nil
	}
	defer c.dictionary.Release()

	s := pageScratches.Get().(*pageScratch)
	defer pageScratches.Put(s)
	s.values = slices.Grow(s.values[:0], len(c.dictionary.Texts)+4*c.dictionary.Len())
	var err error
	s.values, err = parquet.Plain.EncodeByteArray(s.values, c.dictionary.Texts, c.dictionary.Offsets)
	c.note(err)
	c.noteEncoding(format.Plain)

	return c.pack(s, s.values, format.PageHeader{
		Type: format.DictionaryPage,
		DictionaryPageHeader: thrift.New(format.DictionaryPageHeader{
			NumValues: int32(c.dictionary.Len()),
			Encoding:  format.Plain,
		}),
	})
}
