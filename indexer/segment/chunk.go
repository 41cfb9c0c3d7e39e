package segment

import (
	"encoding/binary"
	"errors"
	"slices"
	"sync"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/encoding"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/spare"
)

const (
	// A page ends with the value that brings its logical size to pageSize, so
	// pages follow from the rows alone, however those arrive.
	pageSize = 128 << 10
	// maxStringDictionary is where a column of strings stops adding to its dictionary, and goes on plain.
	maxStringDictionary = 1 << 20
)

// chunk builds one column of a file. It hands whole pages to parquet-go's
// encodings, because that library's writer takes values one at a time, at twice the cost.
type chunk struct {
	field      rows.Field
	encoding   encoding.Encoding
	codec      compress.Codec
	dictionary *rows.Dictionary
	open       *rows.Column // the rows of the page being filled

	pages     [][]byte
	firstRows []int64
	meta      format.ColumnMetaData
	// low and high bound the numbers, if there are any. Text has no bounds: they
	// would prune nothing, and those of wide integers would mislead.
	low, high uint64
	err       error
}

// pageScratch is the buffers that encoding one page takes.
type pageScratch struct {
	values, levels, page, packed []byte
	offsets                      []uint32
	indexes                      []int32
	words                        []int64
}

var (
	pageScratches = sync.Pool{New: func() any { return new(pageScratch) }}
	// Open pages are idle between two cuts, where a sync.Pool would lose them to the collector.
	spareTexts, spareWords = make(spare.List[*rows.Column], 32), make(spare.List[*rows.Column], 32)
)

func sparePages(t rows.Type) spare.List[*rows.Column] {
	if t.IsText() {
		return spareTexts
	}
	return spareWords
}

func newChunk(f rows.Field) *chunk {
	c := &chunk{field: f, open: sparePages(f.Type).Get()}
	if c.open == nil {
		c.open = rows.NewColumn(f.Type)
	}
	if c.encoding, c.codec = layoutOf(f); c.encoding == &parquet.RLEDictionary {
		c.dictionary = rows.NewDictionary()
	}
	c.meta = format.ColumnMetaData{Type: *parquetType(f.Type).PhysicalType(), PathInSchema: []string{f.Name}, Codec: format.Zstd, Encoding: []format.Encoding{format.RLE}}
	return c
}

func (c *chunk) add(column *rows.Column, lo, hi int) {
	for lo < hi {
		end := column.Reaching(lo, hi, pageSize-c.open.Size(0, c.open.Len()))
		if c.open.AddFrom(column, lo, end); c.open.Size(0, c.open.Len()) >= pageSize {
			c.endPage()
		}
		lo = end
	}
}

func (c *chunk) endPage() {
	s := pageScratches.Get().(*pageScratch)
	defer pageScratches.Put(s)
	count, nulls := c.open.Len(), c.open.Nulls()
	s.page = s.page[:0]
	if c.field.Nullable {
		s.levels = slices.Grow(s.levels[:0], count)[:count]
		for i := range s.levels {
			s.levels[i] = 1
		}
		for _, row := range nulls {
			s.levels[row] = 0
		}
		s.values, _ = (&rle.Encoding{BitWidth: 1}).EncodeLevels(s.values, s.levels) // ones and zeros cannot fail
		s.page = append(binary.LittleEndian.AppendUint32(s.page, uint32(len(s.values))), s.values...)
	}
	err := c.encodeValues(s)
	body := s.values
	if c.field.Nullable {
		s.page = append(s.page, s.values...)
		body = s.page
	}
	c.pages = append(c.pages, c.pack(s, body, err, format.PageHeader{Type: format.DataPage, DataPageHeader: thrift.New(format.DataPageHeader{
		NumValues: int32(count), Encoding: c.encoding.Encoding(), DefinitionLevelEncoding: format.RLE, RepetitionLevelEncoding: format.RLE,
		Statistics: format.Statistics{NullCount: int64(len(nulls))},
	})}))
	c.noteEncoding(c.encoding.Encoding())
	c.firstRows = append(c.firstRows, c.meta.NumValues)
	c.meta.NumValues += int64(count)
	c.meta.Statistics.NullCount += int64(len(nulls))
	if c.open.Truncate(0); c.field.Type == rows.String && len(c.dictionary.Texts) >= maxStringDictionary {
		c.encoding = &parquet.Plain
	}
}

// encodeValues leaves the open page's values, less its NULLs, in s.values.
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
		c.bound(s.words)
		s.values, err = c.encoding.EncodeInt64(s.values, s.words)
	}
	return err
}

func (c *chunk) bound(words []int64) {
	if len(words) == 0 {
		return
	}
	flip := uint64(0) // puts signed numbers in unsigned order
	if c.field.Type == rows.Int {
		flip = 1 << 63
	}
	if c.meta.Statistics.MinValue == nil {
		c.low, c.high = uint64(words[0])^flip, uint64(words[0])^flip
	}
	for _, word := range words {
		c.low, c.high = min(c.low, uint64(word)^flip), max(c.high, uint64(word)^flip)
	}
	c.meta.Statistics.MinValue, c.meta.Statistics.MaxValue = binary.LittleEndian.AppendUint64(nil, c.low^flip), binary.LittleEndian.AppendUint64(nil, c.high^flip)
}

func (c *chunk) noteEncoding(e format.Encoding) {
	if !slices.Contains(c.meta.Encoding, e) {
		c.meta.Encoding = append(c.meta.Encoding, e)
	}
}

// pack compresses a page and puts its header before it.
func (c *chunk) pack(s *pageScratch, body []byte, encodeErr error, header format.PageHeader) []byte {
	var compressErr error
	s.packed, compressErr = c.codec.Encode(s.packed, body)
	header.UncompressedPageSize, header.CompressedPageSize = int32(len(body)), int32(len(s.packed))
	head, err := thrift.Marshal(new(thrift.CompactProtocol), &header)
	c.err = errors.Join(c.err, encodeErr, compressErr, err)
	c.meta.TotalUncompressedSize += int64(len(head) + len(body))
	c.meta.TotalCompressedSize += int64(len(head) + len(s.packed))
	return slices.Concat(head, s.packed)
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
	var err error
	s.values, err = parquet.Plain.EncodeByteArray(slices.Grow(s.values[:0], len(c.dictionary.Texts)+4*c.dictionary.Len()), c.dictionary.Texts, c.dictionary.Offsets)
	c.noteEncoding(format.Plain)
	return c.pack(s, s.values, err, format.PageHeader{
		Type: format.DictionaryPage, DictionaryPageHeader: thrift.New(format.DictionaryPageHeader{NumValues: int32(c.dictionary.Len()), Encoding: format.Plain}),
	})
}
