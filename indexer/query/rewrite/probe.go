package rewrite

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/mynah-indexer/mynah/indexer/query/duck"
)

// ask returns the rows of a statement, or nil if DuckDB finds a mistake in it.
func (r *rewriter) ask(sql string, args ...string) [][]duck.Value {
	if r.err != nil {
		return nil
	}
	rows, err := r.db.Ask(sql, args...)
	if _, isMistake := errors.AsType[duck.Error](err); err != nil && !isMistake {
		r.fail(err)
	}
	return rows
}

// probe is an expression in which columns of any type can stand for the arguments.
type probe struct {
	expression node
	// args holds what is known of each argument. A closed one stands in the expression as it is.
	args []value
}

func placeholderName(i int) string { return fmt.Sprint("argument_", i) }

// newProbe makes a probe of the expression that build makes from some arguments.
func newProbe(args []*operand, build func(args []node) node) probe {
	var p probe
	var nodes []node
	for i, arg := range args {
		p.args = append(p.args, arg.value)
		if arg.isClosed {
			// The copy is shallow, since a later edit of the argument replaces only its top node.
			nodes = append(nodes, maps.Clone(arg.node))
		} else {
			nodes = append(nodes, columnNode(placeholderName(i)))
		}
	}
	p.expression = build(nodes)
	return p
}

// functionProbe is a probe of a plain call.
func functionProbe(name string, args ...*operand) probe {
	return newProbe(args, func(nodes []node) node { return callNode(name, nodes...) })
}

// argumentTypes returns the types of the arguments that are not closed.
func (p probe) argumentTypes() []string {
	types := make([]string, len(p.args))
	for i, arg := range p.args {
		types[i] = nullType
		if !arg.isClosed {
			types[i] = arg.sqlType()
		}
	}
	return types
}

// describe returns the type of a probe over arguments of the given types, and whether DuckDB accepts those.
// An argument of unknown type is taken to be NULL, which fits anywhere.
func (r *rewriter) describe(p probe, types []string) (sqlType string, accepted bool) {
	columns := []string{"NULL"}
	for i, t := range types {
		if t == unknownType {
			t = nullType
		}
		columns = append(columns, fmt.Sprintf("NULL::%s AS %s", t, placeholderName(i)))
	}

	from := " FROM (SELECT " + strings.Join(columns, ", ") + ")"
	rows := r.ask("SELECT column_type FROM (DESCRIBE FROM query(json_deserialize_sql(?::VARCHAR) || ?::VARCHAR))", encode(selectNode(nil, p.expression)), from)
	if len(rows) != 1 {
		return unknownType, len(rows) > 0
	}

	// The unknown argument might have made the result wider, but it cannot have made a BIGNUM of it.
	sqlType = rows[0][0].Text
	if slices.Contains(types, unknownType) && MeaningOfType(sqlType) != Big {
		return unknownType, true
	}
	return sqlType, true
}

// later returns an ordinary value whose type is probed when it is first needed.
func (r *rewriter) later(p probe) value {
	lookUp := func() string {
		sqlType, _ := r.describe(p, p.argumentTypes())
		return sqlType
	}

	isOpen := func(arg value) bool { return !arg.isClosed }
	return value{lookUpType: sync.OnceValue(lookUp), isClosed: len(p.args) > 0 && !slices.ContainsFunc(p.args, isOpen)}
}

// resultOf returns the value of a probe. If an argument is a wide number the result may be one
// too, so then its type is probed at once.
func (r *rewriter) resultOf(p probe) value {
	result := r.later(p)
	hasNarrow := slices.ContainsFunc(p.args, means(Narrow))
	if !hasNarrow && !slices.ContainsFunc(p.args, means(Big)) {
		return result
	}

	result = ofType(result.sqlType())
	if hasNarrow && narrowTypes.MatchString(result.sqlType()) {
		result.meaning = Narrow
	}
	return result
}

// isAggregate reports whether DuckDB has an aggregate function of a name.
func (r *rewriter) isAggregate(name string) bool {
	rows := r.ask("SELECT DISTINCT function_name FROM duckdb_functions() WHERE function_type = 'aggregate'")
	return slices.ContainsFunc(rows, func(row []duck.Value) bool { return row[0].Text == name })
}
