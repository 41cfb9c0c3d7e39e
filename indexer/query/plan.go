package query

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/mynah-indexer/mynah/indexer/query/duck"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
)

// plan is what is known of a statement before it meets the data.
type plan struct {
	statement string
	columns   []Column
	// scans lists, by table, the reads that the statement makes.
	scans map[string][]scan
	// strict says that a NULL in place of an overflowed {c}_dec would change the answer.
	strict   bool
	volatile bool
	// negates says that it has a minus sign before a BIGNUM.
	negates bool
}

var (
	// tableFunctions are those that read no file and change nothing.
	tableFunctions = []string{"range", "generate_series", "unnest", "json_each", "json_tree", "duckdb_columns", "duckdb_views", "duckdb_types", "duckdb_functions"}
	// forbiddenFunctions change the session, or bind a statement that was not checked.
	forbiddenFunctions = []string{"setseed", "write_log", "sleep_ms", "pg_sleep", "json_serialize_plan", "getenv", "nextval", "setval"}
	// volatileFunctions may answer differently each time.
	volatileFunctions = regexp.MustCompile(`^(now|today|age|ago|stats|getvariable|vector_type|in_search_path|currval|nextval|setval|setseed|sleep_ms|write_log|reservoir_quantile)$|random|uuid|current|^local|^transaction_|^txid|^duckdb_`)

	missingTable = regexp.MustCompile(`Table with name "?([^"]*?)"? does not exist`)
)

func (s *session) explainMistake(message string) error {
	if m := missingTable.FindStringSubmatch(message); m != nil && s.broken[strings.ToLower(m[1])] != nil {
		if broken := s.broken[strings.ToLower(m[1])]; errors.Is(broken, snapshot.ErrUnavailable) {
			return broken
		}
		return refuse("%v", s.broken[strings.ToLower(m[1])])
	}
	switch {
	case strings.Contains(message, "Only SELECT"):
		return refuse("the dataset is read-only: only SELECT is allowed")
	case strings.Contains(message, "VARCHAR") && (strings.Contains(message, "Cannot compare") || strings.Contains(message, "No function matches")):
		first, _, _ := strings.Cut(message, "\n")
		return refuse("%s\nA wide integer c is text: compute with c_big.", first)
	}
	return refuse("%s", message)
}

// parse checks a statement's syntax tree. Binding can have effects, so this comes first.
func (s *session) parse(ctx context.Context, statement string) (tree node, err error) {
	if strings.ContainsRune(statement, 0) || !utf8.ValidString(statement) {
		return nil, refuse("it is not UTF-8 text")
	}
	tree, err = s.serialize(ctx, "json_serialize_sql(?::VARCHAR", statement)
	if err != nil {
		return nil, err
	}
	if n := len(tree.List("statements")); n != 1 {
		return nil, refuse("give one statement, not %d", n)
	}
	duck.Walk(tree, func(n node) bool {
		switch kind, function := n.Text("type"), strings.ToLower(n.Child("function").Text("function_name")); {
		case kind == "TABLE_FUNCTION" && !slices.Contains(tableFunctions, function):
			err = refuse("%s is not allowed: a statement can read only the dataset's tables and views", function)
		case slices.Contains(forbiddenFunctions, strings.ToLower(n.Text("function_name"))):
			err = refuse("%s is not allowed", n.Text("function_name"))
		case strings.HasSuffix(kind, "_NODE") && !slices.Contains([]string{"SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE", "CTE_NODE"}, kind):
			err = refuse("the dataset is read-only: only SELECT is allowed")
		default:
			err = checkHexCase(n, s.freeText)
		}
		return err == nil
	})
	return tree, err
}

func (s *session) plan(ctx context.Context, statement string, allowFloats bool) (p *plan, err error) {
	statement = quoteBigLiterals(statement)
	p = &plan{statement: statement, scans: map[string][]scan{}}
	tree, err := s.parse(ctx, statement)
	if err != nil {
		return nil, err
	}
	bound, err := s.serialize(ctx, "json_serialize_plan(?::VARCHAR, optimize := false", statement)
	if err != nil {
		return nil, err
	}
	if p.strict, err = checkNumbers(bound, append(floatCasts(tree), s.viewFloatCasts...)); allowFloats {
		p.strict = false
	} else if err != nil {
		return nil, err
	}
	duck.Walk(bound, func(n node) bool {
		p.volatile = p.volatile || volatileFunctions.MatchString(n.Name()) || n["sample_options"] != nil
		p.negates = p.negates || n.Name() == "-" && len(n.List("children")) == 1 && typeOf(n) == "BIGNUM"
		if table := scannedTable(n); table != "" {
			p.scans[table] = nil
		}
		return true
	})
	if !p.volatile && s.readsSegments(p) {
		s.narrowScans(ctx, p)
	}
	for table, scans := range p.scans {
		if scans == nil {
			p.scans[table] = []scan{{unbounded, unbounded}}
		}
	}
	p.columns, err = s.describe(ctx, statement)
	return p, err
}

func (s *session) readsSegments(p *plan) bool {
	for table := range p.scans {
		if !slices.ContainsFunc(s.entities, func(e snapshot.Entity) bool { return e.Name == table }) {
			return true
		}
	}
	return false
}

// narrowScans finds the filters that reach each table. Some plans cannot be serialized once optimized; those skip no segment.
func (s *session) narrowScans(ctx context.Context, p *plan) {
	optimized, _ := s.serialize(ctx, "json_serialize_plan(?::VARCHAR, optimize := true", p.statement)
	duck.Walk(optimized, func(n node) bool {
		if table := scannedTable(n); table != "" {
			p.scans[table] = append(p.scans[table], scan{filterOn(n, "block_number"), filterOn(n, "block_timestamp")})
		}
		return true
	})
}

func (s *session) describe(ctx context.Context, statement string) (columns []Column, err error) {
	wrapped := "SELECT * FROM query(" + quoteText(statement) + ")"
	described, err := s.ask(ctx, shapes, "SELECT column_name, column_type FROM (DESCRIBE "+wrapped+")")
	for _, row := range described {
		columns = append(columns, Column{Name: row[0].Text, Type: row[1].Text})
	}
	if !slices.ContainsFunc(columns, func(c Column) bool { return strings.Contains(c.Type, "VARCHAR") }) {
		return columns, err
	}
	// Only a plan shows which text holds numbers.
	bound, err := s.serialize(ctx, "json_serialize_plan(?::VARCHAR, optimize := false", wrapped)
	if err != nil {
		return nil, err
	}
	outputs := bound.List("plans")[0].List("expressions")
	for i := range min(len(columns), len(outputs)) {
		columns[i].Numeric = isNumericText(outputs[i])
	}
	return columns, nil
}

var bigLiteral = regexp.MustCompile(token.String() + `|[\w.$]+`)

// quoteBigLiterals respells integers of 39 digits or more as casts, because DuckDB
// cannot serialize a plan that holds a BIGNUM constant. The coalesce keeps it from making one.
func quoteBigLiterals(statement string) string {
	return bigLiteral.ReplaceAllStringFunc(statement, func(word string) string {
		if digits := strings.ReplaceAll(word, "_", ""); len(digits) > 38 && strings.Trim(digits, "0123456789") == "" {
			return "(coalesce('" + digits + "', current_query())::BIGNUM)"
		}
		return word
	})
}
