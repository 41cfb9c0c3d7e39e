package entity

import (
	"encoding/binary"

	"github.com/cockroachdb/pebble/v2"

	"github.com/mynah-indexer/mynah/indexer/hot"
)

// layout numbers the form of the operators' keys and values, and what a statement compiles to.
// Raise it when either changes: an entity that was stored in another layout is built anew from the dataset's rows.
const layout = 1

// stored returns a value that the entity has stored, or nil.
func (p *program) stored(key []byte) []byte {
	if p.isFresh && !p.rereads {
		return nil
	}
	value, err := p.writes.Value(key)
	check(err)
	return value
}

// addCount adds to a stored count, which is absent while it is zero. It returns the new count.
func (p *program) addCount(key []byte, change int64) int64 {
	count, _ := binary.Varint(p.stored(key))
	count += change

	if count == 0 {
		check(p.writes.Delete(key, nil))
	} else {
		check(p.writes.Set(key, binary.AppendVarint(nil, count), nil))
	}
	return count
}

// iterate returns an iterator over the stored keys that have a prefix. The caller closes it.
func (p *program) iterate(prefix []byte) *pebble.Iterator {
	iterator, err := p.writes.Reader.NewIter(&pebble.IterOptions{LowerBound: prefix, UpperBound: hot.PrefixEnd(prefix)})
	check(err)
	return iterator
}
