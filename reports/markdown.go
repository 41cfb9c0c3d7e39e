package reports

import (
	"fmt"
	"io"
	"slices"
	"strings"
)

// A pull request comment is short; the other formats hold everything.
const (
	maxCommentRows    = 40
	maxCommentDetails = 10
	// GitHub refuses a comment of more than 65,536 characters.
	maxCommentBytes = 60_000
)

var statusMarks = map[Status]string{Pass: "✅", Unclear: "⚠️", Fail: "❌"}

// WriteMarkdown renders the report for a pull request comment. What did not pass,
// what has details and the measurements are in view, and the rest is folded.
func (r *Report) WriteMarkdown(w io.Writer) error {
	verdict := r.Verdict()
	blocks := []string{
		fmt.Sprintf("### %s %s: %s\n", statusMarks[verdict], verdict.Label(), markdownText(r.heading())),
		fmt.Sprintf("Checks: %d failed, %d unclear, %d passed.\n", r.Count(Fail), r.Count(Unclear), r.Count(Pass)),
	}
	if r.Synthetic {
		blocks = append(blocks, "> Made from synthetic data, not from a real chain.\n")
	}

	for _, status := range []Status{Fail, Unclear} {
		for _, c := range r.Checks {
			if c.Status.Known() == status {
				blocks = append(blocks, markdownCheck(c))
			}
		}
	}

	// A check that passes with details, such as a change that was expected, is for the reviewer to see.
	for _, c := range r.Checks {
		if c.Status == Pass && len(c.Details) > 0 {
			blocks = append(blocks, markdownCheck(c))
		}
	}

	blocks = append(blocks, markdownTables(r.comparisonTable()))
	var stages []Table
	for _, b := range r.Benchmarks {
		blocks = append(blocks, markdownTables(b.metricTable()))
		stages = append(stages, b.stageTables()...)
	}

	blocks = append(blocks,
		folded("Passed checks", markdownTables(r.passedTable())),
		folded("Stages", markdownTables(stages...)),
		folded("Tables", markdownTables(r.Tables...)),
		folded("Facts", markdownTables(r.factTable())))

	_, err := io.WriteString(w, joinWithinLimit(blocks))
	return err
}

func (r *Report) passedTable() Table {
	t := Table{Columns: []string{"check", "summary"}}
	for _, c := range r.Checks {
		if c.Status == Pass {
			t.Rows = append(t.Rows, []string{c.Name, c.Summary})
		}
	}
	return t
}

func (r *Report) factTable() Table {
	return Table{Columns: []string{"fact", "value"}, Rows: mapped(r.Facts, func(f Fact) []string { return []string{f.Name, f.Value} })}
}

func markdownCheck(c Check) string {
	text := fmt.Sprintf("%s **%s** %s: %s\n", statusMarks[c.Status.Known()], c.Status.Label(), markdownText(c.Name), markdownText(c.Summary))

	lines := c.DetailLines()
	if more := len(lines) - maxCommentDetails; more > 0 {
		lines = append(lines[:maxCommentDetails], fmt.Sprintf("… and %d more", more))
	}
	if len(lines) > 0 {
		text += "\n" + codeBlock(lines)
	}
	return text
}

func markdownTables(tables ...Table) string {
	return strings.Join(mapped(slices.DeleteFunc(slices.Clone(tables), Table.empty), markdownTable), "\n")
}

func markdownTable(t Table) string {
	var out strings.Builder
	if t.Title != "" {
		fmt.Fprintf(&out, "#### %s\n\n", markdownText(t.Title))
	}

	// Markdown drops the cells that reach beyond the header.
	width := max(1, len(t.Columns))
	for _, row := range t.Rows {
		width = max(width, len(row))
	}
	writeRow := func(row []string) {
		cells := make([]string, width)
		copy(cells, mapped(row, markdownCell))
		fmt.Fprintf(&out, "| %s |\n", strings.Join(cells, " | "))
	}

	writeRow(t.Columns)
	fmt.Fprintf(&out, "|%s\n", strings.Repeat(" --- |", width))
	for _, row := range t.Rows[:min(len(t.Rows), maxCommentRows)] {
		writeRow(row)
	}
	if more := len(t.Rows) - maxCommentRows; more > 0 {
		fmt.Fprintf(&out, "\n… and %d more\n", more)
	}
	return out.String()
}

// folded hides a body behind its summary until the reader opens it.
func folded(summary, body string) string {
	if body == "" {
		return ""
	}
	return fmt.Sprintf("<details><summary>%s</summary>\n\n%s\n</details>\n", summary, body)
}

// joinWithinLimit cuts between blocks, so that no code span or fence stays open.
func joinWithinLimit(blocks []string) string {
	blocks = slices.DeleteFunc(blocks, func(block string) bool { return block == "" })

	size := 0
	for i, block := range blocks {
		size += len(block) + 1
		if size > maxCommentBytes {
			return strings.Join(append(blocks[:i], "… cut short; the full report has the rest.\n"), "\n")
		}
	}
	return strings.Join(blocks, "\n")
}
