package decode

import (
	"cmp"
	"slices"
	"sort"

	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// Child is a contract that a factory announced.
type Child struct {
	Address evm.Address
	Block   uint64
}

// Children is the known children of one template. Reading is safe from many
// goroutines, but not while it is being changed.
type Children struct {
	created map[evm.Address]uint64
	sorted  []Child
}

// Add takes in children, keeping each one's earliest creation. It returns the
// first block at which anything changed.
func (c *Children) Add(found []Child) (first uint64, changed bool) {
	if c.created == nil {
		c.created = map[evm.Address]uint64{}
	}
	before := len(c.sorted)
	for _, child := range found {
		if block, known := c.created[child.Address]; !known || child.Block < block {
			c.created[child.Address] = child.Block
			c.sorted = append(c.sorted, child)
		}
	}
	if len(c.sorted) == before {
		return 0, false
	}
	first = slices.MinFunc(c.sorted[before:], compareChildren).Block
	settled := sort.Search(before, func(i int) bool { return c.sorted[i].Block >= first })
	tail := slices.DeleteFunc(c.sorted[settled:], func(child Child) bool { return c.created[child.Address] != child.Block })
	slices.SortFunc(tail, compareChildren)
	c.sorted = c.sorted[:settled+len(tail)]
	return first, true
}

func compareChildren(a, b Child) int {
	return cmp.Or(cmp.Compare(a.Block, b.Block), a.Address.Cmp(b.Address))
}

// Before returns the children created below a block, oldest first.
func (c *Children) Before(block uint64) []Child {
	return c.sorted[:sort.Search(len(c.sorted), func(i int) bool { return c.sorted[i].Block >= block })]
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

// member decides whether an address counts as a source at a block.
type member struct {
	*nest.Source
	children *Children
}

func (m member) has(address *evm.Address, block uint64) bool {
	if m.Template {
		created, known := m.children.created[*address]
		return known && created <= block
	}
	return block >= m.Start && (m.Address == nil || *m.Address == *address)
}

// Has reports whether an address counts as a source at a block.
func (f Family) Has(source *nest.Source, address *evm.Address, block uint64) bool {
	return member{source, f[source]}.has(address, block)
}

// Announced returns the children that a factory's event announces in the logs.
// The event counts only if all of it decodes.
func (f Family) Announced(factory *nest.Factory, logs []evm.Log) []Child {
	watch, params := member{factory.Watch, f[factory.Watch]}, Compile(factory.Event)
	scratch := rows.NewTable(rows.NewSchema("", params.Fields()))
	var found []Child
	for i := range logs {
		log := &logs[i]
		if log.Topics[0] != factory.Event.ID || log.Block < factory.Start || !watch.has(&log.Address, log.Block) {
			continue
		}
		if _, err := params.Decode(log.Topics[:log.NumTopics], log.Data, scratch.Columns); err == nil {
			child := Child{Block: log.Block}
			if child.Address.UnmarshalText(scratch.Columns[factory.Param].Text(0)) == nil {
				found = append(found, child)
			}
		}
		scratch.Truncate(0)
	}
	return found
}
