package decode

import (
	"cmp"

	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// routes are the tables that share a first topic or a selector.
type routes struct {
	byAddress map[evm.Address][]route
	open      []route // templates and any-emitter contracts
}

type route struct {
	member
	params *Params
	table  int
	first  int
}

func newRoute(n *nest.Nest, family Family, s *nest.Source, d *nest.Decoded) route {
	return route{member{s, family[s]}, Compile(d.Entry), n.TableIndex(d.Table), d.First}
}

func (r *routes) add(entry route) {
	s := entry.Source
	if s.Address == nil {
		r.open = append(r.open, entry)
		return
	}
	if r.byAddress == nil {
		r.byAddress = map[evm.Address][]route{}
	}
	r.byAddress[*s.Address] = append(r.byAddress[*s.Address], entry)
}

// matching appends the routes that take an address at a block.
func (r *routes) matching(dst []*route, address *evm.Address, block uint64) []*route {
	if r == nil {
		return dst
	}
	for _, list := range [2][]route{r.byAddress[*address], r.open} {
		for i := range list {
			if list[i].has(address, block) {
				dst = append(dst, &list[i])
			}
		}
	}
	return dst
}

// outcome gathers how one log or call fared with each table that matched it.
type outcome struct {
	Flaws
	decoded bool
	failure error
}

func (o *outcome) try(r *route, table *rows.Table, topics []evm.Hash, data []byte) bool {
	flaws, err := r.params.Decode(topics, data, table.Columns[r.first:])
	if err != nil {
		table.Truncate(table.Len())
		// The reason must not depend on the order of the nest's contracts.
		if o.failure == nil || err.Error() < o.failure.Error() {
			o.failure = err
		}
		return false
	}
	o.decoded = true
	o.DirtyAddress = o.DirtyAddress || flaws.DirtyAddress
	o.InvalidUTF8 = o.InvalidUTF8 || flaws.InvalidUTF8
	return true
}

// finish returns why the input must be kept raw, if it must.
func (o *outcome) finish(tally *Tally) (reason error) {
	if o.DirtyAddress {
		tally.DirtyAddresses++
	}
	if o.InvalidUTF8 {
		reason = errUTF8
	}
	if !o.decoded {
		reason = cmp.Or(reason, o.failure)
	}
	if reason != nil {
		tally.Raw++
	}
	return reason
}
