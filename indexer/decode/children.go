package decode

import (
	"cmp"
	"slices"
	"sort"

	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/nest"
)

// Child is a contract that a factory announced.
type Child struct {
	Address evm.Address
	Block   uint64
}

func compareChildren(a, b Child) int {
	return cmp.Or(cmp.Compare(a.Block, b.Block), a.Address.Cmp(b.Address))
}

// Children is the known children of one template. Reading is safe from many
// goroutines, but not while it is being changed.
type Children struct {
	// created has each child's earliest block, and sorted the same children, oldest first.
	created map[evm.Address]uint64
	sorted  []Child
}

// Add takes in children, and keeps each one's earliest creation. It returns the
// first block at which anything changed.
func (c *Children) Add(found []Child) (first uint64, changed bool) {
	if c.created == nil {
		c.created = map[evm.Address]uint64{}
	}

	known := len(c.sorted)
	for _, child := range found {
		block, isKnown := c.created[child.Address]
		if !isKnown || child.Block < block {
			c.created[child.Address] = child.Block
			c.sorted = append(c.sorted, child)
		}
	}
	if len(c.sorted) == known {
		return 0, false
	}

	// New children are mostly the youngest, so only the end of the list is sorted again.
	first = slices.MinFunc(c.sorted[known:], compareChildren).Block
	settled := countBefore(c.sorted[:known], first)
	superseded := func(child Child) bool { return c.created[child.Address] != child.Block }
	tail := slices.DeleteFunc(c.sorted[settled:], superseded)
	slices.SortFunc(tail, compareChildren)

	c.sorted = c.sorted[:settled+len(tail)]
	return first, true
}

func countBefore(sorted []Child, block uint64) int {
	return sort.Search(len(sorted), func(i int) bool { return sorted[i].Block >= block })
}

// Before returns the children created below a block, oldest first.
func (c *Children) Before(block uint64) []Child {
	return c.sorted[:countBefore(c.sorted, block)]
}

// Forget drops the children created at or above a block.
func (c *Children) Forget(block uint64) {
	kept := c.Before(block)
	for _, child := range c.sorted[len(kept):] {
		delete(c.created, child.Address)
	}
	c.sorted = kept
}

// Family holds the children of every template in a nest.
type Family map[*nest.Source]*Children

// NewFamily returns a family with no children yet.
func NewFamily(n *nest.Nest) Family {
	family := Family{}
	for _, s := range n.Sources {
		if s.Template {
			family[s] = &Children{}
		}
	}
	return family
}

// Has reports whether an address counts as a source at a block.
func (f Family) Has(source *nest.Source, address *evm.Address, block uint64) bool {
	return f.emittersOf(source).has(address, block)
}

// emitters is the addresses that count as one source.
type emitters struct {
	source *nest.Source
	// children is nil unless the source is a template.
	children *Children
}

func (f Family) emittersOf(source *nest.Source) emitters {
	return emitters{source: source, children: f[source]}
}

func (e emitters) has(address *evm.Address, block uint64) bool {
	s := e.source
	if s.Template {
		created, known := e.children.created[*address]
		return known && created <= block
	}
	return s.Start <= block && block <= s.End && (s.AnyEmitter() || s.Lists(address))
}
