package parity

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// examplesPerProblem is how many examples of each problem are kept, so that a flood of one hides no other.
const examplesPerProblem = 3

// Example is one difference.
type Example struct {
	Key map[string]string `json:"key"`
	// Problem is only_ours, only_theirs, duplicate or a column's name.
	Problem string  `json:"problem"`
	Ours    string  `json:"ours,omitempty"`
	Theirs  string  `json:"theirs,omitempty"`
	Block   *uint64 `json:"block,omitempty"`

	// keyValues has the key in the order of its columns.
	keyValues []string
}

// addExample notes the block of a difference, and keeps it as an example if it is among the earliest.
func (c *comparison) addExample(row []string, e Example) {
	e.Block = c.blockOf(row)
	if e.Block != nil && (c.result.FirstBlock == nil || *e.Block < *c.result.FirstBlock) {
		c.result.FirstBlock = e.Block
	}
	for _, i := range c.key {
		e.keyValues = append(e.keyValues, row[i])
	}

	var rivals []int
	for i, other := range c.result.Examples {
		if other.Problem == e.Problem {
			rivals = append(rivals, i)
		}
	}
	if len(rivals) == examplesPerProblem {
		latest := rivals[len(rivals)-1]
		if compareExamples(e, c.result.Examples[latest]) >= 0 {
			return
		}
		c.result.Examples = slices.Delete(c.result.Examples, latest, latest+1)
	}

	e.Ours = show(e.Ours)
	e.Theirs = show(e.Theirs)
	e.Key = map[string]string{}
	for _, i := range c.key {
		e.Key[c.columns[i].name] = show(row[i])
	}
	at, _ := slices.BinarySearchFunc(c.result.Examples, e, compareExamples)
	c.result.Examples = slices.Insert(c.result.Examples, at, e)
}

func (c *comparison) blockOf(row []string) *uint64 {
	if c.blockColumn < 0 {
		return nil
	}
	block, err := strconv.ParseUint(row[c.blockColumn], 10, 64)
	if err != nil {
		return nil
	}
	return &block
}

// compareExamples orders by block, then by key, so that the same examples are
// kept in whatever order rows come. Shorter values go first, which suits numbers.
func compareExamples(a, b Example) int {
	last := uint64(math.MaxUint64)
	return cmp.Or(
		cmp.Compare(*cmp.Or(a.Block, &last), *cmp.Or(b.Block, &last)),
		slices.CompareFunc(a.keyValues, b.keyValues, func(x, y string) int {
			return cmp.Or(cmp.Compare(len(x), len(y)), strings.Compare(x, y))
		}),
		strings.Compare(a.Problem, b.Problem),
	)
}

// show spells a value for people, and shortens a long one.
func show(value string) string {
	if value == null {
		return "NULL"
	}
	return fmt.Sprintf("%.200s", value)
}

func (c *comparison) describeExample(e Example) string {
	var pairs []string
	for _, i := range c.key {
		name := c.columns[i].name
		pairs = append(pairs, name+"="+e.Key[name])
	}
	key := strings.Join(pairs, " ")

	ours, theirs := c.sides.names()
	switch e.Problem {
	case onlyOurs:
		return fmt.Sprintf("%s: only in %s", key, ours)
	case onlyTheirs:
		return fmt.Sprintf("%s: only in %s", key, theirs)
	case duplicate:
		return fmt.Sprintf("%s: duplicate key, %s times in %s and %s in %s", key, e.Ours, ours, e.Theirs, theirs)
	}
	return fmt.Sprintf("%s: %s is %s in %s and %s in %s", key, e.Problem, cmp.Or(e.Ours, "empty"), ours, cmp.Or(e.Theirs, "empty"), theirs)
}
