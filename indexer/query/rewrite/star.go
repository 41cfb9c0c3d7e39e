package rewrite

import (
	"slices"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/query/duck"
)

// hasStar reports whether an expression has COLUMNS(…) in it, outside any subquery.
func hasStar(expression any) bool {
	n := duck.AsNode(expression)
	if n.Text("class") == "STAR" {
		return true
	}

	children, _ := expression.([]any)
	for key, child := range n {
		if key != "subquery" {
			children = append(children, child)
		}
	}
	return slices.ContainsFunc(children, hasStar)
}

// star returns the columns that a star stands for, and rewrites the expressions of its REPLACE.
func (r *rewriter) star(n node, in *scope) relation {
	all := in.all
	if qualifier := n.Text("relation_name"); qualifier != "" {
		sources := in.sourcesNamed(qualifier)
		all = relation{open: true}
		if len(sources) == 1 {
			all = sources[0].relation
		}
	}

	replacements := map[string]*operand{}
	for _, entry := range n.List("replace_list") {
		replacements[strings.ToLower(entry.Text("key"))] = r.operand(entry.Child("value"), in)
	}
	newNames := map[string]string{}
	for _, entry := range n.List("rename_list") {
		newNames[strings.ToLower(entry.Child("key").Text("column"))] = entry.Text("value")
	}

	// COLUMNS with a pattern, and names that are qualified by a table, are left to DuckDB.
	isQualified := func(entry node) bool { return entry.Child("key").Text("table") != "" }
	if n.Child("expr") != nil || len(n.Items("qualified_exclude_list")) > 0 || slices.ContainsFunc(n.List("rename_list"), isQualified) {
		return relation{open: true}
	}

	result := relation{open: all.open}
	for _, c := range all.columns {
		if containsFold(n.Texts("exclude_list"), c.name) {
			continue
		}
		name := strings.ToLower(c.name)
		if replacement := replacements[name]; replacement != nil {
			c.value = replacement.value
			c.expression = replacement.node
		}
		if newName := newNames[name]; newName != "" {
			c.name = newName
		}
		result.columns = append(result.columns, c)
	}
	return result
}

func containsFold(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}
