package parity

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/query"
)

// maxTitleLines is how many lines may come before a CSV file's header.
const maxTitleLines = 100

// csvHeader is the line of a CSV file that names its columns.
type csvHeader struct {
	// offset and skippedLines measure what comes before it.
	offset       int
	skippedLines int
	separator    byte
	names        []string
}

// findHeader looks for the first line that names the key columns, under any usual separator.
func findHeader(start []byte, want *selection) (csvHeader, error) {
	var header csvHeader
	for line := range bytes.Lines(start) {
		for _, separator := range []byte(",;\t|") {
			header.separator = separator
			header.names = headerNames(start[header.offset:], separator)
			positions, err := want.locate(header.names)
			if err != nil {
				return header, err
			}

			// Under the wrong separator the whole line is one name, which can fold to a key's.
			plausible := len(header.names) > 1 || len(want.names) == 1
			if plausible && want.keyWithin(positions, len(header.names)) {
				return header, nil
			}
		}

		header.offset += len(line)
		header.skippedLines++
		if header.skippedLines > maxTitleLines {
			break
		}
	}

	first, _, _ := bytes.Cut(bytes.TrimSpace(start), []byte("\n"))
	return header, fmt.Errorf("no line near its start is a header with the key column %q; its first line is %.200q", want.names[want.key[0]], first)
}

// headerNames returns the fields of the record that a text starts with, or nil if that is a title which does not parse.
func headerNames(text []byte, separator byte) (names []string) {
	scanner := csvScanner{text: bufio.NewReader(bytes.NewReader(text)), separator: separator}
	fields, _ := scanner.next()
	for _, field := range fields {
		names = append(names, query.UnguardCSV(field.text))
	}
	return names
}

// readCSV reads a CSV file, given the start of it that has been peeked at.
func readCSV(text *bufio.Reader, start []byte, want *selection, take rowTaker) error {
	header, err := findHeader(start, want)
	if err != nil {
		return err
	}
	positions, err := want.useAll(header.names)
	if err != nil {
		return err
	}

	_, _ = text.Discard(header.offset) // It has been peeked at.
	scanner := csvScanner{text: text, separator: header.separator, lines: header.skippedLines}
	if _, err := scanner.next(); err != nil {
		return err
	}

	// People type a space after each separator, in the header too. In a program's output a space is part of the value.
	scanner.keepSpaces = !scanner.droppedSpaces

	rows := csvRows{want: want, take: take, header: header.names, positions: positions, row: make([]string, len(positions))}
	for {
		line := scanner.lines + 1
		fields, err := scanner.next()
		if errors.Is(err, io.EOF) {
			// Many programs write NULL and the empty text alike, with quotes or without.
			// Only a file that uses both forms shows that it tells them apart.
			want.emptyIsNull = !rows.hasBareEmpty || !rows.hasQuotedEmpty
			return nil
		}
		if err != nil {
			return err
		}
		if err := rows.add(fields, line); err != nil {
			return err
		}
	}
}

// csvRows turns the records that follow a header into rows.
type csvRows struct {
	want      *selection
	take      rowTaker
	header    []string
	positions []int
	row       []string

	hasBareEmpty   bool
	hasQuotedEmpty bool
}

func (r *csvRows) add(fields []csvField, line int) error {
	for i, position := range r.positions {
		r.row[i] = null
		if position < len(fields) {
			r.row[i] = fields[position].value()
		}
	}

	// These are mostly decoration, but a query can give such rows too.
	repeatsHeader := slices.EqualFunc(fields, r.header, func(f csvField, name string) bool { return f.value() == name })
	if isBlank(fields) || repeatsHeader {
		r.want.doubtful(r.row)
		return nil
	}

	// Programs add empty fields to the end of a line, or leave them off.
	tooLong := len(fields) > len(r.header) && !isBlank(fields[len(r.header):])
	tooShort := len(fields) < len(r.header) && (len(fields) == 1 || !r.want.keyWithin(r.positions, len(fields)))
	if tooLong || tooShort {
		return fmt.Errorf("line %d has %d fields, but the header has %d; remove the line if it is a note or a total", line, len(fields), len(r.header))
	}

	for i, value := range r.row {
		if r.want.columns[i].kind == kindText {
			r.hasBareEmpty = r.hasBareEmpty || value == null
			r.hasQuotedEmpty = r.hasQuotedEmpty || value == ""
		}
	}
	return r.take(r.row, line)
}

func isBlank(fields []csvField) bool {
	return !slices.ContainsFunc(fields, func(f csvField) bool { return strings.TrimSpace(f.text) != "" })
}

// value reads a field as mynah and PostgreSQL write it: NULL is nothing, and the empty text is "".
func (f csvField) value() string {
	switch {
	case f.text == "" && !f.quoted:
		return null
	case strings.HasPrefix(f.text, "'"):
		return query.UnguardCSV(f.text)
	}
	return f.text
}
