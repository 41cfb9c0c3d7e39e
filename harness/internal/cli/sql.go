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

func (o *options) limitFlags(cmd *cobra.Command) {
	cmd.Flags().Var((*size)(&o.limits.Memory), "max-memory", "how much memory the command's SQL may use")
	o.statementFlags(cmd)
}

func (o *options) statementFlags(cmd *cobra.Command) {
	cmd.Flags().DurationVar(&o.limits.Time, "max-time", o.limits.Time, "how long one statement may run")
	numberFlag(cmd, &o.limits.Rows, "max-rows", "the most rows in a result; more is an error, never a shorter answer")
}

func (a *app) sqlCommand() *cobra.Command {
	o := a.options()
	var format, file string
	cmd := &cobra.Command{
		Use:   "sql [QUERY]",
		Short: "Query a dataset and the nest's views",
		Long:  "Run one SELECT over a dataset's tables and the nest's views. With no QUERY and no --file, or with -, it is read from stdin.",
		Example: `  mynah sql 'SELECT "to", sum(value_big) AS received FROM token__transfer GROUP BY 1 ORDER BY 2 DESC LIMIT 5'
  mynah sql --file report.sql --format csv`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if !slices.Contains([]string{"table", "csv", "json"}, format) {
				return usagef("--format is table, csv or json, not %q", format)
			}
			statement, err := readStatement(args, file, cmd.InOrStdin())
			if err != nil {
				return err
			}
			return o.withSubject(cmd.Context(), func(s verify.Subject) error {
				return s.WithEngine(func(engine *query.Engine) error { return o.printQuery(cmd.Context(), engine, statement, format) })
			})
		},
	}
	o.dataFlags(cmd)
	o.copiesFlag(cmd)
	o.limitFlags(cmd)
	o.replayFlag(cmd)
	hiddenFlag(cmd, &o.stats, "stats")
	cmd.Flags().StringVar(&o.out, "out", "", "also draw the result as a time series, in a report in this `folder`")
	cmd.Flags().StringVar(&format, "format", "table", "table, csv or json")
	cmd.Flags().StringVarP(&file, "file", "f", "", "read the query from this `file`")
	return cmd
}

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

func (o *options) printQuery(ctx context.Context, engine *query.Engine, statement, format string) error {
	result, err := engine.Query(ctx, statement)
	if err == nil && o.out != "" {
		var r *reports.Report
		if r, err = chartReport(statement, result); err == nil {
			err = o.save(r)
		}
	}
	if err == nil && o.stats != "" {
		var stats bench.Stats
		stats.Rows, stats.Digest = uint64(len(result.Rows)), result.Fingerprint()
		if stats.PeakRSS, err = bench.PeakRSS(engine.Pid()); err == nil {
			err = stats.Save(o.stats)
		}
	}
	switch {
	case err != nil:
		return err
	case o.json:
		return o.printJSON(result)
	case format == "json":
		_, err = o.stdout.Write(append(result.AppendJSON(nil), '\n'))
		return err
	case format == "csv":
		return result.WriteCSV(o.stdout)
	}
	if err := writeTable(o.stdout, result); err != nil {
		return err
	}
	fmt.Fprintf(o.console, "%d rows, as of block %d%s\n", len(result.Rows), result.Provenance.AsOf, syntheticLabel(result.Provenance.Synthetic))
	return nil
}

func cellText(v duck.Value) string {
	if v.Null {
		return "NULL"
	}
	return reports.Printable(v.Text)
}

// writeTable aligns numbers to the right. Nothing is cut off, but one long value does not widen its column for all.
func writeTable(w io.Writer, result *query.Result) error {
	const widest = 80
	rows, widths, right := append([][]duck.Value{result.Header()}, result.Rows...), make([]int, len(result.Columns)), make([]bool, len(result.Columns))
	for _, row := range rows {
		for i, v := range row {
			widths[i] = max(widths[i], min(widest, utf8.RuneCountInString(cellText(v))))
		}
	}
	for i, c := range result.Columns {
		right[i] = c.IsNumber()
	}
	out, cells := bufio.NewWriter(w), make([]string, len(widths))
	for _, row := range rows {
		for i, v := range row {
			if cells[i] = fmt.Sprintf("%-*s", widths[i], cellText(v)); right[i] {
				cells[i] = fmt.Sprintf("%*s", widths[i], cellText(v))
			}
		}
		fmt.Fprintln(out, strings.TrimRight(strings.Join(cells, "  "), " "))
	}
	return out.Flush()
}
