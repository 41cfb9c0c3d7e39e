package reports

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"unicode"
)

// WriteText renders the report for a terminal.
func (r *Report) WriteText(w io.Writer) error {
	out := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(out, Printable(r.heading()))
	for _, f := range r.Facts {
		fmt.Fprintf(out, "  %s\t%s\n", Printable(f.Name), Printable(f.Value))
	}

	for _, t := range r.allTables() {
		fmt.Fprintf(out, "\n%s\n", Printable(t.Title))
		for _, row := range append([][]string{t.Columns}, t.Rows...) {
			fmt.Fprintln(out, "  "+strings.Join(mapped(row, Printable), "\t"))
		}
	}

	fmt.Fprintln(out)
	for _, c := range r.Checks {
		fmt.Fprintf(out, "%-7s %s: %s\n", c.Status.Label(), Printable(c.Name), Printable(c.Summary))
		for _, line := range c.DetailLines() {
			fmt.Fprintf(out, "          %s\n", line)
		}
	}
	return out.Flush()
}

func (r *Report) heading() string {
	if r.Synthetic {
		return r.Title + " (synthetic data)"
	}
	return r.Title
}

// Printable spells out the characters with which text from a chain or a tape
// could steer a terminal.
func Printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			out.WriteString(strings.Trim(fmt.Sprintf("%+q", r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// mapped returns the result of convert for each item.
func mapped[T, U any](items []T, convert func(T) U) []U {
	out := make([]U, len(items))
	for i, item := range items {
		out[i] = convert(item)
	}
	return out
}

// PrintableLines splits a text into lines that are safe for a terminal. Tabs become spaces.
func PrintableLines(text string) []string {
	var lines []string
	for line := range strings.Lines(text) {
		line = strings.TrimRight(line, "\n")
		line = strings.ReplaceAll(line, "\t", "  ")
		lines = append(lines, Printable(line))
	}
	return lines
}
