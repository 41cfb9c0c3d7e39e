package query

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/query/duck"
	"github.com/mynah-indexer/mynah/indexer/query/rewrite"
	"github.com/mynah-indexer/mynah/indexer/userfile"
)

// plan is what is known of a statement before it meets the rows.
type plan struct {
	// sql is the rewritten statement.
	sql     string
	columns []Column
	// explain holds the words by which the statement asks for its plan instead of its rows, if it does.
	explain string
	// scans lists the reads that the statement makes of each table.
	scans map[*storedTable][]scan
	// strict says that a NULL in place of an overflowed _dec would change the answer.
	strict bool
	// volatile says that the same rows may give another answer.
	volatile bool
	// gathers says that it collects rows before it gives any, as grouping and sorting do.
	gathers bool
	// threads, if it is not 0, takes the place of Limits.Threads.
	threads    int
	provenance Provenance
}

// volatileFunctions may answer differently each time.
var volatileFunctions = regexp.MustCompile(`^(now|today|age|ago|stats|getvariable|vector_type|in_search_path|currval|reservoir_quantile)$|random|uuid|current|^local|^transaction_|^txid|^duckdb_`)

var gatheringOperators = regexp.MustCompile(`^LOGICAL_(AGGREGATE_AND_GROUP_BY|DISTINCT|ORDER_BY|WINDOW)$`)

// planStatement takes a user's statement through all the steps before it runs.
func (s *session) planStatement(ctx context.Context, statement string, params []Param) (*plan, error) {
	c := &compiler{ctx: ctx, session: s, home: s.datasets[0]}
	p, text, err := c.planText(statement, params)
	if err != nil {
		return nil, locateInStatement(err, text)
	}
	return p, nil
}

// planText also returns the text to which the position of a mistake refers.
func (c *compiler) planText(statement string, params []Param) (p *plan, text string, err error) {
	if len(statement) > MaxStatement {
		return nil, "", mistakef(noPosition, "it is longer than the limit of 1 MiB")
	}
	values, err := parameterValues(params)
	if err != nil {
		return nil, "", err
	}

	explain, text := cutExplain(statement)
	text = listPivotValues(text)
	rewritten, err := c.rewrite(text, values)
	if err != nil {
		return nil, text, err
	}
	p, err = c.plan(rewritten.SQL)
	if err != nil {
		return nil, text, c.inOriginal(err, rewritten)
	}
	p.strict = p.strict || rewritten.MergesDecimals

	if explain != "" {
		p.explain = explain
		p.columns = []Column{{Name: "plan", Type: "VARCHAR"}}
		p.volatile = true
		return p, text, nil
	}

	described, err := c.describe("FROM query("+quoteText(p.sql)+")", rewritten)
	p.columns = resultColumns(described)
	return p, text, err
}

func parameterValues(params []Param) (map[string]string, error) {
	values := map[string]string{}
	size := 0
	for _, param := range params {
		name := strings.ToLower(strings.TrimPrefix(param.Name, "$"))
		_, isRepeated := values[name]
		values[name] = param.Value
		size += len(name) + len(param.Value)

		switch {
		case isRepeated:
			return nil, mistakef(noPosition, "the parameter $%.100s is given twice", name)
		case !isPlainText(param.Value):
			return nil, mistakef(noPosition, "the parameter $%.100s is not UTF-8 text", name)
		case size > MaxStatement:
			return nil, mistakef(noPosition, "its parameters are longer than the limit of 1 MiB")
		}
	}
	return values, nil
}

// locateInStatement turns a mistake into a refusal, which names the line if the text has several.
func locateInStatement(err error, text string) error {
	m, isMistake := errors.AsType[*mistake](err)
	switch {
	case !isMistake:
		return err
	case m.Position == noPosition || !strings.Contains(strings.TrimSpace(text), "\n"):
		return refuse("%s", m.Message)
	}
	return refuse("line %d: %s", lineAt(text, m.Position), m.Message)
}

// rewrite parses and rewrites a text, and defines the tables and views that it names.
func (c *compiler) rewrite(text string, parameters map[string]string) (*rewrite.Result, error) {
	tree, err := c.session.parse(c.ctx, text)
	if err != nil {
		return nil, err
	}
	if duck.Contains(tree, listsTables) && !c.inView {
		if err := c.session.defineAll(c.ctx); err != nil {
			return nil, err
		}
	}
	return rewrite.Rewrite(c, text, tree, rewrite.Options{Parameters: parameters, BreakTies: c.session.entityRules})
}

// inOriginal moves the position of a mistake in rewritten SQL to the text that it was rewritten from.
func (c *compiler) inOriginal(err error, rewritten *rewrite.Result) error {
	m, isMistake := errors.AsType[*mistake](err)
	if !isMistake || m.Position == noPosition {
		return err
	}

	tree, parseErr := c.session.serialize(c.ctx, syntaxTree, rewritten.SQL)
	if parseErr != nil {
		return parseErr
	}
	return mistakef(rewritten.OriginalPosition(tree, m.Position), "%s", m.Message)
}

var missingTable = regexp.MustCompile(`^Table with name "?([^"]*?)"? does not exist`)

// bind returns the plan of rewritten SQL.
func (c *compiler) bind(sql string) (node, error) {
	bound, err := c.session.serialize(c.ctx, boundPlan, sql)
	m, isMistake := errors.AsType[*mistake](err)
	if !isMistake {
		return bound, err
	}

	// DuckDB would suggest only among the tables that it has been told of.
	if parts := missingTable.FindStringSubmatch(m.Message); parts != nil {
		m.Message = fmt.Sprintf("there is no table or view named %s%s", parts[1], userfile.Suggest(parts[1], c.TableNames()))
	}
	return nil, m
}

// plan binds and checks rewritten SQL, and finds what it reads.
func (c *compiler) plan(sql string) (*plan, error) {
	bound, err := c.bind(sql)
	if err != nil {
		return nil, err
	}
	if err := checkNumbers(bound); err != nil {
		return nil, err
	}

	p := &plan{sql: sql, scans: map[*storedTable][]scan{}, strict: computesWithDecimals(bound)}
	readsSegments := false
	duck.Walk(bound, func(n node) bool {
		if volatileFunctions.MatchString(n.Name()) || n["sample_options"] != nil {
			p.volatile = true
		}
		if gatheringOperators.MatchString(n.Text("type")) {
			p.gathers = true
		}
		if table := c.session.scannedTable(n); table != nil {
			p.scans[table] = nil
			readsSegments = readsSegments || table.relation.kind == chainTable
		}
		return true
	})

	if readsSegments && !p.volatile && !c.inView {
		c.session.narrowScans(c.ctx, p)
	}
	for table, scans := range p.scans {
		if scans == nil {
			p.scans[table] = []scan{wholeTable}
		}
	}
	return p, nil
}

// describe returns the columns of a query over a rewritten statement, which has the same columns.
func (c *compiler) describe(query string, rewritten *rewrite.Result) ([]rewrite.Column, error) {
	rows, err := c.session.ask(c.ctx, shapes, "SELECT column_name, column_type FROM (DESCRIBE "+query+")")
	if err != nil {
		return nil, err
	}

	columns := make([]rewrite.Column, len(rows))
	for i, row := range rows {
		columns[i] = rewrite.Column{Name: row[0].Text, Type: row[1].Text}
	}
	rewritten.Describe(columns)
	return columns, nil
}

func resultColumns(described []rewrite.Column) []Column {
	columns := make([]Column, len(described))
	for i, c := range described {
		columns[i] = Column{Name: c.Name, Type: c.Type, Numeric: c.Meaning == rewrite.Wide || c.Meaning == rewrite.Decimal}
	}
	return columns
}

// Read runs a statement that the rewriter has made to find the values of a PIVOT.
func (c *compiler) Read(sql string) ([][]duck.Value, error) {
	if c.inView {
		return nil, mistakef(noPosition, "a PIVOT here must list its values with IN (…), so that its columns do not change with the rows")
	}

	p, err := c.plan(sql)
	if m, isMistake := errors.AsType[*mistake](err); isMistake {
		m.Position = noPosition
	}
	if err != nil || !c.session.hasRows() {
		return nil, err
	}

	p.columns = []Column{{Type: "VARCHAR"}}
	if err := c.session.prepare(p); err != nil {
		return nil, err
	}
	return c.session.fetch(c.ctx, p)
}
