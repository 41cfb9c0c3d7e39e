package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/mynah-indexer/mynah/harness/internal/bench"
	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/indexer/query/duck"
	"github.com/mynah-indexer/mynah/indexer/userfile"
	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/verify"
)

type sqlCommand struct {
	app     *app
	subject subjectFlags
	stats   statsFlag

	chartDir string
	format   string
	file     string
}

func newSQLCommand(a *app) *cobra.Command {
	c := &sqlCommand{app: a, subject: defaultSubjectFlags()}
	cmd := &cobra.Command{
		Use:   "sql [QUERY]",
		Short: "Query a dataset and the nest's views",
		Long:  "Run one SELECT over a dataset's tables and the nest's views. With no QUERY and no --file, or with -, it is read from stdin.",
		Example: `  mynah sql 'SELECT "to", sum(value_big) AS received FROM token__transfer GROUP BY 1 ORDER BY 2 DESC LIMIT 5'
  mynah sql --file report.sql --format csv`,
		Args: cobra.MaximumNArgs(1),
		RunE: c.run,
	}

	c.subject.add(cmd)
	c.subject.stores.addInsteadOfData(cmd)
	c.stats.add(cmd)

	flags := cmd.Flags()
	flags.StringVar(&c.chartDir, "out", "", "also draw the result as a time series, in a report in this `folder`")
	flags.StringVar(&c.format, "format", "table", "table, csv or json")
	flags.StringVarP(&c.file, "file", "f", "", "read the query from this `file`")
	return cmd
}

func (c *sqlCommand) run(cmd *cobra.Command, args []string) error {
	if !slices.Contains([]string{"table", "csv", "json"}, c.format) {
		return usagef("--format is table, csv or json, not %q", c.format)
	}

	statement, err := readStatement(args, c.file, cmd.InOrStdin())
	if err != nil {
		return err
	}

	return c.subject.with(cmd.Context(), c.app, func(subject verify.Subject) error {
		return subject.WithEngine(func(engine *query.Engine) error {
			return c.query(cmd.Context(), engine, statement)
		})
	})
}

// readStatement returns the statement from the argument, the file or stdin.
func readStatement(args []string, file string, stdin io.Reader) (string, error) {
	var text []byte
	var err error
	switch {
	case len(args) > 0 && file != "":
		return "", usagef("give a query or --file, not both")
	case file != "":
		text, err = userfile.Read(file)
	case len(args) == 0 || args[0] == "-":
		text, err = io.ReadAll(io.LimitReader(userfile.Text(stdin), 2<<20))
	default:
		return args[0], nil
	}
	if err != nil {
		return "", usageError{err}
	}
	return string(text), nil
}

func (c *sqlCommand) query(ctx context.Context, engine *query.Engine, statement string) error {
	result, err := engine.Query(ctx, statement)
	if err != nil {
		return err
	}

	if c.chartDir != "" {
		r, err := chartReport(statement, result)
		if err != nil {
			return err
		}
		if err := c.app.saveReport(r, c.chartDir); err != nil {
			return err
		}
	}

	if c.stats.file != "" {
		if err := c.saveStats(engine, result); err != nil {
			return err
		}
	}
	return c.print(result)
}

// saveStats tells a benchmark what the query gave, and how much memory DuckDB's process took.
func (c *sqlCommand) saveStats(engine *query.Engine, result *query.Result) error {
	peak, err := bench.PeakRSS(engine.Pid())
	if err != nil {
		return err
	}

	stats := bench.Stats{PeakRSS: peak}
	stats.Rows = uint64(len(result.Rows))
	stats.Digest = result.Fingerprint()
	return c.stats.save(stats)
}

func (c *sqlCommand) print(result *query.Result) error {
	switch {
	case c.app.json:
		return c.app.printJSON(result)
	case c.format == "json":
		_, err := c.app.stdout.Write(append(result.AppendJSON(nil), '\n'))
		return err
	case c.format == "csv":
		return result.WriteCSV(c.app.stdout)
	}

	if err := writeTable(c.app.stdout, result); err != nil {
		return err
	}
	fmt.Fprintf(c.app.console, "%d rows, as of block %d%s\n", len(result.Rows), result.Provenance.AsOf, syntheticLabel(result.Provenance.Synthetic))
	return nil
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
