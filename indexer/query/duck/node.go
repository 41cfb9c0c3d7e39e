package duck

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Node is an object in the JSON that DuckDB makes of a syntax tree or a plan.
// Its methods give zero values for what is absent, so they can be chained.
type Node map[string]any

// nonFinite replaces the constants that DuckDB writes into a plan though JSON has no such numbers.
// Inside a JSON string the quotes would be escaped, so no text of a statement can match.
var nonFinite = strings.NewReplacer(`"value":NaN`, `"value":0.5`, `"value":Infinity`, `"value":0.5`, `"value":-Infinity`, `"value":0.5`)

// ParseNode reads the JSON of a syntax tree or a plan.
func ParseNode(text string) (Node, error) {
	decoder := json.NewDecoder(strings.NewReader(nonFinite.Replace(text)))
	decoder.UseNumber()

	var n Node
	err := decoder.Decode(&n)
	return n, err
}

// AsNode returns a value of a tree as a Node, or nil if it is no object.
func AsNode(value any) Node {
	switch v := value.(type) {
	case Node:
		return v
	case map[string]any:
		return v
	}
	return nil
}

// Child returns the object under a key.
func (n Node) Child(key string) Node { return AsNode(n[key]) }

// Text returns the string under a key.
func (n Node) Text(key string) string {
	text, _ := n[key].(string)
	return text
}

// Flag reports whether a key holds true.
func (n Node) Flag(key string) bool { return n[key] == true }

// Number returns the whole number under a key.
func (n Node) Number(key string) uint64 {
	digits, _ := n[key].(json.Number)
	value, _ := strconv.ParseUint(string(digits), 10, 64)
	return value
}

// Items returns the array under a key.
func (n Node) Items(key string) []any {
	items, _ := n[key].([]any)
	return items
}

// List returns the array of objects under a key.
func (n Node) List(key string) []Node {
	var nodes []Node
	for _, item := range n.Items(key) {
		nodes = append(nodes, AsNode(item))
	}
	return nodes
}

// Texts returns the array of strings under a key.
func (n Node) Texts(key string) []string {
	var texts []string
	for _, item := range n.Items(key) {
		text, _ := item.(string)
		texts = append(texts, text)
	}
	return texts
}

// Name returns the name of a plan's function or scan, in lower case.
func (n Node) Name() string {
	path := n.Child("qname").Texts("path")
	if len(path) == 0 {
		return ""
	}
	return strings.ToLower(path[len(path)-1])
}

// Clone returns a copy that shares nothing with the node.
func (n Node) Clone() Node { return AsNode(cloneValue(n)) }

func cloneValue(value any) any {
	if items, isArray := value.([]any); isArray {
		copied := make([]any, len(items))
		for i, item := range items {
			copied[i] = cloneValue(item)
		}
		return copied
	}

	object := AsNode(value)
	if object == nil {
		return value
	}
	copied := make(Node, len(object))
	for key, item := range object {
		copied[key] = cloneValue(item)
	}
	return copied
}

// Walk visits every object at or below a value, parents first and in a fixed
// order, while visit returns true. It reports whether it reached the end.
func Walk(value any, visit func(Node) bool) bool {
	children, _ := value.([]any)
	if object := AsNode(value); object != nil {
		if !visit(object) {
			return false
		}
		for _, key := range slices.Sorted(maps.Keys(object)) {
			children = append(children, object[key])
		}
	}

	for _, child := range children {
		if !Walk(child, visit) {
			return false
		}
	}
	return true
}

// Contains reports whether any object at or below a value passes a test.
func Contains(value any, test func(Node) bool) bool {
	return !Walk(value, func(n Node) bool { return !test(n) })
}
