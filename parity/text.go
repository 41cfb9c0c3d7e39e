package parity

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/mynah-indexer/mynah/indexer/userfile"
)

// headerRoom is how far into a CSV file its header may start.
const headerRoom = 256 << 10

func fileReader(path string) rowReader {
	return func(want *selection, take func([]string, int) error) error {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		return readFile(file, want, take)
	}
}

// commandReader reads what a program prints, in any format that a file may have.
func commandReader(ctx context.Context, dir string, command, env []string) rowReader {
	return func(want *selection, take func([]string, int) error) error {
		output, err := os.CreateTemp("", "mynah-reference-")
		if err != nil {
			return unfinished{err}
		}
		defer os.Remove(output.Name())
		defer output.Close()
		ctx, cancel := context.WithTimeout(ctx, time.Hour)
		defer cancel()
		var stderr bytes.Buffer
		cmd := exec.CommandContext(ctx, command[0], command[1:]...)
		cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = dir, append(os.Environ(), env...), output, &stderr, time.Second
		if err := cmd.Run(); err != nil {
			return unfinished{fmt.Errorf("%s: %w: %s", command[0], cmp.Or(ctx.Err(), err), bytes.TrimSpace(stderr.Bytes()[max(0, stderr.Len()-2000):]))}
		}
		return fileReader(output.Name())(want, take)
	}
}

// readFile tells the format from the contents, since a command's output has no name.
func readFile(file *os.File, want *selection, take func([]string, int) error) error {
	raw := bufio.NewReader(file)
	magic, _ := raw.Peek(4) // a shorter file is text
	switch {
	case string(magic) == "PAR1":
		return readParquet(file, want, take)
	case string(magic) == "PK\x03\x04" || bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		return errors.New("it is a spreadsheet or an archive; give CSV, JSON, JSON Lines or Parquet")
	}
	text := bufio.NewReaderSize(userfile.Text(raw), headerRoom)
	start, _ := text.Peek(headerRoom)
	if first := bytes.TrimSpace(start); len(first) == 0 {
		return nil
	} else if first[0] == '[' || first[0] == '{' {
		return readJSON(text, want, take)
	}
	return readCSV(text, start, want, take)
}

func newCSV(r io.Reader, separator rune) *csv.Reader {
	reader := csv.NewReader(r)
	reader.Comma, reader.FieldsPerRecord, reader.ReuseRecord, reader.TrimLeadingSpace = separator, -1, true, separator != '\t'
	return reader
}

// findHeader looks for the first line that names the key columns, under any usual separator.
func findHeader(start []byte, want *selection) (offset, line int, separator rune, err error) {
	for text := range bytes.Lines(start) {
		for _, separator := range ",;\t|" {
			header, _ := newCSV(bytes.NewReader(text), separator).Read() // a title need not parse
			if positions, err := want.locate(header); err != nil || want.hasKeys(positions) && (len(header) > 1 || len(want.names) == 1) {
				return offset, line, separator, err
			}
		}
		if offset, line = offset+len(text), line+1; line > 100 {
			break
		}
	}
	first, _, _ := bytes.Cut(bytes.TrimSpace(start), []byte("\n"))
	return 0, 0, 0, fmt.Errorf("no line near its start is a header with the key column %q; its first line is %.200q", want.names[want.keys[0]], first)
}

func readCSV(text *bufio.Reader, start []byte, want *selection, take func([]string, int) error) error {
	offset, skipped, separator, err := findHeader(start, want)
	if err != nil {
		return err
	}
	_, _ = text.Discard(offset) // it has been peeked at
	reader := newCSV(text, separator)
	header, err := reader.Read()
	if err != nil {
		return err
	}
	header, want.blankIsNull = slices.Clone(header), true
	positions, _ := want.locate(header) // findHeader has seen it succeed
	if want.note(header, positions); slices.Contains(positions, -1) {
		return nil // the caller names what is missing
	}
	row := make([]string, len(positions))
	for {
		record, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("counting from its header: %w", err)
		}
		line, _ := reader.FieldPos(0)
		switch line += skipped; {
		case blank(record) || slices.Equal(record, header):
			continue
		case len(record) > len(header) && !blank(record[len(header):]) || len(record) < len(header) && !want.hasKeysWithin(positions, len(record)):
			return fmt.Errorf("line %d has %d fields, but the header has %d; remove the line if it is a note or a total", line, len(record), len(header))
		}
		for i, position := range positions {
			row[i] = csvValue(record, position)
		}
		if err := take(row, line); err != nil {
			return err
		}
	}
}

func blank(fields []string) bool {
	return !slices.ContainsFunc(fields, func(field string) bool { return strings.TrimSpace(field) != "" })
}

// hasKeysWithin accepts a line whose empty last fields were left off.
func (s *selection) hasKeysWithin(positions []int, fields int) bool {
	return fields > 1 && !slices.ContainsFunc(s.keys, func(i int) bool { return positions[i] >= fields })
}

func csvValue(record []string, position int) string {
	if position >= len(record) || record[position] == "" {
		return null
	}
	// An apostrophe is how a formula is kept from running.
	if value := record[position]; len(value) > 1 && value[0] == '\'' && strings.ContainsRune("=+-@\t\r", rune(value[1])) {
		return value[1:]
	}
	return record[position]
}
