package query

import (
	"bufio"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"io"
	"regexp"
	"strings"

	"github.com/go-faster/jx"

	"github.com/mynah-indexer/mynah/indexer/query/duck"
	"github.com/mynah-indexer/mynah/indexer/query/rewrite"
)

// Column describes a column of a result.
type Column struct {
	Name string `json:"name"`
	// Type is DuckDB's name for its type.
	Type string `json:"type"`
	// Numeric marks text that holds an exact number.
	Numeric bool `json:"-"`
}

var (
	nestedType = regexp.MustCompile(`\]$|^(STRUCT|TUPLE|MAP|UNION|VARIANT)\b`)
	numberType = regexp.MustCompile(`^(U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|BIGNUM|DECIMAL\(\d+,\d+\))$`)
)

func (c Column) isNested() bool { return nestedType.MatchString(c.Type) }

func (c Column) isFloat() bool { return c.Type == "DOUBLE" || c.Type == "FLOAT" }

// IsNumber reports whether the column holds numbers, as such or as text.
func (c Column) IsNumber() bool { return numberType.MatchString(c.Type) || c.Numeric && !c.isNested() }

// isBareInJSON reports whether JSON has the values without quotes. Wide integers
// have quotes, because most readers would round them as numbers.
func (c Column) isBareInJSON() bool {
	isWide := rewrite.TextType(c.Type) != c.Type
	return c.isNested() || c.Type == "BOOLEAN" || numberType.MatchString(c.Type) && !isWide
}

// AppendJSON writes the rows as an array of objects, one to a line.
func (r *Result) AppendJSON(dst []byte) []byte {
	isBare := make([]bool, len(r.Columns))
	for i, c := range r.Columns {
		isBare[i] = c.isBareInJSON()
	}

	w := jx.Writer{Buf: append(dst, '[')}
	for n, row := range r.Rows {
		if n > 0 {
			w.Comma()
		}
		w.RawStr("\n{")
		for i, v := range row {
			if i > 0 {
				w.Comma()
			}
			w.FieldStart(r.Columns[i].Name)
			writeJSONValue(&w, v, isBare[i])
		}
		w.ObjEnd()
	}

	if len(r.Rows) > 0 {
		w.RawStr("\n")
	}
	return append(w.Buf, ']')
}

func writeJSONValue(w *jx.Writer, v duck.Value, isBare bool) {
	switch {
	case v.Null:
		w.Null()
	case isBare && jx.Valid([]byte(v.Text)):
		w.RawStr(v.Text)
	default:
		// This is also how nan and inf are written, since JSON has no such numbers.
		w.Str(v.Text)
	}
}

// MarshalJSON writes the columns, the rows and their provenance.
func (r *Result) MarshalJSON() ([]byte, error) {
	return json.Marshal(map[string]any{"columns": r.Columns, "rows": json.RawMessage(r.AppendJSON(nil)), "provenance": r.Provenance})
}

// Header returns the columns' names as a row.
func (r *Result) Header() []duck.Value {
	header := make([]duck.Value, len(r.Columns))
	for i, c := range r.Columns {
		header[i].Text = c.Name
	}
	return header
}

// WriteCSV writes a header and the rows, as Stream does. NULL is an empty field, and an empty text is "".
func (r *Result) WriteCSV(w io.Writer) error {
	out := bufio.NewWriter(w)
	fmt.Fprint(out, csvLine(r.Header()))
	for _, row := range r.Rows {
		fmt.Fprint(out, csvLine(row))
	}
	return out.Flush()
}

// csvLine is written here because encoding/csv cannot quote an empty field.
func csvLine(row []duck.Value) string {
	fields := make([]string, len(row))
	for i, v := range row {
		text := v.Text
		if needsGuard(text) {
			text = "'" + text
		}
		if !v.Null && (text == "" || strings.ContainsAny(text, "\",#\r\n")) {
			text = `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
		}
		fields[i] = text
	}
	return strings.Join(fields, ",") + "\n"
}

// In CSV, an apostrophe goes before text that a spreadsheet would run as a formula. It also
// goes before such text that has apostrophes already, so that the guard can always be undone.
var (
	formulaText = regexp.MustCompile(`^'*[ \n]*[-=+@\t\r]`)
	numberText  = regexp.MustCompile(`^-?\d+(\.\d+)?([eE][-+]?\d+)?$`)
)

func needsGuard(text string) bool {
	return formulaText.MatchString(text) && !numberText.MatchString(text)
}

// UnguardCSV returns the text that a field of this package's CSV stands for.
func UnguardCSV(field string) string {
	if text, hasApostrophe := strings.CutPrefix(field, "'"); hasApostrophe && needsGuard(text) {
		return text
	}
	return field
}

// Fingerprint is the same for two runs of a statement over the same rows. It
// leaves out what may vary between them: the order of rows, and floats.
func (r *Result) Fingerprint() string {
	var sum uint64
	for _, row := range r.Rows {
		hash := fnv.New64a()
		for i, v := range row {
			sqlType := r.Columns[i].Type
			if !strings.Contains(sqlType, "DOUBLE") && !strings.Contains(sqlType, "FLOAT") {
				fmt.Fprintln(hash, v)
			}
		}
		sum += hash.Sum64()
	}
	return fmt.Sprintf("%s/%016x", r.Provenance.Digest, sum)
}
