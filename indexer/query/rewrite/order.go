package rewrite

import (
	"maps"
	"slices"
	"strconv"
)

// referredTo returns the position of the output that an item of ORDER BY names by number or by name, or -1.
func (q relation) referredTo(item node) int {
	position := -1
	switch names := item.Texts("column_names"); {
	case len(names) == 1:
		return q.index(names[0])
	case item.Text("class") == "POSITIONAL_REFERENCE":
		position = int(item.Number("index")) - 1
	case item.Child("literal").Text("kind") == "INTEGER":
		number, _ := strconv.Atoi(item.Child("literal").Text("text")) // DuckDB reports one that is out of range
		position = number - 1
	}

	if q.open || position >= len(q.columns) {
		return -1
	}
	return max(position, -1)
}

func needsSorting(c column) bool {
	return c.meaning == Wide || c.meaning == JSON && c.origin == "" || c.ordersByKey()
}

// expandOrderByAll spells out ORDER BY ALL by position, if any of the columns needs converting.
func expandOrderByAll(modifier node, result relation) {
	orders := modifier.List("orders")
	isAll := len(orders) == 1 && orders[0].Child("expression").Text("class") == "STAR" && orders[0].Child("expression").Child("expr") == nil
	if !isAll || result.open || !slices.ContainsFunc(result.columns, needsSorting) {
		return
	}

	var expanded []any
	for i := range result.columns {
		order := maps.Clone(orders[0])
		order["expression"] = integerNode(strconv.Itoa(i + 1))
		expanded = append(expanded, order)
	}
	modifier["orders"] = expanded
}

// orderSelection rewrites the ORDER BY of a SELECT. An output that is ordered stays as it
// is, and a converted copy of its expression takes its place in the clause.
func (r *rewriter) orderSelection(n, modifier node, result relation, in *scope) {
	expandOrderByAll(modifier, result)

	for _, order := range modifier.List("orders") {
		key := &operand{node: order.Child("expression")}
		i := result.referredTo(key.node)
		switch {
		case i < 0:
			key.value = r.expression(key.node, in)
		case needsSorting(result.columns[i]):
			r.replace(key.node, result.columns[i].expression.Clone())
			key.value = r.jsonColumn(key.node, result.columns[i].value)
		default:
			continue
		}

		// Under GROUP BY ALL, DuckDB does not accept an expression over a grouped column here.
		isColumn := key.node.Text("class") == "COLUMN_REF"
		if n.Text("aggregate_handling") == "FORCE_AGGREGATES" && isColumn && needsSorting(column{value: key.value}) {
			r.wrapInCall(key.node, "any_value")
		}
		r.toSortable(key)
	}
}

// orderSetOperation rewrites the ORDER BY of a set operation. That may name only outputs,
// so if one needs converting, the clause moves to a SELECT around the operation.
func (r *rewriter) orderSetOperation(n node, result relation, in *scope) {
	var keys []*operand
	for _, modifier := range n.List("modifiers") {
		r.limit(modifier, in)
		expandOrderByAll(modifier, result)

		for _, order := range modifier.List("orders") {
			item := order.Child("expression")
			if i := result.referredTo(item); i >= 0 && needsSorting(result.columns[i]) {
				r.replace(item, positionNode(i))
				keys = append(keys, &operand{node: item, value: result.columns[i].value})
			}
		}
	}
	if len(keys) == 0 {
		return
	}

	for _, key := range keys {
		r.toSortable(key)
	}
	r.wrap(n, func(operation node) node {
		outer := selectNode(subqueryTable(operation), starNode())
		outer["modifiers"] = operation["modifiers"]
		delete(operation, "modifiers")
		return outer
	})
}
