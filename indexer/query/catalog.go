package query

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
)

const (
	// numericMark is a collation that changes nothing. On the empty tables it marks
	// text that holds a number, and DuckDB carries it through every expression.
	numericMark = "posix"
	// strictVariable, when set, makes a {c}_dec that overflows an error instead of NULL.
	strictVariable = "strict_decimals"
	// baseSchema holds the tables as they are stored. Users see views over them.
	baseSchema = "stored"
)

var overflowMessage = regexp.MustCompile(`\[overflow in (.*?)\]`)

// QuoteName makes any text a name in SQL.
func QuoteName(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func quoteText(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

func baseName(table string) string { return baseSchema + "." + QuoteName(table) }

func sqlType(t rows.Type) string {
	switch t {
	case rows.Uint:
		return "UBIGINT"
	case rows.Int:
		return "BIGINT"
	case rows.Bool:
		return "BOOLEAN"
	default:
		return "VARCHAR"
	}
}

// shapeTable is an empty table for binding statements against.
func shapeTable(table *rows.Schema) string {
	var columns []string
	for _, f := range table.Fields {
		column := QuoteName(f.Name) + " " + sqlType(f.Type)
		if f.Type == rows.Wide || f.Type == rows.Decimal {
			column += " COLLATE " + numericMark
		}
		columns = append(columns, column)
	}
	return fmt.Sprintf("CREATE TABLE %s (%s);", baseName(table.Name), strings.Join(columns, ", "))
}

var globCharacters = regexp.MustCompile(`[*?\[]`)

// readFiles is a relation of the given Parquet files, or an empty one with the table's columns.
func readFiles(table *rows.Schema, files []string) string {
	var list []string
	for _, file := range files {
		list = append(list, quoteText(globCharacters.ReplaceAllString(file, "[$0]")))
	}
	if len(files) > 0 {
		return fmt.Sprintf("read_parquet([%s], hive_partitioning = false)", strings.Join(list, ", "))
	}
	for _, f := range table.Fields {
		list = append(list, fmt.Sprintf("NULL::%s AS %s", sqlType(f.Type), QuoteName(f.Name)))
	}
	return fmt.Sprintf("(SELECT %s WHERE false)", strings.Join(list, ", "))
}

func dataTable(table *rows.Schema, files []string, filter string) string {
	return fmt.Sprintf("CREATE OR REPLACE VIEW %s AS FROM %s %s;", baseName(table.Name), readFiles(table, files), filter)
}

// userTable adds the columns that make wide integers usable.
func userTable(table *rows.Schema) string {
	columns := []string{"*"}
	for _, f := range slices.DeleteFunc(slices.Clone(table.Fields), func(f rows.Field) bool { return f.Type != rows.Wide }) {
		c := QuoteName(f.Name)
		overflows := fmt.Sprintf("(strlen(%[1]s) > 38 AND (strlen(%[1]s) > 39 OR NOT starts_with(%[1]s, '-')))", c)
		// A failing cast, unlike error(), lets filters move below it.
		instead := fmt.Sprintf("CASE WHEN getvariable('%s') THEN %s END", strictVariable, quoteText("[overflow in "+f.Name+"]"))
		columns = append(columns,
			fmt.Sprintf("%s::BIGNUM AS %s", c, QuoteName(f.Name+"_big")),
			fmt.Sprintf("(CASE WHEN %s THEN %s ELSE %s END)::DECIMAL(38,0) AS %s", overflows, instead, c, QuoteName(f.Name+"_dec")),
			fmt.Sprintf("%s AS %s", overflows, QuoteName(f.Name+"_overflow")))
	}
	return fmt.Sprintf("CREATE VIEW %s AS SELECT %s FROM %s;", QuoteName(table.Name), strings.Join(columns, ", "), baseName(table.Name))
}

// lockDown leaves a database able to touch only the given folders.
func lockDown(limits Limits, spill string, folders ...string) string {
	for i := range folders {
		folders[i] = quoteText(folders[i] + "/")
	}
	return fmt.Sprintf(`SET memory_limit = '%dB'; SET temp_directory = %s; SET max_temp_directory_size = '%dB'; SET TimeZone = 'UTC';
SET allowed_directories = [%s]; SET enable_external_file_cache = false; SET enable_external_access = false; SET lock_configuration = true; CREATE SCHEMA %s;`,
		limits.Memory, quoteText(spill), 32*limits.Memory, strings.Join(folders, ", "), baseSchema)
}

// datasetShape is a table, so that no plan can take its values for constants.
const datasetShape = "CREATE TABLE _dataset (from_block UBIGINT, sealed_through UBIGINT, as_of_block UBIGINT);"

// datasetView tells statements which blocks they see.
func datasetView(p snapshot.Provenance) string {
	return fmt.Sprintf("CREATE OR REPLACE VIEW _dataset AS SELECT %d::UBIGINT AS from_block, %d::UBIGINT AS sealed_through, %d::UBIGINT AS as_of_block;", p.FromBlock, p.SealedThrough, p.AsOf)
}

// DuckDB's own negation of a BIGNUM gives a value that prints right but compares and
// groups wrongly. Its subtraction is sound, so statements that need it get that instead.
const (
	exactNegation = `CREATE TEMP MACRO "-"(x) AS CASE WHEN typeof(x) = 'BIGNUM' THEN system.main."-"(system.main."-"(x, x), x) ELSE system.main."-"(x) END, (x, y) AS system.main."-"(x, y);`
	plainNegation = `DROP MACRO IF EXISTS temp.main."-";`
)
