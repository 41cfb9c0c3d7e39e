package parity

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math/big"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"
)

// readExport reads a query's exported rows, whose columns are all text.
func readExport(path string, width int, take func([]string, int) error) error {
	want := &selection{kinds: make([]kind, width), resolved: make([]bool, width)}
	for i := range width {
		want.names = append(want.names, fmt.Sprint("c", i))
	}
	return fileReader(path)(want, take)
}

func readParquet(file *os.File, want *selection, take func([]string, int) error) error {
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
	positions, err := want.locate(header)
	if err != nil {
		return err
	}
	if want.note(header, positions); slices.Contains(positions, -1) {
		return nil // the caller names what is missing
	}
	done := 0
	for _, group := range f.RowGroups() {
		if err := readRowGroup(group, positions, want.kinds, func(row []string) error { done++; return take(row, done) }); err != nil {
			return err
		}
	}
	return nil
}

func readRowGroup(group parquet.RowGroup, positions []int, kinds []kind, take func([]string) error) error {
	const batch = 512
	readers, spell := make([]parquet.ColumnChunkValueReader, len(positions)), make([]func(parquet.Value) string, len(positions))
	for i, position := range positions {
		chunk := group.ColumnChunks()[position]
		readers[i], spell[i] = parquet.NewColumnChunkValueReader(chunk), speller(chunk.Type(), kinds[i])
		defer readers[i].Close()
	}
	values, cells := make([]parquet.Value, batch), make([]string, batch*len(positions))
	for left := int(group.NumRows()); left > 0; left -= batch {
		count := min(left, batch)
		for i, reader := range readers {
			for filled := 0; filled < count; {
				n, err := reader.ReadValues(values[:count-filled])
				if n == 0 && err != nil || err != nil && !errors.Is(err, io.EOF) {
					return fmt.Errorf("a column cannot be read: %w", err)
				}
				for _, v := range values[:n] {
					if cells[filled*len(positions)+i] = null; !v.IsNull() {
						cells[filled*len(positions)+i] = spell[i](v)
					}
					filled++
				}
			}
		}
		for row := range count {
			if err := take(cells[row*len(positions) : (row+1)*len(positions)]); err != nil {
				return err
			}
		}
	}
	return nil
}

// speller returns how to write a Parquet column's values as text, without rounding.
func speller(t parquet.Type, k kind) func(parquet.Value) string {
	name := t.String() // such as DECIMAL(38,0), INT(64,false) or TIMESTAMP(isAdjustedToUTC=true,unit=MICROS)
	var precision, scale int
	switch _, err := fmt.Sscanf(name, "DECIMAL(%d,%d)", &precision, &scale); {
	case err == nil && t.Kind() >= parquet.ByteArray:
		return func(v parquet.Value) string { return fmt.Sprintf("%se-%d", signedBytes(v.ByteArray()), scale) }
	case strings.HasPrefix(name, "TIMESTAMP"):
		for unit, digits := range map[string]int{"MILLIS": 3, "MICROS": 6, "NANOS": 9} {
			if strings.Contains(name, unit) {
				scale = digits
			}
		}
		fallthrough
	case err == nil:
		return func(v parquet.Value) string { return fmt.Sprintf("%de-%d", signedWord(v), scale) }
	case name == "DATE":
		return func(v parquet.Value) string { return time.Unix(86400*int64(v.Int32()), 0).UTC().Format(time.DateOnly) }
	case name == "INT(64,false)":
		return func(v parquet.Value) string { return strconv.FormatUint(v.Uint64(), 10) }
	case name == "INT(32,false)":
		return func(v parquet.Value) string { return strconv.FormatUint(uint64(v.Uint32()), 10) }
	case t.Kind() == parquet.Double:
		return func(v parquet.Value) string { return strconv.FormatFloat(v.Double(), 'g', -1, 64) }
	case t.Kind() == parquet.Int96:
		return func(v parquet.Value) string {
			const epochDay = 2440588
			stamp := v.Int96()
			return time.Unix((int64(stamp[2])-epochDay)*86400, int64(stamp[1])<<32|int64(stamp[0])).UTC().Format(time.RFC3339Nano)
		}
	case t.Kind() >= parquet.ByteArray && name != "STRING":
		return func(v parquet.Value) string { return spellBytes(v.ByteArray(), k) }
	}
	return parquet.Value.String
}

func signedWord(v parquet.Value) int64 {
	if v.Kind() == parquet.Int32 {
		return int64(v.Int32())
	}
	return v.Int64()
}

func signedBytes(data []byte) *big.Int {
	n := new(big.Int).SetBytes(data)
	if len(data) > 0 && data[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(data))))
	}
	return n
}

// spellBytes reads a binary column as hex, unless it is text that lacks the annotation.
func spellBytes(data []byte, k kind) string {
	if text := string(data); k == kindHex && !isHex(text) || k == kindNumber && !isDigits(text) || !utf8.Valid(data) {
		return "0x" + hex.EncodeToString(data)
	}
	return string(data)
}
