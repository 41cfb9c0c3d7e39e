package trial

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/parity"
	"github.com/mynah-indexer/mynah/reports"
)

// rowCheck is one look at the program's rows.
type rowCheck struct {
	// compared counts the rows that both sides have, and wrong the differences.
	compared, wrong int
	// problems has a line for each reference that does not match, and examples the first wrong rows.
	problems, examples []string
}

func (c rowCheck) right() bool { return len(c.problems) == 0 }

// expectation is the rows that one reference should have.
type expectation struct {
	name string
	rows *parity.Expected
}

type expectations []expectation

// expect works out the rows of every reference. The caller closes them, even after an error.
func (g *Ground) expect(ctx context.Context, config *Config) (all expectations, err error) {
	err = g.expected.WithEngine(func(engine *query.Engine) error {
		runner := parity.Runner{
			Engine:      engine,
			Files:       nest.Dir(config.Dir),
			Transport:   http.DefaultTransport,
			Sides:       parity.Sides{Ours: "the expected rows", Theirs: "the program"},
			LatestBlock: true,
		}
		for _, reference := range config.References {
			rows, err := runner.Expect(ctx, reference)
			if err != nil {
				return err
			}
			all = append(all, expectation{name: reference.Name, rows: rows})

			// A program that did nothing would match such a reference.
			if rows.Rows() == 0 {
				return fmt.Errorf("%w: the query of %s gives no rows on this chain, so there is nothing to compare", ErrSetup, reference.Name)
			}
		}
		return nil
	})
	return all, err
}

func (all expectations) close() {
	for _, e := range all {
		e.rows.Close()
	}
}

// check reads the program's rows, and compares them with the expected ones. Rows that cannot be
// read are no error, since the program may not have made its tables yet.
func (all expectations) check(ctx context.Context, env environment) (rowCheck, error) {
	var found rowCheck
	for _, e := range all {
		check, err := e.rows.Compare(ctx, env.list())
		switch {
		case ctx.Err() != nil:
			return rowCheck{}, context.Cause(ctx)
		case errors.Is(err, parity.ErrSource):
			found.wrong += math.MaxInt32
			found.problems = append(found.problems, fmt.Sprintf("the rows of %s cannot be read", e.name))
			found.examples = append(found.examples, "reading: "+err.Error())
		case err != nil:
			return rowCheck{}, err
		default:
			found.add(e.name, check)
		}
	}
	return found, nil
}

// add takes in parity's result, in which "ours" are the expected rows and "theirs" the program's.
func (c *rowCheck) add(name string, check reports.Check) {
	result, _ := check.Data.(parity.Result)
	c.compared += result.Compared
	if check.Status == reports.Pass {
		return
	}

	var counts []string
	count := func(n int, what string) {
		c.wrong += n
		if n > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", n, what))
		}
	}
	count(result.OnlyOurs, "missing")
	count(result.OnlyTheirs, "that should not be there")
	count(result.DuplicatesTheirs, "stored more than once")
	count(result.DuplicatesOurs, "whose key is not unique among the expected rows")
	for _, column := range result.Columns {
		count(column.Differing, "with a wrong "+column.Name)
	}
	count(len(result.Stale), "known differences that no longer occur")
	c.problems = append(c.problems, fmt.Sprintf("the rows of %s are wrong: %s", name, strings.Join(counts, ", ")))

	for _, example := range result.Examples {
		c.examples = append(c.examples, "row: "+name+" "+describeExample(example))
	}
}

func describeExample(e parity.Example) string {
	var key []string
	for _, column := range slices.Sorted(maps.Keys(e.Key)) {
		key = append(key, column+"="+e.Key[column])
	}
	row := strings.Join(key, " ")

	switch e.Problem {
	case "only_ours":
		return row + " is missing"
	case "only_theirs":
		return row + " should not be there"
	case "duplicate":
		return fmt.Sprintf("%s is there %s times, and expected %s", row, e.Theirs, e.Ours)
	}
	return fmt.Sprintf("%s has %s=%s, and should have %s", row, e.Problem, e.Theirs, e.Ours)
}
