package query

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/query/duck"
	"github.com/mynah-indexer/mynah/indexer/query/rewrite"
)

// spelling returns the item of a SELECT list that gives a column of a result, which is named name there, its form in an output.
type spelling func(name string, c Column) string

// asText has DuckDB spell out a value exactly. A list or a struct is JSON, in which wide integers are strings.
func asText(name string, c Column) string {
	switch {
	case c.isNested():
		return fmt.Sprintf("to_json(%s::%s)::VARCHAR", name, rewrite.TextType(c.Type))
	case c.Type == "BLOB":
		return fmt.Sprintf("('0x' || lower(hex(%s)))", name)
	}
	return name + "::VARCHAR"
}

func spellAsText(name string, c Column) string { return asText(name, c) + " AS " + name }

// spellForCSV is asText with the guard against formulas. Most text starts with a digit or a letter, and is spared the patterns.
func spellForCSV(name string, c Column) string {
	if c.Type == "BOOLEAN" || c.IsNumber() && !c.isFloat() && !c.Numeric {
		return name
	}
	const guard = `CASE WHEN ascii(%[1]s) BETWEEN 48 AND 57 OR ascii(%[1]s) > 64 THEN %[1]s
		WHEN regexp_matches(%[1]s, %[2]s) AND NOT regexp_matches(%[1]s, %[3]s) THEN '''' || %[1]s ELSE %[1]s END`
	return fmt.Sprintf(guard, asText(name, c), quoteText(formulaText.String()), quoteText(numberText.String()))
}

// spellForJSON gives the values that Result.AppendJSON does.
func spellForJSON(name string, c Column) string {
	item := asText(name, c)
	switch {
	case c.isFloat():
		item = fmt.Sprintf("CASE WHEN isfinite(%[1]s) THEN %[1]s::VARCHAR::JSON ELSE to_json(%[1]s::VARCHAR) END", name)
	case c.isBareInJSON():
		item = name + "::" + rewrite.TextType(c.Type)
	}
	return item + " AS " + QuoteName(c.Name)
}

// hugeInType matches the 128-bit integers in the name of a type, which DuckDB would write to Parquet as floats.
var hugeInType = regexp.MustCompile(`\b(U?HUGEINT|BIGNUM)($|[\[,)])`)

// spellForParquet keeps each type that Parquet has. Wide integers are text, as they are in segments.
func spellForParquet(name string, c Column) string {
	sqlType := hugeInType.ReplaceAllString(c.Type, "VARCHAR$2")
	if c.Type == "HUGEINT" {
		// This is what a sum of ordinary integers is, and readers should see a number.
		sqlType = "DECIMAL(38,0)"
	}
	if sqlType == c.Type {
		return name + " AS " + QuoteName(c.Name)
	}
	return name + "::" + sqlType + " AS " + QuoteName(c.Name)
}

// spelled attaches the plan's rows, and returns a query that gives each of its columns in a spelling.
func (s *session) spelled(ctx context.Context, p *plan, spell spelling) (string, error) {
	if err := s.attach(ctx, p); err != nil {
		return "", err
	}

	sql := p.sql
	if p.explain != "" {
		rows, err := s.ask(ctx, data, p.explain+" "+sql)
		if err != nil {
			return "", err
		}
		drawing := strings.TrimRight(rows[0][1].Text, "\n")
		sql = fmt.Sprintf("SELECT unnest(string_split(%s, chr(10)))", quoteText(drawing))
	}

	var items, names []string
	for i, c := range p.columns {
		name := textColumnName(i)
		names = append(names, name)
		items = append(items, spell(name, c))
	}
	return fmt.Sprintf("SELECT %s FROM query(%s) AS t(%s)", strings.Join(items, ", "), quoteText(sql), strings.Join(names, ", ")), nil
}

// fetch runs a plan and returns its rows.
func (s *session) fetch(ctx context.Context, p *plan) ([][]duck.Value, error) {
	sql, err := s.spelled(ctx, p, spellAsText)
	if err != nil {
		return nil, err
	}
	return s.duckDB.Query(ctx, duck.Request{
		Database: data,
		SQL:      fmt.Sprintf("%s LIMIT %d", sql, s.limits.Rows+1),
		MaxRows:  int(s.limits.Rows),
		MaxBytes: int(s.limits.Memory / 2),
	})
}

// copyTo runs a plan and has DuckDB write its rows to a file in the scratch folder.
func (s *session) copyTo(ctx context.Context, p *plan, spell spelling, file, options string) error {
	sql, err := s.spelled(ctx, p, spell)
	if err != nil {
		return err
	}
	return s.copyQuery(ctx, sql, file, options)
}

func (s *session) copyQuery(ctx context.Context, sql, file, options string) error {
	_, err := s.ask(ctx, data, fmt.Sprintf("COPY (%s) TO %s (%s)", sql, quoteText(file), options))
	return err
}
