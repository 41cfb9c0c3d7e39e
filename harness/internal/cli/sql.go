package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/mynah-indexer/mynah/harness/internal/bench"
	"github.com/mynah-indexer/mynah/harness/internal/prompt"
	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/indexer/userfile"
	"github.com/mynah-indexer/mynah/verify"
)

type sqlCommand struct {
	app     *app
	subject subjectFlags
	stats   statsFlag

	chartDir string
	format   string
	file     string
	output   string
	// params and attached hold NAME=VALUE and NAME=FOLDER.
	params   []string
	attached []string

	// streams says that the rows are written as they come, and not held in memory.
	streams bool
}

var (
	streamedFormats = []string{string(query.CSV), string(query.JSONLines), string(query.Parquet)}
	sqlFormats      = append([]string{"table", "json"}, streamedFormats...)
	// formatsByExtension gives the format of an --output that comes with no --format.
	formatsByExtension = map[string]string{".csv": "csv", ".json": "json", ".jsonl": "jsonl", ".ndjson": "jsonl", ".parquet": "parquet", ".txt": "table"}
)

func newSQLCommand(a *app) *cobra.Command {
	c := &sqlCommand{app: a, subject: defaultSubjectFlags()}
	cmd := &cobra.Command{
		Use:   "sql [QUERY]",
		Short: "Query a dataset and the nest's views",
		Long: `Run one SELECT over a dataset's tables and the nest's views. With no QUERY and no --file, it is read from stdin; on a terminal, that is a prompt.

The formats csv, jsonl and parquet are written as the rows come, and have no limit on rows.`,
		Example: `  mynah sql 'SELECT "to", sum(value) AS received FROM token__transfer GROUP BY 1 ORDER BY 2 DESC LIMIT 5'
  mynah sql 'FROM token__transfer WHERE value > $least' --param least=1e18 --output large.parquet
  mynah sql --attach base=../usdc-base 'SELECT count(*) FROM base.token__transfer'
  mynah sql --file report.sql --format csv`,
		Args: cobra.MaximumNArgs(1),
		RunE: c.run,
	}

	c.subject.add(cmd)
	c.subject.stores.addInsteadOfData(cmd)
	c.stats.add(cmd)

	flags := cmd.Flags()
	flags.StringVar(&c.chartDir, "out", "", "also draw the result as a time series, in a report in this `folder`")
	flags.StringVar(&c.format, "format", "table", "table, json, csv, jsonl or parquet; with --output, the file's extension is the default")
	flags.StringVarP(&c.file, "file", "f", "", "read the query from this `file`")
	flags.StringVarP(&c.output, "output", "o", "", "write the rows to this `file`, which appears only once it is whole")
	flags.StringArrayVar(&c.params, "param", nil, "give $NAME a value, as `NAME=VALUE`; $1 and the first ? are named 1 (repeatable)")
	flags.StringArrayVar(&c.attached, "attach", nil, "read another nest's tables as NAME.table, given as `NAME=FOLDER` (repeatable)")
	return cmd
}

func (c *sqlCommand) run(cmd *cobra.Command, args []string) error {
	if err := c.settleFormat(cmd); err != nil {
		return err
	}
	params, err := parsePairs("--param", "NAME=VALUE", c.params)
	if err != nil {
		return err
	}

	ctx := cmd.Context()
	if len(args) == 0 && c.file == "" && isTerminal(cmd.InOrStdin()) && isTerminal(c.app.stdout) {
		if c.output != "" || c.chartDir != "" || c.app.json || len(params) > 0 {
			return usagef("give a query: the prompt does not take --output, --out, --json or --param")
		}
		return c.withReader(ctx, func(reader *indexer.Reader) error { return c.converse(ctx, reader) })
	}

	statement, err := readStatement(args, c.file, cmd.InOrStdin())
	if err != nil {
		return err
	}
	return c.withReader(ctx, func(reader *indexer.Reader) error { return c.answer(ctx, reader, statement, params) })
}

func isTerminal(stream any) bool {
	file, isFile := stream.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd()))
}

func (c *sqlCommand) settleFormat(cmd *cobra.Command) error {
	if c.output != "" && !cmd.Flags().Changed("format") {
		c.format = formatsByExtension[strings.ToLower(filepath.Ext(c.output))]
		if c.format == "" {
			return usagef("the name %s does not say which format to write; add --format", c.output)
		}
	}
	if !slices.Contains(sqlFormats, c.format) {
		return usagef("--format is table, json, csv, jsonl or parquet, not %q", c.format)
	}

	// These flags need the whole result in memory, from which only CSV can be written too.
	needsResult := c.chartDir != "" || c.stats.file != "" || cmd.Flags().Changed("max-rows") || c.app.json && c.output == ""
	c.streams = slices.Contains(streamedFormats, c.format) && !needsResult

	switch {
	case needsResult && (c.format == "jsonl" || c.format == "parquet"):
		return usagef("--format %s is written as the rows come, so it does not go with --out or --max-rows, or with --json on stdout", c.format)
	case c.format == "parquet" && c.output == "" && isTerminal(c.app.stdout):
		return usagef("Parquet is not text; name a file with --output")
	}
	return nil
}

// parsePairs reads the values of a flag that takes NAME=SOMETHING.
func parsePairs(flag, form string, texts []string) ([]query.Param, error) {
	var pairs []query.Param
	for _, text := range texts {
		name, value, hasEquals := strings.Cut(text, "=")
		if !hasEquals || name == "" {
			return nil, usagef("%s takes %s, not %.100q", flag, form, text)
		}
		pairs = append(pairs, query.Param{Name: name, Value: value})
	}
	return pairs, nil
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

// withReader gives work SQL over the dataset and the attached ones.
func (c *sqlCommand) withReader(ctx context.Context, work func(*indexer.Reader) error) error {
	attached, err := parsePairs("--attach", "NAME=FOLDER", c.attached)
	if err != nil {
		return err
	}

	c.subject.takesKeptTables = true
	return c.subject.with(ctx, c.app, func(subject verify.Subject) error {
		reader := indexer.NewReader(subject.Source())
		reader.Limits = subject.Limits
		defer reader.Close()

		for _, other := range attached {
			if err := c.attach(ctx, reader, other.Name, other.Value); err != nil {
				return fmt.Errorf("--attach %s: %w", other.Name, err)
			}
		}
		return work(reader)
	})
}

// attach adds the dataset of the nest in a folder. A folder with no nest is taken for a dataset's own.
func (c *sqlCommand) attach(ctx context.Context, reader *indexer.Reader, name, folder string) error {
	flags := nestFlags{dir: folder}
	n, err := flags.load(c.app)
	switch {
	case errors.Is(err, nest.ErrNotFound):
		flags.data = folder
	case err != nil:
		return err
	}

	other := verify.Subject{Data: flags.dataDir(), Nest: n}
	if err := updateEntities(ctx, other, c.app.log); err != nil {
		return err
	}
	return reader.Attach(name, indexer.NewReader(other.Source()))
}

// answer runs one statement, and writes its rows where the flags say.
func (c *sqlCommand) answer(ctx context.Context, reader *indexer.Reader, statement string, params []query.Param) error {
	if c.output == "" {
		_, err := c.write(ctx, reader, c.app.stdout, c.app.console, statement, params)
		return err
	}

	var provenance query.Provenance
	err := writeWhole(c.output, func(file io.Writer) (err error) {
		provenance, err = c.write(ctx, reader, file, io.Discard, statement, params)
		return err
	})
	switch {
	case err != nil:
		return err
	case c.app.json:
		return c.app.printJSON(map[string]any{"output": c.output, "provenance": provenance})
	}
	fmt.Fprintf(c.app.console, "wrote %s, as of block %d%s\n", c.output, provenance.AsOf, syntheticLabel(provenance.Synthetic))
	return nil
}

// write runs a statement. The rows go to out, and the line below a table to notes.
func (c *sqlCommand) write(ctx context.Context, reader *indexer.Reader, out, notes io.Writer, statement string, params []query.Param) (query.Provenance, error) {
	if c.streams {
		return reader.Stream(ctx, out, query.Format(c.format), statement, params...)
	}

	result, err := reader.Query(ctx, statement, params...)
	if err != nil {
		return query.Provenance{}, err
	}
	if err := c.saveChart(statement, result); err != nil {
		return query.Provenance{}, err
	}
	if c.stats.file != "" {
		if err := c.saveStats(reader, result); err != nil {
			return query.Provenance{}, err
		}
	}
	return result.Provenance, c.print(out, notes, result)
}

func (c *sqlCommand) saveChart(statement string, result *query.Result) error {
	if c.chartDir == "" {
		return nil
	}
	r, err := chartReport(statement, result)
	if err != nil {
		return err
	}
	return c.app.saveReport(r, c.chartDir)
}

// saveStats tells a benchmark what the query gave, and how much memory DuckDB's process took.
func (c *sqlCommand) saveStats(reader *indexer.Reader, result *query.Result) error {
	peak, err := bench.PeakRSS(reader.SQLProcess())
	if err != nil {
		return err
	}

	stats := bench.Stats{PeakRSS: peak}
	stats.Rows = uint64(len(result.Rows))
	stats.Digest = result.Fingerprint()
	return c.stats.save(stats)
}

func (c *sqlCommand) print(out, notes io.Writer, result *query.Result) error {
	switch {
	case c.app.json && c.output == "":
		return c.app.printJSON(result)
	case c.format == "json":
		_, err := out.Write(append(result.AppendJSON(nil), '\n'))
		return err
	case c.format == "csv":
		return result.WriteCSV(out)
	}

	if err := writeTable(out, result); err != nil {
		return err
	}
	fmt.Fprintf(notes, "%s, as of block %d%s\n", english.Plural(len(result.Rows), "row", ""), result.Provenance.AsOf, syntheticLabel(result.Provenance.Synthetic))
	return nil
}

// converse is the prompt. A statement that fails is reported, and the prompt goes on.
func (c *sqlCommand) converse(ctx context.Context, reader *indexer.Reader) error {
	names, err := reader.Names(ctx)
	if err != nil {
		return err
	}

	keyboard := int(os.Stdin.Fd())
	p := prompt.Prompt{Names: names, Size: func() (int, int, error) { return term.GetSize(keyboard) }}
	if cache, err := os.UserCacheDir(); err == nil {
		p.HistoryFile = filepath.Join(cache, "mynah", "sql-history")
	}
	p.Answer = func(ctx context.Context, statement string, out io.Writer) {
		if _, err := c.write(ctx, reader, out, out, statement, nil); err != nil {
			fmt.Fprintf(out, "%s\n", c.app.secrets.Mask([]byte(explain(err))))
		}
	}

	before, err := term.MakeRaw(keyboard)
	if err != nil {
		return err
	}
	err = p.Run(ctx, os.Stdin, c.app.stdout)
	return errors.Join(err, term.Restore(keyboard, before))
}
