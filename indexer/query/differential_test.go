package query_test

import (
	"cmp"
	"fmt"
	"math/big"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/mynah-indexer/mynah/harness/testkit/fixture"
)

// This test generates statements together with their answers, which it computes with math/big.

// triple is a row of a generated relation, whose columns are k, a and b. k is small, and nil is NULL.
type triple [3]*big.Int

// model is a relation as SQL and as rows.
type model struct {
	sql  string
	rows []triple
}

// formula is an expression as SQL and as a function.
type formula struct {
	sql  string
	eval func(triple) *big.Int
}

func integer(text string) *big.Int {
	n, _ := new(big.Int).SetString(text, 10)
	return n
}

var (
	// edges lie on both sides of where floats, 64 bits, DECIMAL(38,0) and 128 bits end.
	edges = []string{
		"0", "1", "9", "10", "255", "256", "999999999999999999", "1000000000000000000", "1000000000000000001", "18446744073709551616",
		"99999999999999999999999999999999999999", "100000000000000000000000000000000000000", "340282366920938463463374607431768211456",
		nextToMax, maxUint,
	}
	// spellings holds constants as people write them, with their values.
	spellings = [][2]string{
		{"0", "0"}, {"10", "10"}, {"-9", "-9"}, {"256", "256"}, {"1e18", edges[7]}, {"10**18", edges[7]}, {"(1e18+1)", edges[8]}, {"1000 * 1e15", edges[7]},
		{"pow(2, 64)", edges[9]}, {"1e38", edges[11]}, {"(2**256-1)", maxUint}, {nextToMax, nextToMax}, {"-1e18", "-" + edges[7]}, {"1.0", "1"},
	}
)

type generator struct {
	*rand.Rand
	stored []fixture.Row
	views  []model
}

func pickFrom[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func newGenerator(seed uint64) *generator {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0))}
	for i := range 12 {
		delta := integer(pickFrom(g, edges[:13]...))
		if g.IntN(2) == 0 {
			delta.Neg(delta)
		}
		amounts := fmt.Sprintf(`["%s"]`, pickFrom(g, edges...))
		g.stored = append(g.stored, fixture.Row{
			"block_number": fmt.Sprint(2 * i), "tick": fmt.Sprint(g.IntN(3)),
			"value": pickFrom(g, edges...), "delta": delta.String(), "amounts": pickFrom(g, amounts, amounts, "[]"),
		})
	}
	return g
}

// table reads two wide values of each stored row.
func (g *generator) table() model {
	choices := []string{"value", "value", "value_big", "delta", "delta", "delta_big", "(amounts->>0)", "amounts[1]"}
	a, b := pickFrom(g, choices...), pickFrom(g, choices...)

	// A _dec is read only where it fits, or else now and then where it may not.
	filter := ""
	if g.IntN(8) == 0 {
		b = "delta_dec"
		filter = pickFrom(g, " WHERE NOT delta_overflow", " WHERE NOT delta_overflow", "")
	}

	m := model{sql: fmt.Sprintf("SELECT tick AS k, %s AS a, %s AS b FROM token__move%s", a, b, filter)}
	for _, row := range g.stored {
		read := func(column string) *big.Int {
			name, _, _ := strings.Cut(strings.Trim(column, "("), "_")
			if strings.HasPrefix(name, "amounts") {
				return integer(strings.Trim(row["amounts"], `["]`))
			}
			return integer(row[name])
		}
		if filter == "" || len(strings.TrimPrefix(row["delta"], "-")) <= 38 {
			m.rows = append(m.rows, triple{integer(row["tick"]), read(a), read(b)})
		}
	}
	return m
}

func (g *generator) constant() formula {
	spelling := pickFrom(g, spellings...)
	return formula{sql: "(" + spelling[0] + ")", eval: func(triple) *big.Int { return integer(spelling[1]) }}
}

// combine applies a function to the values of two formulas, and gives NULL if either is NULL.
func combine(format string, x, y formula, apply func(z, x, y *big.Int) *big.Int) formula {
	return formula{sql: fmt.Sprintf(format, x.sql, y.sql), eval: func(row triple) *big.Int {
		left, right := x.eval(row), y.eval(row)
		if left == nil || right == nil {
			return nil
		}
		return apply(new(big.Int), left, right)
	}}
}

func unlessZero(divide func(z, x, y *big.Int) *big.Int) func(z, x, y *big.Int) *big.Int {
	return func(z, x, y *big.Int) *big.Int {
		if y.Sign() == 0 {
			return nil
		}
		return divide(z, x, y)
	}
}

// number gives an expression that reads a wide column.
func (g *generator) number(depth int) formula {
	if depth == 0 {
		// Column a is never a _dec, whose arithmetic may overflow.
		return formula{sql: "a", eval: func(row triple) *big.Int { return row[1] }}
	}
	x := g.number(g.IntN(depth))
	b := formula{sql: "b", eval: func(row triple) *big.Int { return row[2] }}
	y := pickFrom(g, g.number(g.IntN(depth)), b, g.constant())

	switch g.IntN(11) {
	case 0:
		return combine("(%s + %s)", y, x, (*big.Int).Add)
	case 1:
		return combine("(%s - %s)", x, y, (*big.Int).Sub)
	case 2:
		return combine("(%s * %s)", y, x, (*big.Int).Mul)
	case 3:
		return combine("(%s // nullif(%s, 0))", y, x, unlessZero((*big.Int).Quo))
	case 4:
		return combine("(%s %% nullif(%s, 0))", y, x, unlessZero((*big.Int).Rem))
	case 5:
		return combine("abs(%[1]s)", x, x, func(z, x, _ *big.Int) *big.Int { return z.Abs(x) })
	case 6:
		return combine("(-%[1]s)", x, x, func(z, x, _ *big.Int) *big.Int { return z.Neg(x) })
	case 7:
		return formula{sql: fmt.Sprintf("coalesce(%s, %s)", x.sql, y.sql), eval: func(row triple) *big.Int { return cmp.Or(x.eval(row), y.eval(row)) }}
	case 8:
		return formula{sql: fmt.Sprintf("greatest(%s, %s)", y.sql, x.sql), eval: func(row triple) *big.Int { return greatest(x.eval(row), y.eval(row)) }}
	}

	test := g.condition(depth - 1)
	return formula{sql: fmt.Sprintf("CASE WHEN %s THEN %s ELSE %s END", test.sql, y.sql, x.sql), eval: func(row triple) *big.Int {
		if test.holds(row) {
			return y.eval(row)
		}
		return x.eval(row)
	}}
}

func (f formula) holds(row triple) bool { return f.eval(row) != nil && f.eval(row).Sign() != 0 }

// condition gives a comparison, which is 1 where it holds.
func (g *generator) condition(depth int) formula {
	orders := map[string][]int{"%s = %s": {0}, "%s <> %s": {-1, 1}, "%s < %s": {-1}, "%s >= %s": {0, 1}, "%s IN (%s)": {0}, "%s IN [%s]": {0}}
	format := pickFrom(g, "%s = %s", "%s <> %s", "%s < %s", "%s >= %s", "%s IN (%s)", "%s IN [%s]")

	b := formula{sql: "b", eval: func(row triple) *big.Int { return row[2] }}
	return combine(format, g.number(depth), pickFrom(g, g.number(depth), b, g.constant(), g.constant()), func(z, x, y *big.Int) *big.Int {
		if slices.Contains(orders[format], x.Cmp(y)) {
			z.SetInt64(1)
		}
		return z
	})
}

// compareNumbers puts NULL last, as DuckDB does.
func compareNumbers(x, y *big.Int) int {
	switch {
	case x != nil && y != nil:
		return x.Cmp(y)
	case x == y:
		return 0
	case x == nil:
		return 1
	}
	return -1
}

func compareRows(x, y triple) int { return slices.CompareFunc(x[:], y[:], compareNumbers) }

func sorted(rows []triple) []triple { return slices.SortedFunc(slices.Values(rows), compareRows) }

func distinct(rows []triple) []triple {
	return slices.CompactFunc(sorted(rows), func(x, y triple) bool { return compareRows(x, y) == 0 })
}

func greatest(x, y *big.Int) *big.Int {
	if x == nil || y != nil && y.Cmp(x) > 0 {
		return y
	}
	return x
}

func least(x, y *big.Int) *big.Int {
	if compareNumbers(x, y) > 0 {
		return y
	}
	return x
}

func add(x, y *big.Int) *big.Int {
	if x == nil || y == nil {
		return cmp.Or(x, y)
	}
	return new(big.Int).Add(x, y)
}

// aggregate folds a formula over the rows that pass a test.
func aggregate(rows []triple, test func(triple) bool, f formula, fold func(x, y *big.Int) *big.Int) *big.Int {
	var result *big.Int
	for _, row := range rows {
		if test(row) {
			result = fold(result, f.eval(row))
		}
	}
	return result
}

func (g *generator) relation(depth int) model {
	if depth == 0 {
		return pickFrom(g, append([]model{g.table(), g.table(), g.table()}, g.views...)...)
	}
	step := pickFrom(g, g.project, g.project, g.filter, g.join, g.setOperation, g.group, g.window, g.limit, g.subquery)
	return step(g.relation(g.IntN(depth)), depth-1)
}

// from gives a relation to a SELECT as a subquery or as a CTE.
func (g *generator) from(in model, format string, args ...any) string {
	query := fmt.Sprintf(format, args...)
	if g.IntN(2) == 0 {
		return strings.Replace(query, "FROM r", "FROM ("+in.sql+") r", 1)
	}
	return "SELECT * FROM (WITH r AS (" + in.sql + ") " + query + ")"
}

func (g *generator) project(in model, _ int) model {
	a, b := g.number(2), g.number(2)
	m := model{sql: g.from(in, "SELECT k, %s AS a, %s AS b FROM r", a.sql, b.sql)}
	for _, row := range in.rows {
		m.rows = append(m.rows, triple{row[0], a.eval(row), b.eval(row)})
	}
	return m
}

func (g *generator) filter(in model, _ int) model {
	test := g.condition(1)
	rows := slices.DeleteFunc(slices.Clone(in.rows), func(row triple) bool { return !test.holds(row) })
	return model{sql: g.from(in, "SELECT * FROM r WHERE %s", test.sql), rows: rows}
}

func (g *generator) limit(in model, _ int) model {
	order := pickFrom(g, "ALL", "1, 2, 3", "k, a, b", "k, r.a, r.b")
	return model{sql: "SELECT * FROM (" + g.from(in, "SELECT * FROM r ORDER BY %s LIMIT 5", order) + ")", rows: sorted(in.rows)[:min(5, len(in.rows))]}
}

func (g *generator) join(left model, depth int) model {
	right := g.relation(depth)
	kind := pickFrom(g, "JOIN", "LEFT JOIN")
	operator := pickFrom(g, "=", "=", "<")

	m := model{sql: fmt.Sprintf("SELECT x.k, y.a, x.b FROM (%s) x %s (%s) y ON x.a %s y.b AND x.k = y.k", left.sql, kind, right.sql, operator)}
	for _, x := range left.rows {
		before := len(m.rows)
		for _, y := range right.rows {
			if x[1] != nil && y[2] != nil && x[0].Cmp(y[0]) == 0 && x[1].Cmp(y[2]) == map[string]int{"=": 0, "<": -1}[operator] {
				m.rows = append(m.rows, triple{x[0], y[1], x[2]})
			}
		}
		if len(m.rows) == before && kind == "LEFT JOIN" {
			m.rows = append(m.rows, triple{x[0], nil, x[2]})
		}
	}
	return m
}

func (g *generator) setOperation(left model, depth int) model {
	x, y := g.constant(), g.constant()
	constants := model{sql: fmt.Sprintf("SELECT 1, %s, %s", x.sql, y.sql), rows: []triple{{big.NewInt(1), x.eval(triple{}), y.eval(triple{})}}}
	right := pickFrom(g, g.relation(depth), g.relation(depth), constants)
	inRight := func(row triple) bool {
		return slices.ContainsFunc(right.rows, func(other triple) bool { return compareRows(row, other) == 0 })
	}

	operation := pickFrom(g, "UNION ALL", "UNION", "INTERSECT", "EXCEPT")
	m := model{sql: fmt.Sprintf("SELECT * FROM ((%s) %s (%s))", left.sql, operation, right.sql), rows: slices.Concat(left.rows, right.rows)}
	switch operation {
	case "UNION":
		m.rows = distinct(m.rows)
	case "INTERSECT":
		m.rows = slices.DeleteFunc(distinct(left.rows), func(row triple) bool { return !inRight(row) })
	case "EXCEPT":
		m.rows = slices.DeleteFunc(distinct(left.rows), inRight)
	}
	return m
}

// fold is an aggregate, in several spellings.
type fold struct {
	format string
	apply  func(x, y *big.Int) *big.Int
}

var folds = []fold{
	{format: "sum(%s)", apply: add},
	{format: "min(%s)", apply: least},
	{format: "max(%s)", apply: greatest},
	{format: "arg_max(%[1]s, %[1]s)", apply: greatest},
	{format: "list_max(list(%s))", apply: greatest},
	{format: "list_sort(list(%s))[1]", apply: least},
	{format: "list_sum(list_transform(list(%s), lambda e: e * 1))", apply: add},
	{format: "first(%[1]s ORDER BY %[1]s)", apply: least},
}

func (g *generator) group(in model, _ int) model {
	x, y := g.number(g.IntN(2)), g.number(1)
	first, second := pickFrom(g, folds...), pickFrom(g, folds...)

	m := model{sql: g.from(in, "SELECT k, %s AS a, %s AS b FROM r GROUP BY k", fmt.Sprintf(first.format, x.sql), fmt.Sprintf(second.format, y.sql))}
	for _, row := range in.rows {
		inGroup := func(other triple) bool { return other[0].Cmp(row[0]) == 0 }
		m.rows = append(m.rows, triple{row[0], aggregate(in.rows, inGroup, x, first.apply), aggregate(in.rows, inGroup, y, second.apply)})
	}
	m.rows = distinct(m.rows)
	return m
}

func (g *generator) window(in model, _ int) model {
	x, f := g.number(g.IntN(2)), pickFrom(g, folds[:3]...)
	over := pickFrom(g, "ORDER BY b", "PARTITION BY b")

	m := model{sql: g.from(in, "SELECT k, %s OVER (%s) AS a, b FROM r", fmt.Sprintf(f.format, x.sql), over)}
	for _, row := range in.rows {
		inFrame := func(other triple) bool {
			order := compareNumbers(other[2], row[2])
			return order == 0 || order < 0 && over == "ORDER BY b"
		}
		m.rows = append(m.rows, triple{row[0], aggregate(in.rows, inFrame, x, f.apply), row[2]})
	}
	return m
}

func (g *generator) subquery(in model, depth int) model {
	other := g.relation(depth)
	m := model{sql: fmt.Sprintf("SELECT * FROM (%s) WHERE a IN (SELECT b FROM (%s))", in.sql, other.sql)}
	for _, row := range in.rows {
		if row[1] != nil && slices.ContainsFunc(other.rows, func(o triple) bool { return compareNumbers(o[2], row[1]) == 0 }) {
			m.rows = append(m.rows, row)
		}
	}
	return m
}

func (m model) answer() string {
	var lines []string
	for _, row := range sorted(m.rows) {
		lines = append(lines, strings.ReplaceAll(fmt.Sprint(row[0], row[1], row[2]), "<nil>", "NULL"))
	}
	return strings.Join(lines, "; ")
}

func TestGeneratedStatementsAgreeWithMathBig(t *testing.T) {
	t.Parallel()
	seeds, statements := uint64(1), 50
	if os.Getenv("MYNAH_FULL_SIZE") != "" {
		seeds, statements = 6, 100
	}

	compared, refused := 0, 0
	for seed := range seeds {
		g := newGenerator(seed)
		p := newProject(t, g.stored)
		for i := range 2 {
			view := g.relation(1)
			p.write(fmt.Sprintf("views/v%d.sql", i), view.sql)
			g.views = append(g.views, model{sql: fmt.Sprint("SELECT * FROM v", i), rows: view.rows})
		}

		for range statements {
			m := g.relation(3)
			statement := "FROM (" + m.sql + ") ORDER BY ALL"
			switch got := p.answer(statement); {
			case got == m.answer():
				compared++
			case strings.Contains(got, "delta_dec has a row that overflows it"):
			case strings.HasPrefix(got, "error: "):
				refused++
				t.Logf("seed %d: %s\n%s", seed, statement, got)
			default:
				t.Errorf("seed %d: %s\n got: %s\nwant: %s", seed, statement, got, m.answer())
			}
		}
	}

	t.Logf("%d statements were right, and %d refused", compared, refused)
	if 50*refused >= compared {
		t.Errorf("%d statements were refused, and only %d answered", refused, compared)
	}
}
