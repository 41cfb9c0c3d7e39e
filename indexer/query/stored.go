package query

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/query/rewrite"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

const (
	// storedSchema holds the tables as they are stored. Statements use views over them.
	storedSchema = "stored"
	// numericMark is a collation that changes nothing. On the empty tables it marks
	// text that holds a number, and DuckDB carries it through every expression.
	numericMark = "posix"
	// strictVariable, when set, makes a _dec that overflows an error instead of NULL.
	strictVariable = "strict_decimals"
)

// QuoteName makes any text a name in SQL.
func QuoteName(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func quoteText(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

func sqlType(t rows.Type) string {
	switch t {
	case rows.Uint:
		return "UBIGINT"
	case rows.Int:
		return "BIGINT"
	case rows.Bool:
		return "BOOLEAN"
	}
	return "VARCHAR"
}

// storedTable is a table of the stored schema. In the shapes database it is an empty
// table, and in the data database a view over the Parquet files that a statement needs.
type storedTable struct {
	name     string
	dataset  *dataset
	relation *relation
	columns  []rewrite.Column
	// copy holds those of its rows that are not in segments.
	copy parquetCopy
}

func (t *storedTable) sqlName() string { return storedSchema + "." + QuoteName(t.name) }

// emptyTable returns the statement that makes a table to bind statements against.
func emptyTable(sqlName string, columns []rewrite.Column, markNumbers bool) string {
	var definitions []string
	for _, c := range columns {
		definition := QuoteName(c.Name) + " " + c.Type
		if markNumbers && (c.Meaning == rewrite.Wide || c.Meaning == rewrite.Decimal) {
			definition += " COLLATE " + numericMark
		}
		definitions = append(definitions, definition)
	}
	return fmt.Sprintf("CREATE TABLE %s (%s);", sqlName, strings.Join(definitions, ", "))
}

// over returns the statement that points the table at some files, of which there may be none. The filter is a WHERE clause or empty.
func (t *storedTable) over(files []string, filter string) string {
	var items []string
	for i, c := range t.columns {
		source := QuoteName(c.Name)
		switch {
		case len(files) == 0:
			source = "NULL::" + c.Type
		case t.relation.kind != chainTable:
			source = textColumnName(i) + "::" + c.Type
		}
		items = append(items, source+" AS "+QuoteName(c.Name))
	}

	from := "WHERE false"
	if len(files) > 0 {
		var quoted []string
		for _, file := range files {
			quoted = append(quoted, quoteText(file))
		}
		from = fmt.Sprintf("FROM read_parquet([%s], hive_partitioning = false) %s", strings.Join(quoted, ", "), filter)
	}
	return t.definedAs("SELECT " + strings.Join(items, ", ") + " " + from)
}

func (t *storedTable) definedAs(query string) string {
	return fmt.Sprintf("CREATE OR REPLACE VIEW %s AS %s;", t.sqlName(), query)
}

// companion is a column that stands beside a wide one.
type companion struct {
	rewrite.Column
	expression string
}

// companions returns the _big, _dec and _overflow columns of a chain table.
func (t *storedTable) companions() []companion {
	var all []companion
	for _, c := range t.columns {
		if c.Meaning != rewrite.Wide || t.relation.kind != chainTable {
			continue
		}
		add := func(suffix, sqlType, expression string) {
			column := rewrite.Column{Name: c.Name + suffix, Type: sqlType, Meaning: rewrite.MeaningOfType(sqlType), Origin: c.Origin, Companion: true}
			all = append(all, companion{Column: column, expression: "(" + expression + ")::" + sqlType})
		}

		wide := QuoteName(c.Name)
		overflows := fmt.Sprintf("strlen(%[1]s) > 38 AND (strlen(%[1]s) > 39 OR NOT starts_with(%[1]s, '-'))", wide)
		// In strict mode the cast is given a text that fails it. Unlike error(), that lets filters move below it.
		instead := fmt.Sprintf("CASE WHEN getvariable('%s') THEN %s END", strictVariable, quoteText("[overflow in "+c.Name+"]"))

		add("_big", "BIGNUM", wide)
		add("_dec", "DECIMAL(38,0)", fmt.Sprintf("CASE WHEN %s THEN %s ELSE %s END", overflows, instead, wide))
		add("_overflow", "BOOLEAN", overflows)
	}
	return all
}

// visibleColumns returns the columns that statements see.
func (t *storedTable) visibleColumns() []rewrite.Column {
	columns := slices.Clone(t.columns)
	for _, c := range t.companions() {
		columns = append(columns, c.Column)
	}
	return columns
}

// visibleView returns the statement that defines the view which statements use.
func (t *storedTable) visibleView() string {
	items := []string{"*"}
	for _, c := range t.companions() {
		items = append(items, c.expression+" AS "+QuoteName(c.Name))
	}
	return fmt.Sprintf("CREATE VIEW %s AS SELECT %s FROM %s;", t.dataset.sqlName(t.relation.name), strings.Join(items, ", "), t.sqlName())
}
