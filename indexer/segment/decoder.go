package segment

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"

	"github.com/mynah-indexer/mynah/indexer/rows"
)

// decoder reads ranges of blocks from one segment. Between reads it keeps what
// costs most to get: the block of every row, the dictionaries and the latest pages.
// It holds no open file; each read lends it one. Its errors continue the sentence "the file …".
type decoder struct {
	file lentFile
	// pages has a reader for each column.
	pages []parquet.Pages
	// blocks is a table in which only block_number is filled.
	blocks *rows.Table
	// size is about how many bytes it keeps.
	size int
}

// lentFile lets parquet-go keep one reader while the open file behind it changes.
type lentFile struct{ io.ReaderAt }

func newDecoder(file io.ReaderAt, s Segment, schema *rows.Schema) (*decoder, error) {
	d := &decoder{file: lentFile{file}, blocks: rows.NewTable(schema)}
	if err := d.open(s.Bytes); err != nil {
		return nil, fmt.Errorf("cannot be read: %w", err)
	}

	blocks := d.blocks.Blocks()
	last := len(blocks) - 1
	if last < 0 || uint64(len(blocks)) != s.Rows || !slices.IsSorted(blocks) || blocks[0] < s.From || blocks[last] > s.To {
		return nil, errors.New("does not hold the rows that the manifest lists")
	}
	return d, nil
}

// open reads the footer, the offset indexes and the block_number column.
func (d *decoder) open(size int64) error {
	file, err := parquet.OpenFile(&d.file, size, parquet.SkipBloomFilters(true), parquet.SkipPageIndex(true))
	if err != nil {
		return err
	}
	if !slices.EqualFunc(file.Schema().Fields(), d.blocks.Fields, isStoredAs) || len(file.RowGroups()) != 1 {
		return fmt.Errorf("it is not one row group with the columns of %s", d.blocks.Name)
	}

	for i, chunk := range file.RowGroups()[0].ColumnChunks() {
		if chunk.NumValues() != file.NumRows() {
			return errors.New("its columns differ in length")
		}
		// A seek goes straight to its page once the index is loaded.
		if _, err := chunk.OffsetIndex(); err != nil {
			return err
		}
		d.pages = append(d.pages, chunk.Pages())

		// Only a column with a dictionary keeps more than a page.
		meta := file.Metadata().RowGroups[0].Columns[i].MetaData
		if meta.DictionaryPageOffset == 0 {
			d.size += pageSize
		} else {
			d.size += int(meta.TotalUncompressedSize)
		}
	}

	d.size += 8 * int(file.NumRows())
	return readColumn(d.pages[0], rows.Uint, &d.blocks.Columns[0], 0, int(file.NumRows()))
}

func isStoredAs(stored parquet.Field, f rows.Field) bool {
	return stored.Name() == f.Name &&
		stored.Leaf() &&
		stored.Optional() == f.Nullable &&
		parquet.EqualTypes(stored.Type(), parquetType(f.Type))
}

// read appends the rows of the blocks from to to, decoding only the pages that hold them.
func (d *decoder) read(file io.ReaderAt, table *rows.Table, from, to uint64) error {
	d.file.ReaderAt = file
	lo, hi := d.blocks.Between(from, to)
	if lo >= hi {
		return nil
	}

	table.Columns[0].AddFrom(&d.blocks.Columns[0], lo, hi)
	for i := 1; i < len(d.pages); i++ {
		if err := readColumn(d.pages[i], table.Fields[i].Type, &table.Columns[i], lo, hi); err != nil {
			return fmt.Errorf("cannot be read: %w", err)
		}
	}
	return nil
}

// close gives parquet-go its buffers back.
func (d *decoder) close() {
	for _, pages := range d.pages {
		_ = pages.Close() // It only frees memory.
	}
}

// readColumn appends rows lo to hi-1 to a column.
func readColumn(pages parquet.Pages, t rows.Type, column *rows.Column, lo, hi int) error {
	if err := pages.SeekToRow(int64(lo)); err != nil {
		return err
	}

	for left := hi - lo; left > 0; {
		page, err := pages.ReadPage()
		if err != nil {
			return err
		}
		count := min(left, int(page.NumRows()))
		isFirst := left == hi-lo
		before := len(column.Bytes)
		err = appendPage(column, t, page, count)
		parquet.Release(page)
		if err != nil {
			return err
		}
		left -= count

		// The first page tells how much room the rest will need, which spares copies.
		// The count of rows is the file's own claim, so it is believed only so far.
		if isFirst && count > 0 && left > 0 {
			const mostPages = 512
			more := min(left, mostPages*count)
			column.Grow(more, (len(column.Bytes)-before)*more/count)
		}
	}
	return nil
}

// appendPage appends a page's first count rows. It copies them in bulk, unless
// they are bools, which are packed as bits, or have NULLs between them.
func appendPage(column *rows.Column, t rows.Type, page parquet.Page, count int) error {
	if t == rows.Bool || page.NumNulls() > 0 {
		return appendValues(column, t, page.Values(), count)
	}

	data := page.Data()
	switch {
	case page.Dictionary() != nil && t.IsText():
		return appendIndexed(column, page.Dictionary(), data.Int32()[:count])
	case page.Dictionary() != nil:
		return appendValues(column, t, page.Values(), count)
	case t.IsText():
		texts, offsets := data.ByteArray()
		column.AddTexts(texts, offsets[:count+1])
	default:
		column.Words = append(column.Words, data.Uint64()[:count]...)
	}
	return nil
}

func appendIndexed(column *rows.Column, dictionary parquet.Dictionary, indexes []int32) error {
	data := dictionary.Page().Data()
	texts, offsets := data.ByteArray()
	for _, index := range indexes {
		if index < 0 || int(index)+1 >= len(offsets) {
			return errors.New("a value is not in its column's dictionary")
		}
		column.AddText(texts[offsets[index]:offsets[index+1]])
	}
	return nil
}

func appendValues(column *rows.Column, t rows.Type, reader parquet.ValueReader, count int) error {
	values := make([]parquet.Value, min(count, 256))
	for count > 0 {
		n, err := reader.ReadValues(values[:min(count, len(values))])
		for _, v := range values[:n] {
			switch {
			case v.IsNull():
				column.AddNull()
			case t == rows.Bool:
				column.AddBool(v.Boolean())
			case t.IsText():
				column.AddText(v.ByteArray())
			default:
				column.AddWord(v.Uint64())
			}
		}

		count -= n
		endedInTime := count == 0 && errors.Is(err, io.EOF)
		if err != nil && !endedInTime {
			return err
		}
	}
	return nil
}
