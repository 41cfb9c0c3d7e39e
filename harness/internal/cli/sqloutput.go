package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/indexer/query/duck"
	"github.com/mynah-indexer/mynah/reports"
)

// writeWhole writes a file under another name and then renames it, so that a failure leaves the path as it was.
func writeWhole(path string, write func(io.Writer) error) error {
	// A pipe or a device, such as /dev/stdout, must not be replaced.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(write(file), file.Close())
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}

	partial := fmt.Sprintf("%s.%d.partial", path, os.Getpid())
	file, err := os.Create(partial)
	if err != nil {
		return usageError{err}
	}
	defer os.Remove(partial)

	if err := write(file); err != nil {
		return errors.Join(err, file.Close())
	}
	if err := errors.Join(file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(partial, path)
}

// pastLimit matches the error of a statement that went past one of its limits.
func pastLimit(limit query.Limit) matcher {
	return func(err error) bool {
		past, isPast := errors.AsType[*query.LimitError](err)
		return isPast && past.Limit == limit
	}
}

func cellText(v duck.Value) string {
	if v.Null {
		return "NULL"
	}
	return reports.Printable(v.Text)
}

// writeTable prints a result in columns, with numbers aligned to the right.
// Nothing is cut off, but one long value does not widen its column for all rows.
func writeTable(w io.Writer, result *query.Result) error {
	const widest = 80

	lines := append([][]duck.Value{result.Header()}, result.Rows...)
	widths := make([]int, len(result.Columns))
	for _, line := range lines {
		for i, value := range line {
			width := utf8.RuneCountInString(cellText(value))
			widths[i] = max(widths[i], min(width, widest))
		}
	}

	// A negative width makes fmt align to the left.
	for i, column := range result.Columns {
		if !column.IsNumber() {
			widths[i] = -widths[i]
		}
	}

	out := bufio.NewWriter(w)
	cells := make([]string, len(widths))
	for _, line := range lines {
		for i, value := range line {
			cells[i] = fmt.Sprintf("%*s", widths[i], cellText(value))
		}
		fmt.Fprintln(out, strings.TrimRight(strings.Join(cells, "  "), " "))
	}
	return out.Flush()
}
