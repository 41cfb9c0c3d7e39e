// Package parity holds a dataset against references that share no decoding code with the indexer:
// a second decoding of the tape, files, commands, subgraphs, and the rows that checks expect.
package parity

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
)

const (
	// maxSamples bounds the relative differences kept for a column's percentiles.
	maxSamples = 100_000
)

// The problems that a row can have, besides a differing column.
const (
	onlyOurs   = "only_ours"
	onlyTheirs = "only_theirs"
	duplicate  = "duplicate"
)

type column struct {
	name      string
	kind      kind
	tolerance Tolerance
	// ignored marks a column that the reference lacks, kept for its block number.
	ignored bool

	differing int
	samples   []float64
	measured  int
}

// Example is one difference.
type Example struct {
	Key map[string]string `json:"key"`
	// Problem is only_ours, only_theirs, duplicate or a column's name.
	Problem string  `json:"problem"`
	Ours    string  `json:"ours,omitempty"`
	Theirs  string  `json:"theirs,omitempty"`
	Block   *uint64 `json:"block,omitempty"`

	label string
}

// comparison tallies how two sides' rows differ. Rows are normalized values in the order of columns.
type comparison struct {
	Result
	columns []column
	key     []int
	block   int // the column, or -1
	known   []Known
	seen    []int // how often each known difference occurred
	// repeatsAllowed accepts a key that both sides have equally often, as some chains' indexes are.
	repeatsAllowed bool
	// blankIsNull says that the reference cannot tell an empty text from NULL.
	blankIsNull bool
	random      *rand.Rand
}

func newComparison(columns []column, key []int, known []Known) *comparison {
	block := slices.IndexFunc(columns, func(c column) bool { return c.name == "block_number" || c.name == "block" })
	return &comparison{columns: columns, key: key, block: block, known: known, seen: make([]int, len(known)), random: rand.New(rand.NewPCG(1, 1))}
}

func (c *comparison) appendKey(dst []byte, row []string) []byte {
	for _, i := range c.key {
		dst = append(append(dst, row[i]...), 0xfe)
	}
	return dst
}

// add compares two sets of rows, which must hold all rows of any key that they hold.
func (c *comparison) add(ours, theirs [][]string) {
	type group struct{ sides [2][][]string }
	groups, index := make([]group, 0, len(ours)), make(map[string]int, len(ours))
	var key []byte
	for side, rows := range [2][][]string{ours, theirs} {
		for n, row := range rows {
			key = c.appendKey(key[:0], row)
			i, known := index[string(key)]
			if !known {
				i, index[string(key)], groups = len(groups), len(groups), append(groups, group{})
			}
			if g := &groups[i].sides[side]; *g == nil {
				*g = rows[n : n+1 : n+1]
			} else {
				*g = append(*g, row)
			}
		}
	}
	for _, g := range groups {
		c.addKey(g.sides[0], g.sides[1])
	}
}

func (c *comparison) addKey(ours, theirs [][]string) {
	sample := slices.Concat(ours[:min(1, len(ours))], theirs)[0]
	switch {
	case len(theirs) == 0 && c.report(sample, onlyOurs, "", ""):
		c.OnlyOurs += len(ours)
	case len(ours) == 0 && c.report(sample, onlyTheirs, "", ""):
		c.OnlyTheirs += len(theirs)
	}
	if max(len(ours), len(theirs)) > 1 && (!c.repeatsAllowed || len(ours) != len(theirs)) && c.report(sample, duplicate, strconv.Itoa(len(ours)), strconv.Itoa(len(theirs))) {
		c.DuplicatesOurs += min(1, max(0, len(ours)-1))
		c.DuplicatesTheirs += min(1, max(0, len(theirs)-1))
	}
	for i := range min(len(ours), len(theirs)) {
		c.Compared++
		for n := range c.columns {
			if ours[i][n] != theirs[i][n] && !c.columns[n].ignored {
				c.addCell(ours[i], &c.columns[n], ours[i][n], theirs[i][n])
			}
		}
	}
}

func (c *comparison) addCell(row []string, col *column, ours, theirs string) {
	if col.kind == kindText && ours == "" && theirs == null && c.blankIsNull || col.kind == kindJSON && normalizeJSON(ours) == normalizeJSON(theirs) {
		return
	}
	relative, within, numeric := 0.0, false, false
	if col.kind == kindNumber {
		relative, within, numeric = distance(ours, theirs, col.tolerance)
	}
	if within || !c.report(row, col.name, ours, theirs) {
		return
	}
	if col.differing++; !numeric {
		return
	}
	if col.measured++; len(col.samples) < maxSamples {
		col.samples = append(col.samples, relative)
	} else if i := c.random.IntN(col.measured); i < maxSamples {
		col.samples[i] = relative
	}
}

// report notes a difference, and returns false if it is a known one.
func (c *comparison) report(row []string, problem, ours, theirs string) bool {
	for i, known := range c.known {
		if known.covers(c.columns, row, problem) {
			c.seen[i]++
			c.Known++
			return false
		}
	}
	e := Example{Key: map[string]string{}, Problem: problem, Ours: show(ours), Theirs: show(theirs)}
	if c.block >= 0 {
		if block, err := strconv.ParseUint(row[c.block], 10, 64); err == nil {
			e.Block, c.FirstBlock = &block, new(min(block, *cmp.Or(c.FirstBlock, &block)))
		}
	}
	// The earliest of each problem are kept, so that a flood of one hides no other.
	same := 0
	for _, other := range c.Examples {
		if other.Problem == problem && !e.before(other) {
			same++
		}
	}
	if same >= 3 {
		return true
	}
	var parts []string
	for _, i := range c.key {
		e.Key[c.columns[i].name], parts = show(row[i]), append(parts, fmt.Sprintf("%s=%s", c.columns[i].name, show(row[i])))
	}
	e.label = strings.Join(parts, " ")
	at := slices.IndexFunc(c.Examples, e.before)
	if at < 0 {
		at = len(c.Examples)
	}
	same = 0
	c.Examples = slices.DeleteFunc(slices.Insert(c.Examples, at, e), func(other Example) bool {
		if other.Problem == problem {
			same++
		}
		return other.Problem == problem && same > 3
	})
	return true
}

func (e Example) before(other Example) bool {
	return e.Block != nil && (other.Block == nil || *e.Block < *other.Block)
}

func show(value string) string {
	if value == null {
		return "NULL"
	}
	return strings.Clone(fmt.Sprintf("%.200s", value))
}
