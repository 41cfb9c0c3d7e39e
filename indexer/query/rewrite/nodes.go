package rewrite

import (
	"maps"
	"strings"
)

// This file builds the nodes of DuckDB's syntax tree. Fields that have their default value are left out.

func anyList[T any](items []T) []any {
	list := make([]any, len(items))
	for i, item := range items {
		list[i] = item
	}
	return list
}

func literalNode(kind, text string) node {
	return node{"class": "CONSTANT", "type": "VALUE_CONSTANT", "literal": node{"kind": kind, "text": text}}
}

func stringNode(text string) node { return literalNode("STRING", text) }

func integerNode(digits string) node { return literalNode("INTEGER", digits) }

func nullNode() node { return literalNode("NULL_LITERAL", "") }

func isNotNullNode(child node) node {
	return node{"class": "OPERATOR", "type": "OPERATOR_IS_NOT_NULL", "children": []any{child}}
}

func choiceNode(test, then, otherwise node) node {
	branch := node{"when_expr": test, "then_expr": then}
	return node{"class": "CASE", "type": "CASE_EXPR", "case_checks": []any{branch}, "else_expr": otherwise}
}

func columnNode(names ...string) node {
	return node{"class": "COLUMN_REF", "type": "COLUMN_REF", "column_names": anyList(names)}
}

// positionNode refers to a column of the FROM clause by its position, counted from zero.
func positionNode(i int) node {
	return node{"class": "POSITIONAL_REFERENCE", "type": "POSITIONAL_REFERENCE", "index": i + 1}
}

func starNode() node { return node{"class": "STAR", "type": "STAR"} }

func argumentList(args []node) []any {
	list := make([]any, len(args))
	for i, arg := range args {
		list[i] = node{"expression": arg}
	}
	return list
}

func callNode(name string, args ...node) node {
	call := node{"class": "FUNCTION", "type": "FUNCTION", "order_bys": node{"type": "ORDER_MODIFIER"}, "arguments": argumentList(args)}
	setFunctionName(call, name)
	return call
}

func setFunctionName(call node, name string) {
	call["function_name"] = name
	call["qualified_name"] = node{"path": []any{name}}
}

func functionName(call node) string { return strings.ToLower(call.Text("function_name")) }

func operatorNode(symbol string, left, right node) node {
	call := callNode(symbol, left, right)
	call["is_operator"] = true
	return call
}

// castNode casts to a type that has a plain name, with no parameters.
func castNode(child node, typeName string) node {
	return castToNode(child, node{"class": "TYPE", "type": "TYPE", "type_name": typeName})
}

func castToNode(child, sqlType node) node {
	return node{"class": "CAST", "type": "OPERATOR_CAST", "child": child, "type_expr": sqlType}
}

// selectNode selects from a table reference, or from nothing if that is nil.
func selectNode(from node, items ...node) node {
	if from == nil {
		from = node{"type": "EMPTY"}
	}
	return node{"type": "SELECT_NODE", "cte_map": node{}, "select_list": anyList(items), "from_table": from, "aggregate_handling": "STANDARD_HANDLING"}
}

func subqueryTable(query node) node {
	return node{"type": "SUBQUERY", "subquery": node{"node": query}}
}

// replace makes a node into another in place, so that its parent need not be known. It keeps its alias and position.
func (r *rewriter) replace(n, with node) {
	replacement := maps.Clone(with)
	for _, key := range []string{"alias", "query_location"} {
		delete(replacement, key)
		if n[key] != nil {
			replacement[key] = n[key]
		}
	}

	clear(n)
	maps.Copy(n, replacement)
	r.edits++
}

// wrap replaces a node with one that is built around it.
func (r *rewriter) wrap(n node, build func(inner node) node) {
	inner := maps.Clone(n)
	delete(inner, "alias")
	r.replace(n, build(inner))
}

func (r *rewriter) wrapInCall(n node, name string) {
	r.wrap(n, func(inner node) node { return callNode(name, inner) })
}

func (r *rewriter) wrapInCast(n node, typeName string) {
	r.wrap(n, func(inner node) node { return castNode(inner, typeName) })
}

func setOf(names ...string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}
