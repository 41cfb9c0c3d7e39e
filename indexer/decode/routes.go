package decode

import (
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// route leads the logs or the calls of one source to one table.
type route struct {
	emitters emitters
	filters  nest.Filters
	params   *Params
	// table is the table's place in a batch, and first the column of the first parameter.
	table int
	first int
}

func newRoute(n *nest.Nest, family Family, s *nest.Source, d *nest.Decoded) route {
	return route{
		emitters: family.emittersOf(s),
		filters:  d.Filters,
		params:   Compile(d.Entry),
		table:    n.TableIndex(d.Table),
		first:    d.First,
	}
}

// routes are those that share a first topic or a selector.
type routes struct {
	// byAddress has the contracts with one address, of which a nest may have thousands.
	byAddress map[evm.Address][]route
	// others has the templates, the lists of addresses and the contracts that are any emitter.
	others []route
}

func (r *routes) add(entry route) {
	addresses := entry.emitters.source.Addresses
	if len(addresses) != 1 {
		r.others = append(r.others, entry)
		return
	}

	if r.byAddress == nil {
		r.byAddress = map[evm.Address][]route{}
	}
	r.byAddress[addresses[0]] = append(r.byAddress[addresses[0]], entry)
}

// addRoute adds a route to those that a map has under a key.
func addRoute[K comparable](byKey map[K]*routes, key K, entry route) {
	if byKey[key] == nil {
		byKey[key] = &routes{}
	}
	byKey[key].add(entry)
}

// matching appends the routes that take an address at a block. The receiver may be nil.
func (r *routes) matching(dst []*route, address *evm.Address, block uint64) []*route {
	if r == nil {
		return dst
	}

	for _, list := range [2][]route{r.byAddress[*address], r.others} {
		for i := range list {
			if list[i].emitters.has(address, block) {
				dst = append(dst, &list[i])
			}
		}
	}
	return dst
}

// outcome gathers how one log or call fared with each table that matched it.
type outcome struct {
	flaws   Flaws
	decoded bool
	failure error
}

// try appends the parameters to a table, and reports whether they decoded. If so, the caller fills the other columns.
func (o *outcome) try(r *route, table *rows.Table, topics []evm.Hash, data []byte) bool {
	flaws, err := r.params.Decode(topics, data, table.Columns[r.first:])
	if err != nil {
		// The first column has not been touched, so it still counts the whole rows.
		table.Truncate(table.Len())

		// The reason must not depend on the order of the nest's contracts.
		if o.failure == nil || err.Error() < o.failure.Error() {
			o.failure = err
		}
		return false
	}

	o.decoded = true
	o.flaws.DirtyAddress = o.flaws.DirtyAddress || flaws.DirtyAddress
	o.flaws.InvalidUTF8 = o.flaws.InvalidUTF8 || flaws.InvalidUTF8
	return true
}

// finish counts the input's flaws, and returns why it must be kept raw, if it must.
func (o *outcome) finish(tally *Tally) (reason error) {
	if o.flaws.DirtyAddress {
		tally.DirtyAddresses++
	}

	switch {
	case o.flaws.InvalidUTF8:
		reason = errUTF8
	case !o.decoded:
		reason = o.failure
	}

	if reason != nil {
		tally.Raw++
	}
	return reason
}

// MaxBatch bounds the rows of a window, which many tables and offsets that repeat could multiply without end.
const MaxBatch = 256 << 20

// Tally counts what was irregular in the decoded data.
type Tally struct {
	// Raw counts the inputs that were kept raw, and DirtyAddresses those with bits set above an address.
	Raw            int
	DirtyAddresses int
	// TooLarge says that decoding stopped, because the batch had passed MaxBatch.
	TooLarge bool

	// unmeasured is about how many bytes have been decoded since the batch was last measured.
	unmeasured int
}

// overflows notes an input that is about to be decoded, and now and then measures the batch.
func (t *Tally) overflows(batch *rows.Batch, inputSize int) bool {
	const perRow, interval = 64, 1 << 20

	t.unmeasured += inputSize + perRow
	if t.unmeasured > interval {
		t.unmeasured = 0
		t.TooLarge = batch.Size() > MaxBatch
	}
	return t.TooLarge
}
