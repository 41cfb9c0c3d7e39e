package rewrite

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/query/duck"
)

// from rewrites a part of a FROM clause and adds its sources to the scope. It returns what a star stands for.
func (r *rewriter) from(n node, in *scope) relation {
	var q relation
	name := n.Text("alias")

	switch n.Text("type") {
	case "EMPTY":
		return relation{}
	case "JOIN":
		return r.join(n, in)
	case "BASE_TABLE":
		q = r.table(n, in)
		name = cmp.Or(name, n.Text("table_name"))
	case "SUBQUERY":
		q = r.query(n.Child("subquery").Child("node"), in)
	case "EXPRESSION_LIST":
		q = r.values(n, in)
	case "TABLE_FUNCTION":
		q = r.tableFunction(n, in)
		name = cmp.Or(name, functionName(n.Child("function")))
	case "PIVOT":
		q = r.pivot(n, in)
	case "SHOW_REF":
		q = r.show(n, in)
	default:
		q = relation{open: true}
	}

	q = q.renamed(n.Texts("column_name_alias"))
	for i := range q.columns {
		c := &q.columns[i]
		c.value = c.asColumn()
		if c.meaning != Ordinary {
			c.name = r.nameOf(*c)
		}

		switch {
		case c.name == "":
			// The expression is kept, since the column is named after it.
		case name == "":
			c.expression = columnNode(c.name)
		default:
			c.expression = columnNode(name, c.name)
		}
	}

	in.sources = append(in.sources, source{relation: q, name: name, reference: n})
	return q
}

func (r *rewriter) table(n node, in *scope) relation {
	schema, name := n.Text("schema_name"), n.Text("table_name")
	if q, isCommon := in.cte(name); isCommon && schema == "" {
		return q
	}
	if r.err != nil {
		return relation{open: true}
	}

	table, err := r.db.Table(schema, name)
	if err != nil {
		r.fail(err)
	}
	if table == nil {
		return relation{open: true}
	}

	if schema == "" && table.Schema != "" {
		n["schema_name"] = table.Schema
		n["qualified_name"] = node{"path": []any{table.Schema, name}}
		r.edits++
	}
	r.mergesDecimals = r.mergesDecimals || table.MergesDecimals

	var q relation
	for _, c := range table.Columns {
		v := typed(c.Meaning, c.Type)
		v.abi = c.ABI
		v.origin = c.Origin
		v.companion = c.Companion
		q.columns = append(q.columns, column{name: c.Name, value: v})
	}
	return q
}

func (r *rewriter) values(n node, in *scope) relation {
	var members [][]*operand
	for _, row := range n.Items("values") {
		cells, _ := row.([]any)
		for i, cell := range cells {
			if i == len(members) {
				members = append(members, nil)
			}
			members[i] = append(members[i], r.operand(duck.AsNode(cell), in))
		}
	}

	var q relation
	for i, cells := range members {
		q.columns = append(q.columns, column{name: fmt.Sprint("col", i), value: r.unify(cells)})
	}
	return q
}

func (r *rewriter) tableFunction(n node, in *scope) relation {
	function := n.Child("function")
	name := functionName(function)
	args := r.operands(argumentsOf(function), in)
	for _, arg := range args {
		r.parameterToNumber(arg)
	}

	q := relation{open: true}
	switch {
	case name == "unnest" && len(args) == 1:
		r.jsonToList(args[0])
		element := r.elementOf(args[0])
		// A list of structs gives one column of structs here, unlike in a SELECT list.
		q = relation{columns: []column{{name: name, value: element}}}
	case name == "json_each" && len(args) == 1:
		q = jsonEachColumns(args[0].value)
	case name == "range" || name == "generate_series":
		series := &operand{node: function, value: r.anyCall(&call{node: function, name: name, args: args}).asColumn()}
		q = relation{columns: []column{{name: name, value: r.elementOf(series)}}}
	}

	if n.Text("with_ordinality") == "WITH_ORDINALITY" {
		q.columns = append(q.columns, column{name: "ordinality", value: ofType(bigintType)})
	}
	return q
}

// show rewrites DESCRIBE, SUMMARIZE and SHOW TABLES.
func (r *rewriter) show(n node, in *scope) relation {
	query := n.Child("query")
	switch {
	case query != nil && n.Text("show_type") == "SUMMARY":
		r.summarize(query, r.query(query, in))
	case query != nil:
		r.query(query, in)
	case strings.EqualFold(strings.Trim(n.Text("table_name"), `"`), "tables"):
		// DuckDB has been told only of the tables that statements have used.
		var names []node
		for _, name := range r.db.TableNames() {
			names = append(names, stringNode(name))
		}
		item := callNode("unnest", callNode("list_value", names...))
		item["alias"] = "name"
		r.replace(n, subqueryTable(selectNode(nil, item)))
	}
	return relation{open: true}
}

// summarize has a query give its numbers as numbers, and leaves out the companions of the wide columns that it has.
func (r *rewriter) summarize(query node, q relation) {
	var kept relation
	var outputs []*operand
	for i, o := range q.outputs() {
		isOriginal := func(c column) bool { return c.origin == o.origin && !c.companion }
		if o.companion && slices.ContainsFunc(q.columns, isOriginal) {
			continue
		}

		if o.meaning == Decimal {
			r.wrapInCall(o.node, doubleMacro)
		}
		r.promote(o)
		kept.columns = append(kept.columns, q.columns[i])
		outputs = append(outputs, o)
	}
	r.convertOutputs(query, kept, outputs)
}
