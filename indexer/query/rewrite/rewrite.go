// Package rewrite turns a statement as an analyst writes it into one that DuckDB answers rightly.
//
// DuckDB sees a wide integer as text, a block's time as a plain integer and an
// address as text whose case matters. Each column really has a [Meaning]. This
// package walks DuckDB's syntax tree from the tables upwards, carries the meanings
// through subqueries, CTEs, set operations and views, and edits the tree wherever a
// value is used in a way that its SQL type would get wrong:
//
//	sum(value)            sum(CAST(value AS BIGNUM))
//	value * 3             CAST(exact_multiply(value, '3') AS BIGNUM)
//	value = 1e18          value = '1000000000000000000'
//	year(block_timestamp) year(make_timestamp(CAST(block_timestamp AS BIGINT) * 1000000))
//
// Three rules keep it small:
//
//   - It resolves names itself, but knows no function's signature. To learn a type, it
//     asks DuckDB to describe the one call over arguments of known types (probe.go), and
//     it asks only when a decision depends on the answer.
//   - A wide integer stays text only while it is merely passed along. Whatever is
//     computed from it is a BIGNUM, also inside lists and structs.
//   - Where it cannot tell what a name means, as under COLUMNS(*), it leaves the tree
//     alone. Package query then checks the bound plan, and refuses a statement that
//     could still lose digits or order numbers as text.
//
// A statement that needs no edit keeps its own text.
package rewrite

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/mynah-indexer/mynah/indexer/abi"
	"github.com/mynah-indexer/mynah/indexer/query/duck"
)

type node = duck.Node

// Database is what the rewriter needs to know about the tables.
type Database interface {
	// Table returns a table or view, or nil if it knows none of that name. The schema may be empty.
	Table(schema, name string) (*Table, error)
	// TableNames lists the tables and views.
	TableNames() []string
	// Ask runs a statement that reads no table. Its answer may be remembered.
	Ask(sql string, args ...string) ([][]duck.Value, error)
	// Read runs a rewritten statement over the rows, for the values of a PIVOT.
	Read(sql string) ([][]duck.Value, error)
}

// Table describes a table or a view.
type Table struct {
	// Schema is set if DuckDB finds the table only by that schema.
	Schema  string
	Columns []Column
	// MergesDecimals is as in Result.
	MergesDecimals bool
}

// Column describes a column of a table, or of a statement's result.
type Column struct {
	Name string
	// Type is DuckDB's name for its type.
	Type    string
	Meaning Meaning
	// ABI is the type of a JSON column, if that is known.
	ABI *abi.Type
	// Origin names the stored column. It is the same for a wide one and the three beside it, its Companions.
	Origin    string
	Companion bool
}

// Result is a rewritten statement.
type Result struct {
	SQL string
	// MergesDecimals says that rows are told apart by a _dec column alone, as by DISTINCT, so that
	// two values which overflow it would pass for one.
	MergesDecimals bool

	output relation
	tree   node
	edited bool
}

// Error is a mistake in a statement.
type Error struct {
	// Position is the mistake's offset in the statement's text, or -1.
	Position int
	Message  string
}

func (e *Error) Error() string { return e.Message }

// Options holds what bears on a statement besides its text and the tables.
type Options struct {
	// Parameters holds the value of each parameter, by lower-case name.
	Parameters map[string]string
	// BreakTies has arg_max give the greatest of the values that tie, and arg_min the least, as an entity does.
	BreakTies bool
}

// rewriter holds the state of one statement's rewriting.
type rewriter struct {
	db      Database
	options Options
	// unused holds the parameters that the statement has not named so far.
	unused map[string]bool
	// edits counts the changes to the tree.
	edits          int
	mergesDecimals bool
	// err is the first failure. The walk goes on after it, but asks the database nothing more.
	err error
}

// Rewrite edits the syntax tree of one statement, whose text is given too. Each parameter becomes a constant.
func Rewrite(db Database, text string, tree node, options Options) (*Result, error) {
	r := &rewriter{db: db, options: options, unused: map[string]bool{}}
	for name := range options.Parameters {
		r.unused[name] = true
	}

	root := tree.List("statements")[0].Child("node")
	result := &Result{SQL: text, tree: root}
	result.output = r.query(root, nil)
	if len(r.unused) > 0 {
		r.refuse(nil, "it has no parameter $%s", slices.Min(slices.Collect(maps.Keys(r.unused))))
	}

	result.MergesDecimals = r.mergesDecimals
	result.edited = r.edits > 0
	if result.edited {
		result.SQL = r.spell(root)
	}
	return result, r.err
}

// Describe adds what the rewriter knows to the names and types that DuckDB gives the result's columns.
func (r *Result) Describe(columns []Column) {
	for i := range columns {
		known, found := r.output.find(columns[i].Name)
		if !r.output.open && len(r.output.columns) == len(columns) {
			known, found = r.output.columns[i], true
		}

		if !found {
			columns[i].Meaning = MeaningOfType(columns[i].Type)
			continue
		}
		columns[i].Meaning = known.meaning
		columns[i].ABI = known.abi
		columns[i].Origin = known.origin
		columns[i].Companion = known.companion
		if known.meaning == Ordinary {
			columns[i].Meaning = MeaningOfType(columns[i].Type)
		}
	}
}

// OriginalPosition maps an offset in the rewritten SQL, whose syntax tree is given, to one in the
// statement as it was written. It returns -1 if it cannot.
func (r *Result) OriginalPosition(rewritten node, position int) int {
	if !r.edited {
		return position
	}

	// The two trees have their names in the same order, so a name is found again by counting.
	var wanted string
	seen := map[string]int{}
	duck.Walk(rewritten, func(n node) bool {
		name := signature(n)
		seen[name]++
		if name != "" && positionOf(n) == position {
			wanted = name
		}
		return wanted == ""
	})

	original := -1
	remaining := seen[wanted]
	duck.Walk(r.tree, func(n node) bool {
		if wanted != "" && signature(n) == wanted {
			original = positionOf(n)
			remaining--
		}
		return remaining > 0
	})
	return original
}

// signature is the same for nodes that name the same thing, and empty for those that name nothing.
func signature(n node) string {
	if n["query_location"] == nil {
		return ""
	}
	return fmt.Sprint(n.Text("type"), n.Text("function_name"), n.Text("table_name"), n.Texts("column_names"))
}

// positionOf returns a node's offset in its statement, or -1.
func positionOf(n node) int {
	if n["query_location"] == nil {
		return -1
	}
	// DuckDB writes an absent offset as the largest uint64.
	return int(int64(n.Number("query_location")))
}

func (r *rewriter) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

func (r *rewriter) refuse(at node, format string, args ...any) {
	r.fail(&Error{Position: positionOf(at), Message: fmt.Sprintf(format, args...)})
}

// encode returns the JSON that json_deserialize_sql takes for a query.
func encode(query node) string {
	text, _ := json.Marshal(node{"error": false, "statements": []any{node{"node": query}}}) // a tree holds only what JSON can
	return string(text)
}

// spell returns the SQL text of a query.
func (r *rewriter) spell(query node) string {
	if r.err != nil {
		return ""
	}
	rows, err := r.db.Ask("SELECT json_deserialize_sql(?::VARCHAR)", encode(query))
	if err != nil {
		r.fail(err)
		return ""
	}
	return rows[0][0].Text
}
