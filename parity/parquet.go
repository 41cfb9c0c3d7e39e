package parity

import (
	"errors"
	"fmt"
	"io"
	"math/big"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
)

// parquetBatch is how many rows are read from each column at a time.
const parquetBatch = 512

// readExport reads a query's exported rows, whose columns are all text and are named c0, c1 and so on.
func readExport(path string, width int, take rowTaker) error {
	names := make([]string, width)
	for i := range names {
		names[i] = fmt.Sprint("c", i)
	}
	return fileReader(path)(newSelection(names, make([]column, width), nil), take)
}

func readParquet(file *os.File, want *selection, take rowTaker) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	f, err := parquet.OpenFile(file, info.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return fmt.Errorf("it is not a whole Parquet file: %w", err)
	}

	var header []string
	for _, path := range f.Schema().Columns() {
		header = append(header, strings.Join(path, "."))
	}
	positions, err := want.useAll(header)
	if err != nil {
		return err
	}

	rowsBefore := 0
	for _, group := range f.RowGroups() {
		columns := make([]*parquetColumn, len(positions))
		for i, position := range positions {
			columns[i] = newParquetColumn(group.ColumnChunks()[position], want.columns[i].kind)
		}
		if err := readRowGroup(columns, rowsBefore, int(group.NumRows()), take); err != nil {
			return err
		}
		rowsBefore += int(group.NumRows())
	}
	return nil
}

// readRowGroup turns columns into rows, and closes them.
func readRowGroup(columns []*parquetColumn, rowsBefore, rowCount int, take rowTaker) error {
	for _, c := range columns {
		defer c.reader.Close()
	}

	row := make([]string, len(columns))
	for done := 0; done < rowCount; done += parquetBatch {
		count := min(rowCount-done, parquetBatch)
		for _, c := range columns {
			if err := c.read(count); err != nil {
				return fmt.Errorf("a column cannot be read: %w", err)
			}
		}

		for n := range count {
			for i, c := range columns {
				row[i] = c.cell(n)
			}
			if err := take(row, rowsBefore+done+n+1); err != nil {
				return err
			}
		}
	}
	return nil
}

// parquetColumn reads a column a batch at a time. A batch's cells are parts of one string, which saves an allocation for each.
type parquetColumn struct {
	reader parquet.ColumnChunkValueReader
	spell  speller

	values []parquet.Value
	buffer []byte
	// Cell n is text[offsets[n]:offsets[n+1]].
	text    string
	offsets []int
}

func newParquetColumn(chunk parquet.ColumnChunk, k kind) *parquetColumn {
	return &parquetColumn{
		reader: parquet.NewColumnChunkValueReader(chunk),
		spell:  spellerOf(chunk.Type(), k),
		values: make([]parquet.Value, parquetBatch),
	}
}

func (c *parquetColumn) read(count int) error {
	c.buffer = c.buffer[:0]
	c.offsets = append(c.offsets[:0], 0)
	for count > 0 {
		n, err := c.reader.ReadValues(c.values[:count])
		if err != nil && (n == 0 || !errors.Is(err, io.EOF)) {
			return err
		}

		for _, v := range c.values[:n] {
			if v.IsNull() {
				c.buffer = append(c.buffer, null...)
			} else {
				c.buffer = c.spell(c.buffer, v)
			}
			c.offsets = append(c.offsets, len(c.buffer))
		}
		count -= n
	}
	c.text = string(c.buffer)
	return nil
}

func (c *parquetColumn) cell(n int) string { return c.text[c.offsets[n]:c.offsets[n+1]] }

// speller appends a Parquet value as text, without rounding it.
type speller func(dst []byte, v parquet.Value) []byte

func spellerOf(t parquet.Type, k kind) speller {
	// The name is such as DECIMAL(38,0), INT(64,false) or TIMESTAMP(isAdjustedToUTC=true,unit=MICROS).
	name := t.String()
	scale, isScaled := scaleOf(name)

	switch {
	case name == "STRING":
		return func(dst []byte, v parquet.Value) []byte { return append(dst, v.ByteArray()...) }
	case isScaled:
		return func(dst []byte, v parquet.Value) []byte { return fmt.Appendf(dst, "%de-%d", signedInteger(v), scale) }
	case name == "DATE":
		return func(dst []byte, v parquet.Value) []byte {
			return time.Unix(secondsPerDay*int64(v.Int32()), 0).UTC().AppendFormat(dst, time.DateOnly)
		}
	case name == "INT(64,false)":
		return func(dst []byte, v parquet.Value) []byte { return strconv.AppendUint(dst, v.Uint64(), 10) }
	case name == "INT(32,false)":
		return func(dst []byte, v parquet.Value) []byte { return strconv.AppendUint(dst, uint64(v.Uint32()), 10) }
	case t.Kind() == parquet.Double:
		return func(dst []byte, v parquet.Value) []byte { return strconv.AppendFloat(dst, v.Double(), 'g', -1, 64) }
	case t.Kind() == parquet.Int96:
		return func(dst []byte, v parquet.Value) []byte {
			return legacyTime(v.Int96()).AppendFormat(dst, time.RFC3339Nano)
		}
	case t.Kind() >= parquet.ByteArray:
		return func(dst []byte, v parquet.Value) []byte { return append(dst, spellBytes(v.ByteArray(), k)...) }
	}
	return func(dst []byte, v parquet.Value) []byte { return append(dst, v.String()...) }
}

// scaleOf returns how many of an integer's digits are a fraction, if its type is a decimal or a timestamp.
func scaleOf(typeName string) (scale int, isScaled bool) {
	var precision int
	if _, err := fmt.Sscanf(typeName, "DECIMAL(%d,%d)", &precision, &scale); err == nil {
		return scale, true
	}

	for unit, digits := range map[string]int{"MILLIS": 3, "MICROS": 6, "NANOS": 9} {
		if strings.HasPrefix(typeName, "TIMESTAMP") && strings.Contains(typeName, unit) {
			return digits, true
		}
	}
	return 0, false
}

// signedInteger reads a word, or big-endian bytes in two's complement.
func signedInteger(v parquet.Value) *big.Int {
	switch v.Kind() {
	case parquet.Int32:
		return big.NewInt(int64(v.Int32()))
	case parquet.Int64:
		return big.NewInt(v.Int64())
	}

	data := v.ByteArray()
	n := new(big.Int).SetBytes(data)
	if len(data) > 0 && data[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(data))))
	}
	return n
}

const secondsPerDay = 86400

// legacyTime reads the timestamp that Spark and Hive write: nanoseconds of the day, and then the Julian day.
func legacyTime(stamp deprecated.Int96) time.Time {
	const unixEpochDay = 2440588
	days := int64(stamp[2]) - unixEpochDay
	nanoseconds := int64(stamp[1])<<32 | int64(stamp[0])
	return time.Unix(days*secondsPerDay, nanoseconds).UTC()
}
