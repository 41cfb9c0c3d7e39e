package entity

import (
	"cmp"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/query/duck"
)

// These bound a program, since a few nested CTEs or aliases can stand for very many steps.
const (
	maxSteps      = 1000
	maxReferences = 100_000
)

// emitter is called for each row of a relation, with its weight.
type emitter func(weight int64)

// relation is a compiled part of a plan. All its columns are asked for before it is connected.
type relation struct {
	width   int
	column  columns
	connect func(emitter)
	// revises says that a new row can take back an earlier one, as below a grouping.
	revises bool
}

const notEqualJoin = "a join that is not on equal columns"

// constructs gives the words by which users know the operators that are refused.
var constructs = map[string]string{
	"DISTINCT":       "DISTINCT, or UNION without ALL,",
	"ORDER_BY":       "ORDER BY",
	"TOP_N":          "ORDER BY",
	"WINDOW":         "a window function",
	"CROSS_PRODUCT":  "a cross join (write JOIN … ON a = b) or a subquery",
	"ANY_JOIN":       notEqualJoin,
	"DELIM_JOIN":     "a correlated subquery",
	"DEPENDENT_JOIN": "a correlated subquery",
	"DUMMY_SCAN":     "a SELECT with no table",
	"EXPRESSION_GET": "VALUES",
	"RECURSIVE_CTE":  "WITH RECURSIVE",
}

func (p *program) relation(n duck.Node) relation {
	p.steps++
	if p.steps > maxSteps {
		refuse("a plan of over 1,000 steps")
	}

	children := n.List("children")
	operator := strings.TrimPrefix(n.Text("type"), "LOGICAL_")
	switch operator {
	case "GET":
		return p.scan(n)
	case "PROJECTION":
		return p.project(p.relation(children[0]), n.List("expressions"))
	case "FILTER":
		in := p.relation(children[0])
		return in.filtered(in.column.compileAll(n.List("expressions")))
	case "UNION":
		return p.union(n)
	case "AGGREGATE_AND_GROUP_BY":
		return p.group(n, p.relation(children[0]))
	case "COMPARISON_JOIN":
		return p.join(n)
	case "MATERIALIZED_CTE":
		p.ctes[n.Number("table_index")] = children[0]
		return p.relation(children[1])
	case "CTE_REF":
		return p.relation(p.ctes[n.Number("cte_index")])
	}
	panic(refusal(cmp.Or(constructs[operator], operator)))
}

// project compiles each expression anew whenever its column is asked for, so one that nothing uses costs nothing.
func (p *program) project(in relation, expressions []duck.Node) relation {
	counted := columns(func(i int) expr {
		p.references++
		if p.references > maxReferences {
			refuse("an expression of over 100,000 steps")
		}
		return in.column(i)
	})

	out := in
	out.width = len(expressions)
	out.column = func(i int) expr { return counted.compile(expressions[i]) }
	return out
}

// filtered returns the rows for which all the tests are true.
func (r relation) filtered(tests []expr) relation {
	if len(tests) == 0 {
		return r
	}
	passes := allOf(tests).eval

	out := r
	out.connect = func(emit emitter) {
		r.connect(func(weight int64) {
			if passes().isTrue() {
				emit(weight)
			}
		})
	}
	return out
}

func (p *program) union(n duck.Node) relation {
	if !n.Flag("setop_all") {
		refuse("UNION without ALL")
	}

	var out relation
	var branches []relation
	for _, child := range n.List("children") {
		branch := p.relation(child)
		branches = append(branches, branch)
		out.width = branch.width
		out.revises = out.revises || branch.revises
	}

	// active is the branch that the current row has come from.
	active := 0
	out.column = func(i int) expr {
		var choices []expr
		for _, branch := range branches {
			choices = append(choices, branch.column(i))
		}
		return oneOf(choices[0].kind, choices, func() *value { return choices[active].eval() })
	}
	out.connect = func(emit emitter) {
		for i, branch := range branches {
			branch.connect(func(weight int64) {
				active = i
				emit(weight)
			})
		}
	}
	return out
}
