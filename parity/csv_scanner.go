package parity

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"
)

// csvScanner splits CSV into records. encoding/csv will not do for a comparison:
// it drops empty lines and the carriage return of a line break inside quotes, and
// does not say whether an empty field was quoted. Each of these changes a value.
type csvScanner struct {
	text      *bufio.Reader
	separator byte
	// keepSpaces makes the spaces that start an unquoted field part of it.
	keepSpaces bool
	// lines counts those that have been read, and droppedSpaces says if any field has lost spaces.
	lines         int
	droppedSpaces bool

	// rest is what is left of the latest line, with its line break.
	rest   string
	fields []csvField
}

type csvField struct {
	text   string
	quoted bool
}

// next returns a record, which is valid until the next call. At the end its error is io.EOF.
func (s *csvScanner) next() ([]csvField, error) {
	if err := s.readLine(); err != nil {
		return nil, err
	}

	s.fields = s.fields[:0]
	for {
		field, err := s.field()
		if err != nil {
			return nil, err
		}
		s.fields = append(s.fields, field)

		if s.rest != "" && s.rest[0] == s.separator {
			s.rest = s.rest[1:]
			continue
		}
		if trimLineBreak(s.rest) != "" {
			return nil, fmt.Errorf("line %d has text after a closing quote; a quote inside a field is written as two", s.lines)
		}
		return s.fields, nil
	}
}

func (s *csvScanner) readLine() error {
	line, err := s.text.ReadString('\n')
	endsWithoutBreak := errors.Is(err, io.EOF) && line != ""
	if err != nil && !endsWithoutBreak {
		return err
	}
	s.rest = line
	s.lines++
	return nil
}

// field reads up to the next separator or the end of the record.
func (s *csvScanner) field() (csvField, error) {
	if s.separator != '\t' && s.rest != "" && (s.rest[0] == ' ' || s.rest[0] == '\t') {
		trimmed := strings.TrimLeft(s.rest, " \t")
		if !s.keepSpaces || strings.HasPrefix(trimmed, `"`) {
			s.rest = trimmed
			s.droppedSpaces = true
		}
	}
	if strings.HasPrefix(s.rest, `"`) {
		return s.quotedField()
	}

	end := strings.IndexByte(s.rest, s.separator)
	if end < 0 {
		end = len(trimLineBreak(s.rest))
	}
	text := s.rest[:end]
	s.rest = s.rest[end:]
	return csvField{text: text}, nil
}

func (s *csvScanner) quotedField() (csvField, error) {
	firstLine := s.lines
	s.rest = s.rest[1:]

	var text strings.Builder
	for {
		before, after, hasQuote := strings.Cut(s.rest, `"`)
		text.WriteString(before)
		switch {
		case hasQuote && strings.HasPrefix(after, `"`):
			text.WriteByte('"')
			s.rest = after[1:]
			continue
		case hasQuote:
			s.rest = after
			return csvField{text: text.String(), quoted: true}, nil
		}

		err := s.readLine()
		if errors.Is(err, io.EOF) {
			return csvField{}, fmt.Errorf("line %d opens a quote that is never closed", firstLine)
		}
		if err != nil {
			return csvField{}, err
		}
	}
}

func trimLineBreak(line string) string {
	return strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
}
