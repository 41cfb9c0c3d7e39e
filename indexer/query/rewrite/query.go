package rewrite

import (
	"slices"
	"strings"
)

// query rewrites a query, and returns its columns.
func (r *rewriter) query(n node, outer *scope) relation {
	in := r.commonTables(n, outer)
	switch n.Text("type") {
	case "SELECT_NODE":
		return r.selection(n, in)
	case "SET_OPERATION_NODE":
		return r.setOperation(n, in)
	}
	return relation{open: true}
}

// commonTables rewrites a query's WITH clause, and returns the scope in which its tables can be named.
func (r *rewriter) commonTables(n node, outer *scope) *scope {
	in := &scope{parent: outer, ctes: map[string]relation{}}
	for _, entry := range n.Child("cte_map").List("map") {
		name := strings.ToLower(entry.Text("key"))
		query := entry.Child("value").Child("query_node")
		aliases := entry.Child("value").Texts("aliases")

		if query.Text("type") == "RECURSIVE_CTE_NODE" {
			// The first branch decides the types, to which DuckDB casts the second.
			inner := r.commonTables(query, in)
			in.ctes[name] = r.promoteOutputs(query.Child("left"), inner).renamed(aliases)
			r.query(query.Child("right"), inner)
		} else {
			in.ctes[name] = r.query(query, in).renamed(aliases)
		}
		in.cteEntries = append(in.cteEntries, entry)
	}
	return in
}

// promoteOutputs rewrites a query so that its wide integers are BIGNUMs.
func (r *rewriter) promoteOutputs(n node, in *scope) relation {
	result := r.query(n, in)
	outputs := result.outputs()
	for _, o := range outputs {
		r.promote(o)
	}
	return r.convertOutputs(n, result, outputs)
}

func (r *rewriter) selection(n node, outer *scope) relation {
	in := &scope{parent: outer}
	in.all = r.from(n.Child("from_table"), in)

	var result relation
	for _, item := range n.List("select_list") {
		part := r.selectItem(item, in)
		result.columns = append(result.columns, part.columns...)
		result.open = result.open || part.open
	}

	// The groups are looked at as they were written, before any is rewritten.
	having := *in
	having.isHaving = true
	having.groups = n.List("group_expressions")
	r.expression(n.Child("having"), &having)

	r.expression(n.Child("where_clause"), in)
	r.operands(n.List("group_expressions"), in)
	r.expression(n.Child("qualify"), in)

	for _, modifier := range n.List("modifiers") {
		switch targets := modifier.List("distinct_on_targets"); {
		case modifier.Text("type") == "ORDER_MODIFIER":
			r.orderSelection(n, modifier, result, in)
		case modifier.Text("type") != "DISTINCT_MODIFIER":
			r.limit(modifier, in)
		case len(targets) == 0:
			r.noteMerging(result.columns)
		default:
			r.noteMerging(r.distinctTargets(targets, result, in))
		}
	}
	return result
}

func (r *rewriter) limit(modifier node, in *scope) {
	for _, o := range r.operands([]node{modifier.Child("limit"), modifier.Child("offset")}, in) {
		r.parameterToNumber(o)
	}
}

func (r *rewriter) distinctTargets(targets []node, result relation, in *scope) []column {
	var columns []column
	for _, target := range targets {
		if i := result.referredTo(target); i >= 0 {
			columns = append(columns, result.columns[i])
		} else {
			columns = append(columns, column{value: r.expression(target, in)})
		}
	}
	return columns
}

// selectItem rewrites one item of a SELECT list, which may stand for several columns.
func (r *rewriter) selectItem(item node, in *scope) relation {
	if item.Text("class") == "STAR" {
		return r.star(item, in)
	}

	c := column{name: item.Text("alias"), expression: item}
	if c.name == "" {
		c.name = lastName(item)
	}
	original := item.Clone()
	editsBefore := r.edits
	c.value = r.expression(item, in)

	// An unnested struct makes a column of each field.
	isUnnest := functionName(original) == "unnest" || functionName(original) == "unlist"
	if hasStar(original) || isUnnest && c.sqlType() == unknownType {
		return relation{open: true}
	}

	if item.Text("alias") != "" {
		in.aliases.columns = append(in.aliases.columns, c)
	} else if r.edits > editsBefore {
		// The column keeps the name that it would have had.
		c.name = r.nameOf(column{name: c.name, expression: original})
		item["alias"] = c.name
	}
	return relation{columns: []column{c}}
}

// nameOf returns the name that DuckDB gives a column.
func (r *rewriter) nameOf(c column) string {
	if c.name != "" || c.expression == nil {
		return c.name
	}
	return strings.TrimPrefix(r.spell(selectNode(nil, c.expression)), "SELECT ")
}

// noteMerging is told of columns by which equal rows become one.
func (r *rewriter) noteMerging(columns []column) {
	for _, c := range columns {
		tellsApart := func(other column) bool { return other.origin == c.origin && other.isWide() }
		if c.meaning == Narrow && (c.origin == "" || !slices.ContainsFunc(columns, tellsApart)) {
			r.mergesDecimals = true
		}
	}
}

// outputs returns the columns of a query as operands, or none if their positions are not known.
// After converting any of them, call convertOutputs.
func (q relation) outputs() []*operand {
	if q.open {
		return nil
	}
	outputs := make([]*operand, len(q.columns))
	for i, c := range q.columns {
		outputs[i] = &operand{node: positionNode(i), value: c.value}
		outputs[i].isClosed = false
	}
	return outputs
}

// convertOutputs puts a SELECT around a query if any of its outputs has been converted. It returns the new columns.
func (r *rewriter) convertOutputs(n node, q relation, outputs []*operand) relation {
	converted := relation{columns: slices.Clone(q.columns), open: q.open}
	items := make([]node, len(outputs))
	isChanged := false

	for i, o := range outputs {
		items[i] = o.node
		if o.node.Text("class") != "POSITIONAL_REFERENCE" {
			o.node["alias"] = r.nameOf(q.columns[i])
			converted.columns[i].value = o.value
			isChanged = true
		}
	}

	if isChanged {
		r.wrap(n, func(inner node) node { return selectNode(subqueryTable(inner), items...) })
	}
	return converted
}

func (r *rewriter) setOperation(n node, in *scope) relation {
	children := n.List("children")
	branches := make([]relation, len(children))
	outputs := make([][]*operand, len(children))
	for i, child := range children {
		branches[i] = r.query(child, in)
		outputs[i] = branches[i].outputs()
	}

	result, members := alignBranches(branches, outputs, n.Text("setop_type") == "UNION_BY_NAME")
	for i := range result.columns {
		// Text is put in lower case only where that cannot change a value of the result.
		isHexResult := n.Text("setop_type") == "INTERSECT" || n.Text("setop_type") == "EXCEPT" && members[i][0].meaning == Hex
		if isHexResult && anyOperand(members[i], means(Hex)) {
			r.compareHex(members[i])
		}
		result.columns[i].value = r.unify(members[i])
	}
	for i, child := range children {
		r.convertOutputs(child, branches[i], outputs[i])
	}

	isUnionAll := n.Flag("setop_all") && strings.HasPrefix(n.Text("setop_type"), "UNION")
	if !isUnionAll {
		for _, branch := range branches {
			r.noteMerging(branch.columns)
		}
	}
	r.orderSetOperation(n, result, in)
	return result
}

// alignBranches returns the columns of a set operation, and for each the outputs of the branches that feed it.
func alignBranches(branches []relation, outputs [][]*operand, byName bool) (result relation, members [][]*operand) {
	for b, branch := range branches {
		if branch.open || !byName && len(branch.columns) != len(branches[0].columns) {
			return relation{open: true}, nil
		}

		for i, c := range branch.columns {
			at := i
			if byName {
				at = result.index(c.name)
			}
			if b == 0 || at < 0 {
				at = len(result.columns)
				result.columns = append(result.columns, c)
				members = append(members, nil)
			}
			members[at] = append(members[at], outputs[b][i])
		}
	}
	return result, members
}
