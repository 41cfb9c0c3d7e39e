package query

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/mynah-indexer/mynah/indexer/query/duck"
)

type node = duck.Node

const readOnly = "the dataset is read-only: only SELECT is allowed"

var (
	// tableFunctions are those that read no file and change nothing.
	tableFunctions = []string{"range", "generate_series", "unnest", "json_each", "json_tree", "duckdb_columns", "duckdb_views", "duckdb_types", "duckdb_functions"}
	// forbiddenFunctions change the session, or bind a statement that was not checked.
	forbiddenFunctions = []string{"setseed", "write_log", "sleep_ms", "pg_sleep", "json_serialize_plan", "getenv", "nextval", "setval"}
	// queryNodes are the kinds of query that only read.
	queryNodes = []string{"SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE", "CTE_NODE"}
)

// The calls by which DuckDB writes a statement's syntax tree or plan as JSON.
const (
	syntaxTree    = "json_serialize_sql(?::VARCHAR)"
	boundPlan     = "json_serialize_plan(?::VARCHAR, optimize := false, skip_null := true, skip_empty := true)"
	optimizedPlan = "json_serialize_plan(?::VARCHAR, optimize := true, skip_null := true, skip_empty := true)"
)

// serialize returns one of the above for a statement.
func (s *session) serialize(ctx context.Context, call, statement string) (node, error) {
	rows, err := s.ask(ctx, shapes, "SELECT "+call+"::VARCHAR", statement)
	if err != nil {
		return nil, err
	}
	tree, err := duck.ParseNode(rows[0][0].Text)
	if err != nil {
		return nil, mistakef(noPosition, "its plan cannot be checked; if it casts a constant to BIGNUM, write the number without the cast")
	}
	if !tree.Flag("error") {
		return tree, nil
	}

	message := strings.TrimSpace(tree.Text("error_message"))
	if strings.Contains(message, "Only SELECT") {
		message = readOnly
	}
	position, err := strconv.Atoi(tree.Text("position"))
	if err != nil {
		position = noPosition
	}
	return nil, mistakef(position, "%s", message)
}

// parse returns the syntax tree of a statement that may run. Binding can have effects, so this comes first.
func (s *session) parse(ctx context.Context, statement string) (node, error) {
	if !isPlainText(statement) {
		return nil, mistakef(noPosition, "it is not UTF-8 text")
	}
	tree, err := s.serialize(ctx, syntaxTree, statement)
	if err != nil {
		return nil, err
	}
	if count := len(tree.List("statements")); count != 1 {
		return nil, mistakef(noPosition, "give one statement, not %d", count)
	}

	duck.Walk(tree, func(n node) bool {
		err = checkAllowed(n)
		return err == nil
	})
	return tree, err
}

func checkAllowed(n node) error {
	kind := n.Text("type")
	tableFunction := strings.ToLower(n.Child("function").Text("function_name"))
	position := int(int64(n.Number("query_location")))

	switch {
	case kind == "TABLE_FUNCTION" && !slices.Contains(tableFunctions, tableFunction):
		return mistakef(position, "%s is not allowed: a statement can read only the dataset's tables and views", tableFunction)
	case slices.Contains(forbiddenFunctions, strings.ToLower(n.Text("function_name"))):
		return mistakef(position, "%s is not allowed", n.Text("function_name"))
	case strings.HasSuffix(kind, "_NODE") && !slices.Contains(queryNodes, kind):
		return mistakef(noPosition, readOnly)
	}
	return nil
}

func isPlainText(text string) bool { return utf8.ValidString(text) && !strings.ContainsRune(text, 0) }
