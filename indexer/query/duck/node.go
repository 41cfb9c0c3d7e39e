package duck

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Node is an object in the JSON that DuckDB makes of a syntax tree or a plan.
// Fields that have their default value are left out.
type Node map[string]any

func (n Node) Child(key string) Node {
	child, _ := n[key].(map[string]any)
	return child
}

func (n Node) Text(key string) string {
	text, _ := n[key].(string)
	return text
}

func (n Node) Number(key string) uint64 {
	digits, _ := n[key].(json.Number)
	value, _ := strconv.ParseUint(string(digits), 10, 64)
	return value
}

func (n Node) List(key string) (nodes []Node) {
	items, _ := n[key].([]any)
	for _, item := range items {
		child, _ := item.(map[string]any)
		nodes = append(nodes, child)
	}
	return nodes
}

// Name is a bound function's or a scan's name.
func (n Node) Name() string { return n.Child("qname").LastText("path") }

// LastText returns the last of a list of names, in lower case.
func (n Node) LastText(key string) string {
	items, _ := n[key].([]any)
	if len(items) == 0 {
		return ""
	}
	text, _ := items[len(items)-1].(string)
	return strings.ToLower(text)
}

// Walk visits every object at or below a value, parents first, while visit returns true.
func Walk(value any, visit func(Node) bool) bool {
	switch v := value.(type) {
	case Node:
		return Walk(map[string]any(v), visit)
	case map[string]any:
		return v == nil || visit(v) && !slices.ContainsFunc(slices.Sorted(maps.Keys(v)), func(key string) bool { return !Walk(v[key], visit) })
	case []any:
		return !slices.ContainsFunc(v, func(item any) bool { return !Walk(item, visit) })
	}
	return true
}

func Contains(value any, test func(Node) bool) bool {
	return !Walk(value, func(n Node) bool { return !test(n) })
}
