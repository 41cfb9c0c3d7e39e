// Package csvtable reads a CSV file that a person has saved as a typed table.
//
// The first line names the columns, and the values decide their types. Nothing is
// guessed: a column that looks like numbers or dates, but is not written in the one
// form that has a single meaning, is an error that names the line and the value.
package csvtable

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/mynah-indexer/mynah/indexer/userfile"
)

// Column is a column of a table.
type Column struct {
	Name string
	// Type is DuckDB's name for a type to which every value can be cast.
	Type string
	// IsHex says that the values are addresses or hashes.
	IsHex bool
}

// Table is the contents of a file.
type Table struct {
	Columns []Column
	// Rows holds the values as text. An empty one is NULL.
	Rows [][]string
}

// titleLines is how far down a header may have been pushed by a title, and columnName what its fields look like.
const titleLines = 5

var columnName = regexp.MustCompile(`^[\pL_ ]+$`)

// record is a line that is not blank.
type record struct {
	line   int
	fields []string
}

// Read parses the text of a file. Its errors are of type *userfile.Error.
func Read(path string, text []byte) (*Table, error) {
	table, problem := read(text)
	if problem != nil {
		problem.File = path
		return nil, problem
	}
	return table, nil
}

func problemf(line int, format string, args ...any) *userfile.Error {
	return &userfile.Error{Line: line, Err: fmt.Errorf(format, args...)}
}

func read(text []byte) (*Table, *userfile.Error) {
	records, problem := readRecords(text)
	if problem != nil {
		return nil, problem
	}
	if len(records) == 0 {
		return nil, problemf(0, "the file is empty; its first line must name the columns")
	}

	header, body := records[0], records[1:]
	for _, r := range body {
		if len(r.fields) != len(header.fields) {
			return nil, problemf(r.line, "this line has %d fields, and the header on line %d has %d; the first line must name the columns, and a field with a separator in it needs quotes",
				len(r.fields), header.line, len(header.fields))
		}
		if slices.Equal(r.fields, header.fields) {
			return nil, problemf(r.line, "this line repeats the header; remove it")
		}
	}

	table := &Table{Rows: make([][]string, len(body))}
	for i := range header.fields {
		if problem := table.addColumn(header, body, i); problem != nil {
			return nil, problem
		}
	}
	return table, nil
}

func (t *Table) addColumn(header record, body []record, i int) *userfile.Error {
	name := header.fields[i]
	hasValue := func(r record) bool { return r.fields[i] != "" }
	hasName := func(c Column) bool { return strings.EqualFold(c.Name, name) }

	switch {
	case name == "" && !slices.ContainsFunc(body, hasValue):
		// A spreadsheet saves the empty columns beside a table.
		return nil
	case name == "":
		return problemf(header.line, "column %d has no name; the first line must name every column", i+1)
	case hexText.MatchString(name):
		return problemf(header.line, "%.70q is a value; the first line must name the columns", name)
	case slices.ContainsFunc(t.Columns, hasName):
		return problemf(header.line, "two columns are named %.100q", name)
	}

	values := make([]string, len(body))
	for row, r := range body {
		values[row] = r.fields[i]
	}
	column, misfit, advice := settleType(values)
	if advice != "" {
		if misfit < titleLines && columnName.MatchString(values[misfit]) {
			advice += "; if this line names the columns, remove the lines above it"
		}
		return problemf(body[misfit].line, "column %.100s has %.100q; %s", name, values[misfit], advice)
	}

	column.Name = name
	t.Columns = append(t.Columns, column)
	for row, value := range values {
		t.Rows[row] = append(t.Rows[row], value)
	}
	return nil
}

func readRecords(text []byte) ([]record, *userfile.Error) {
	// Excel for the Mac ends lines in a carriage return alone.
	if !bytes.ContainsRune(text, '\n') {
		text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	}

	reader := csv.NewReader(bytes.NewReader(text))
	reader.Comma = separatorOf(text)
	reader.FieldsPerRecord = -1
	reader.TrimLeadingSpace = reader.Comma != '\t'

	var records []record
	for {
		fields, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return records, nil
		}
		if parseErr, isParseErr := errors.AsType[*csv.ParseError](err); isParseErr {
			return nil, problemf(parseErr.StartLine, "%w", parseErr.Err)
		}

		line, _ := reader.FieldPos(0)
		for i := range fields {
			fields[i] = strings.TrimSpace(fields[i])
		}

		joined := strings.Join(fields, "")
		switch {
		case !utf8.ValidString(joined) || strings.ContainsRune(joined, 0):
			return nil, problemf(line, "this is not UTF-8 text; save the file as CSV UTF-8")
		case joined == "" || len(records) == 0 && fields[0] == "sep=":
			// The second is Excel's note of the separator.
		default:
			records = append(records, record{line: line, fields: fields})
		}
	}
}

// separatorOf returns the separator that the first line has most of.
func separatorOf(text []byte) rune {
	firstLine, _, _ := bytes.Cut(bytes.TrimLeft(text, " \r\n"), []byte("\n"))
	count := func(separator rune) int { return bytes.Count(firstLine, []byte{byte(separator)}) }
	return slices.MaxFunc([]rune{',', ';', '\t', '|'}, func(a, b rune) int { return count(a) - count(b) })
}
