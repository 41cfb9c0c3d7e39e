package query

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"io"
	"regexp"
	"strings"

	"github.com/go-faster/jx"

	"github.com/mynah-indexer/mynah/indexer/query/duck"
)

var (
	nestedType = regexp.MustCompile(`\]$|^(STRUCT|TUPLE|MAP|UNION|VARIANT)\b`)
	numberType = regexp.MustCompile(`^(U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|BIGNUM|DECIMAL\(\d+,\d+\))$`)
	numberText = regexp.MustCompile(`^-?\d+(\.\d+)?([eE][-+]?\d+)?$`)
)

func (c Column) isNested() bool { return nestedType.MatchString(c.Type) }

// IsNumber reports whether the column holds numbers, as such or as text.
func (c Column) IsNumber() bool { return numberType.MatchString(c.Type) || c.Numeric && !c.isNested() }

// AppendJSON writes the rows as an array of objects, one to a line. Wide integers
// are strings, because most readers would round them as numbers.
func (r *Result) AppendJSON(dst []byte) []byte {
	w := jx.Writer{Buf: append(dst, '[')}
	bare := make([]bool, len(r.Columns))
	for i, c := range r.Columns {
		bare[i] = c.isNested() || c.Type == "BOOLEAN" || numberType.MatchString(c.Type) && c.Type != "BIGNUM" && c.Type != "DECIMAL(38,0)"
	}
	for n, row := range r.Rows {
		if n > 0 {
			w.Comma()
		}
		w.RawStr("\n{")
		for i, v := range row {
			if i > 0 {
				w.Comma()
			}
			switch w.FieldStart(r.Columns[i].Name); {
			case v.Null:
				w.Null()
			case bare[i] && jx.Valid([]byte(v.Text)): // which nan and inf are not
				w.RawStr(v.Text)
			default:
				w.Str(v.Text)
			}
		}
		w.ObjEnd()
	}
	if len(r.Rows) > 0 {
		w.RawStr("\n")
	}
	return append(w.Buf, ']')
}

// MarshalJSON writes the columns, the rows and their provenance.
func (r *Result) MarshalJSON() ([]byte, error) {
	return json.Marshal(map[string]any{"columns": r.Columns, "rows": json.RawMessage(r.AppendJSON(nil)), "provenance": r.Provenance})
}

// WriteCSV writes a header and the rows. NULL is an empty field.
func (r *Result) WriteCSV(w io.Writer) error {
	out, record := csv.NewWriter(w), make([]string, len(r.Columns))
	for _, row := range append([][]duck.Value{r.Header()}, r.Rows...) {
		for i, v := range row {
			record[i] = inert(v.Text)
		}
		if len(record) == 1 && record[0] == "" { // a blank line would be no row at all
			out.Flush()
			if _, err := io.WriteString(w, "\"\"\n"); err != nil {
				return err
			}
		} else if err := out.Write(record); err != nil {
			return err
		}
	}
	out.Flush()
	return out.Error()
}

// Header returns the columns' names as a row.
func (r *Result) Header() []duck.Value {
	header := make([]duck.Value, len(r.Columns))
	for i, c := range r.Columns {
		header[i].Text = c.Name
	}
	return header
}

// inert puts an apostrophe before text that a spreadsheet would run as a formula.
func inert(text string) string {
	if start := strings.TrimLeft(text, " \n"); start != "" && strings.ContainsRune("=+-@\t\r", rune(start[0])) && !numberText.MatchString(text) {
		return "'" + text
	}
	return text
}

// Fingerprint is the same for two runs of a statement over the same rows. It
// leaves out what may vary between them: the order of rows, and floats.
func (r *Result) Fingerprint() string {
	var sum uint64
	for _, row := range r.Rows {
		hash := fnv.New64a()
		for i, v := range row {
			if t := r.Columns[i].Type; !strings.Contains(t, "DOUBLE") && !strings.Contains(t, "FLOAT") {
				fmt.Fprintln(hash, v)
			}
		}
		sum += hash.Sum64()
	}
	return fmt.Sprintf("%s/%016x", r.Provenance.Digest, sum)
}
