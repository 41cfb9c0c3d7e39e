package rewrite

import "strconv"

// AllValues stands in the IN list of a PIVOT that was written without one, since
// DuckDB makes no syntax tree of such a statement. The rewriter looks the values up.
const AllValues = "all values of the column"

// maxPivotValues bounds the columns that one expression of a PIVOT makes.
const maxPivotValues = 10_000

// pivot rewrites a PIVOT or an UNPIVOT. Its new columns are unknown; those that it passes on keep their meanings.
func (r *rewriter) pivot(n node, outer *scope) relation {
	in := &scope{parent: outer}
	in.all = r.from(n.Child("source"), in)

	aggregates := n.List("aggregates")
	for _, aggregate := range aggregates {
		// With one aggregate, an alias would become part of each column's name.
		if len(aggregates) == 1 {
			r.expression(aggregate, in)
		} else {
			r.selectItem(aggregate, in)
		}
	}

	for _, pivot := range n.List("pivots") {
		expressions := r.operands(pivot.List("pivot_expressions"), in)
		for _, entry := range pivot.List("entries") {
			listed := entry.Child("star_expr")
			switch {
			case len(expressions) == 1 && listed.Child("literal").Text("text") == AllValues:
				pivot["entries"] = r.pivotEntries(n.Child("source"), expressions[0], outer)
			case listed.Text("class") == "CONSTANT" || listed.Text("class") == "PARAMETER":
				r.expression(listed, in)
			}
		}
	}

	result := relation{open: true}
	for _, c := range in.all.columns {
		if !containsFold(n.Texts("unpivot_names"), c.name) {
			result.columns = append(result.columns, c)
		}
	}
	return result
}

// pivotEntries reads the values of an expression, and makes the expression text so that it compares with them.
func (r *rewriter) pivotEntries(from node, on *operand, in *scope) []any {
	const name = "pivot_value"
	item := on.node.Clone()
	item["alias"] = name
	distinct := selectNode(from, item)
	distinct["modifiers"] = []any{node{"type": "DISTINCT_MODIFIER"}}

	key := &operand{node: columnNode("unnamed_subquery", name), value: on.asColumn()}
	r.toSortable(key)
	query := selectNode(subqueryTable(distinct), castNode(columnNode(name), textType))
	query["where_clause"] = isNotNullNode(columnNode(name))
	query["modifiers"] = []any{
		node{"type": "ORDER_MODIFIER", "orders": []any{node{"type": "ASCENDING", "null_order": "ORDER_DEFAULT", "expression": key.node}}},
		node{"type": "LIMIT_MODIFIER", "limit": integerNode(strconv.Itoa(maxPivotValues + 1))},
	}

	// The source may name the tables of any WITH around it.
	for s := in; s != nil; s = s.parent {
		if len(s.cteEntries) > 0 {
			query = selectNode(subqueryTable(query), starNode())
			query["cte_map"] = node{"map": s.cteEntries}
		}
	}

	sql := r.spell(query)
	if r.err != nil {
		return nil
	}
	rows, err := r.db.Read(sql)
	if err != nil {
		r.fail(err)
	}
	if len(rows) > maxPivotValues {
		r.refuse(on.node, "a PIVOT may make at most 10,000 columns")
	}

	r.wrapInCast(on.node, textType)
	var entries []any
	for _, row := range rows {
		entries = append(entries, node{"star_expr": stringNode(row[0].Text)})
	}
	if len(entries) == 0 {
		// The list may not be empty.
		entries = append(entries, node{"star_expr": nullNode()})
	}
	return entries
}
