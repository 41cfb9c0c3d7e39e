package parity

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
)

// maxSamples bounds the relative differences that are kept for a column's percentiles.
const maxSamples = 100_000

// The problems that a row can have, besides a differing column.
const (
	onlyOurs   = "only_ours"
	onlyTheirs = "only_theirs"
	duplicate  = "duplicate"
)

// comparison tallies how two sides' rows differ. A row is normalized values in the
// order of the columns. Several goroutines may add rows at once, in any order.
type comparison struct {
	columns []column
	key     []int
	// blockColumn holds the block's number, or is -1.
	blockColumn int
	known       []Known
	sides       Sides
	// repeatsAllowed accepts a key that both sides have equally often, as some chains' log indexes are.
	repeatsAllowed bool
	// emptyIsNull says that the reference cannot tell an empty text from NULL.
	emptyIsNull bool

	mu     sync.Mutex
	result Result
	// tallies has an entry for each column, and knownCounts for each known difference.
	tallies     []columnTally
	knownCounts []int
	random      *rand.Rand
}

type columnTally struct {
	differing int
	// samples is an even sample of the relative differences, of which there have been measured.
	samples  []float64
	measured int
}

func newComparison(columns []column, key []int, known []Known) *comparison {
	return &comparison{
		columns:     columns,
		key:         key,
		blockColumn: slices.IndexFunc(columns, func(c column) bool { return c.name == "block_number" || c.name == "block" }),
		known:       known,
		tallies:     make([]columnTally, len(columns)),
		knownCounts: make([]int, len(known)),
		random:      rand.New(rand.NewPCG(1, 1)),
	}
}

// addEqual counts pairs of rows that the caller has found to be equal.
func (c *comparison) addEqual(pairs int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.result.Compared += pairs
}

// add compares two sets of rows, which must hold all rows of any key that they hold.
func (c *comparison) add(ours, theirs [][]string) {
	type group struct{ ours, theirs [][]string }
	var groups []*group
	byKey := map[string]*group{}
	groupOf := func(row []string) *group {
		key := string(appendValues(nil, row, c.key))
		if byKey[key] == nil {
			byKey[key] = &group{}
			groups = append(groups, byKey[key])
		}
		return byKey[key]
	}
	for _, row := range ours {
		g := groupOf(row)
		g.ours = append(g.ours, row)
	}
	for _, row := range theirs {
		g := groupOf(row)
		g.theirs = append(g.theirs, row)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	for _, g := range groups {
		c.addKey(g.ours, g.theirs)
	}
}

// addKey compares the rows that the two sides have of one key.
func (c *comparison) addKey(ours, theirs [][]string) {
	var first []string
	if len(ours) > 0 {
		first = ours[0]
	} else {
		first = theirs[0]
	}

	if len(theirs) == 0 && c.report(first, onlyOurs, "", "") {
		c.result.OnlyOurs += len(ours)
	}
	if len(ours) == 0 && c.report(first, onlyTheirs, "", "") {
		c.result.OnlyTheirs += len(theirs)
	}

	repeated := len(ours) > 1 || len(theirs) > 1
	allowed := c.repeatsAllowed && len(ours) == len(theirs)
	if repeated && !allowed && c.report(first, duplicate, strconv.Itoa(len(ours)), strconv.Itoa(len(theirs))) {
		if len(ours) > 1 {
			c.result.DuplicatesOurs++
		}
		if len(theirs) > 1 {
			c.result.DuplicatesTheirs++
		}
	}

	for pair := range min(len(ours), len(theirs)) {
		c.result.Compared++
		for i := range c.columns {
			c.addCell(ours[pair], i, theirs[pair][i])
		}
	}
}

// addCell compares column i of one of our rows with their value.
func (c *comparison) addCell(row []string, i int, theirs string) {
	col := c.columns[i]
	ours := row[i]
	if c.sameValue(col.kind, ours, theirs) {
		return
	}

	var apart distance
	measurable := false
	if col.kind == kindNumber {
		apart, measurable = measure(ours, theirs)
	}
	if measurable && apart.within(col.tolerance) {
		return
	}
	if !c.report(row, col.name, ours, theirs) {
		return
	}

	c.tallies[i].differing++
	if measurable {
		c.tallies[i].sample(apart.relative, c.random)
	}
}

func (c *comparison) sameValue(k kind, ours, theirs string) bool {
	isEmpty := func(value string) bool { return value == "" || value == null }
	switch {
	case ours == theirs:
		return true
	case k == kindText && c.emptyIsNull:
		return isEmpty(ours) && isEmpty(theirs)
	case k == kindJSON:
		return normalizeJSON(ours) == normalizeJSON(theirs)
	}
	return false
}

// sample keeps each difference with the same chance, by reservoir sampling.
func (t *columnTally) sample(relative float64, random *rand.Rand) {
	t.measured++
	if len(t.samples) < maxSamples {
		t.samples = append(t.samples, relative)
		return
	}
	if i := random.IntN(t.measured); i < maxSamples {
		t.samples[i] = relative
	}
}

// report notes a difference. It returns false if the difference is a known one, which does not count.
func (c *comparison) report(row []string, problem, ours, theirs string) bool {
	for i, known := range c.known {
		if c.covers(known, row, problem) {
			c.knownCounts[i]++
			c.result.Known++
			return false
		}
	}

	c.addExample(row, Example{Problem: problem, Ours: ours, Theirs: theirs})
	return true
}

func (c *comparison) covers(known Known, row []string, problem string) bool {
	if known.Problem != "" && known.Problem != problem {
		return false
	}

	for name, want := range known.Where {
		i := slices.IndexFunc(c.columns, func(col column) bool { return col.name == name })
		if i < 0 {
			return false
		}
		value, err := normalize(c.columns[i].kind, fmt.Sprint(want))
		if err != nil || value != row[i] {
			return false
		}
	}
	return true
}
