package query

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// node is an object in the JSON that DuckDB makes of a syntax tree or a plan.
// Fields that have their default value are left out.
type node map[string]any

func (n node) child(key string) node {
	child, _ := n[key].(map[string]any)
	return child
}

func (n node) text(key string) string {
	text, _ := n[key].(string)
	return text
}

func (n node) number(key string) uint64 {
	digits, _ := n[key].(json.Number)
	value, _ := strconv.ParseUint(string(digits), 10, 64)
	return value
}

func (n node) list(key string) (nodes []node) {
	items, _ := n[key].([]any)
	for _, item := range items {
		child, _ := item.(map[string]any)
		nodes = append(nodes, child)
	}
	return nodes
}

// name is a bound function's or a scan's name.
func (n node) name() string { return lastText(n.child("qname")["path"]) }

func lastText(value any) string {
	items, _ := value.([]any)
	if len(items) == 0 {
		return ""
	}
	text, _ := items[len(items)-1].(string)
	return strings.ToLower(text)
}

// walk visits every object at or below a value, parents first, while visit returns true.
func walk(value any, visit func(node) bool) bool {
	switch v := value.(type) {
	case node:
		return walk(map[string]any(v), visit)
	case map[string]any:
		return v == nil || visit(v) && !slices.ContainsFunc(slices.Sorted(maps.Keys(v)), func(key string) bool { return !walk(v[key], visit) })
	case []any:
		return !slices.ContainsFunc(v, func(item any) bool { return !walk(item, visit) })
	}
	return true
}

func contains(value any, test func(node) bool) bool {
	return !walk(value, func(n node) bool { return !test(n) })
}

// serialize calls one of DuckDB's json_serialize functions.
func (s *session) serialize(ctx context.Context, call, statement string) (tree node, err error) {
	rows, err := s.ask(ctx, shapes, "SELECT "+call+", skip_null := true, skip_empty := true)::VARCHAR", statement)
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(strings.NewReader(nonFinite.Replace(rows[0][0].Text)))
	decoder.UseNumber()
	if err := decoder.Decode(&tree); err != nil {
		return nil, refuse("its plan cannot be checked: %v", err)
	}
	if tree["error"] == true {
		return nil, s.explainMistake(tree.text("error_message"))
	}
	return tree, nil
}

// nonFinite mends the constants that DuckDB writes though JSON has no such numbers.
var nonFinite = strings.NewReplacer(`"value":NaN`, `"value":0.5`, `"value":Infinity`, `"value":0.5`, `"value":-Infinity`, `"value":0.5`)
