package entity

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/hot"
	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/indexer/userfile"
)

const (
	// maxChanges bounds the memory of one flush, which a join can fill from a few rows.
	maxChanges = 256 << 20
	// bytesPerChange estimates the memory of a change besides its data.
	bytesPerChange = 48
	maxPageSize    = 256 << 10
)

// output gathers the changes to an entity's rows, and stores each row under its key.
type output struct {
	program *program
	// cells holds the expressions of the columns, and key the positions of those that are the key.
	cells []expr
	key   []int

	changes []change
	// page is where the latest changes have their data.
	page  []byte
	bytes int

	// These are buffers for the row that is being added. A NULL's text is nil.
	texts, buffers [][]byte
	data           []byte
}

// change adds a row, or with a negative weight takes it away.
type change struct {
	// data holds the key's cells and then the row's.
	data    []byte
	keySize int32
	weight  int64
}

func (c change) key() []byte { return c.data[:c.keySize] }

func (c change) row() []byte { return c.data[c.keySize:] }

// connect makes a relation's rows the entity's, and describes its columns.
func (o *output) connect(p *program, in relation, described []query.Column) error {
	o.program = p

	var names []string
	for i, c := range described {
		o.cells = append(o.cells, in.column(i))
		names = append(names, c.Name)

		// No table can have a column of NULL's own type.
		sqlType := strings.Replace(c.Type, `"NULL"`, "INTEGER", 1)
		p.columns = append(p.columns, hot.EntityColumn{Name: c.Name, Type: sqlType, Numeric: c.Numeric})
	}

	for _, name := range p.declared.Key {
		i := slices.IndexFunc(names, func(other string) bool { return strings.EqualFold(name, other) })
		if i < 0 {
			return fmt.Errorf("its key has %q, which is not among its columns%s", name, userfile.Suggest(name, names))
		}
		o.key = append(o.key, i)
	}

	o.texts = make([][]byte, len(o.cells))
	for range o.cells {
		// An empty text must not be nil.
		o.buffers = append(o.buffers, []byte{})
	}
	in.connect(o.take)
	return nil
}

// take adds the current row to the changes.
func (o *output) take(weight int64) {
	for i := range o.cells {
		o.texts[i] = nil
		if v := o.cells[i].eval(); !v.null {
			o.buffers[i] = o.cells[i].kind.format(o.buffers[i][:0], v)
			o.texts[i] = o.buffers[i]
		}
	}

	o.data = o.data[:0]
	for _, i := range o.key {
		o.data = hot.AppendCell(o.data, o.texts[i])
	}
	keySize := len(o.data)
	for _, text := range o.texts {
		o.data = hot.AppendCell(o.data, text)
	}

	// Pages grow with the changes, so that a few take little memory.
	if len(o.page)+len(o.data) > cap(o.page) {
		o.page = make([]byte, 0, max(len(o.data), min(o.bytes+1024, maxPageSize)))
	}
	start := len(o.page)
	o.page = append(o.page, o.data...)
	o.changes = append(o.changes, change{data: o.page[start:], keySize: int32(keySize), weight: weight})

	o.bytes += len(o.data) + bytesPerChange
	if o.bytes > maxChanges {
		faultf("one batch of blocks changes over 256 MiB of its rows")
	}
}

// flush stores the changes, and returns by how many rows the entity has grown.
func (o *output) flush() (grown int64) {
	slices.SortFunc(o.changes, func(a, b change) int {
		return cmp.Or(bytes.Compare(a.key(), b.key()), bytes.Compare(a.row(), b.row()))
	})

	key := hot.OutputPrefix(o.program.declared.Name)
	prefixSize := len(key)
	for rest := o.changes; len(rest) > 0; {
		n := 1
		for n < len(rest) && bytes.Equal(rest[n].key(), rest[0].key()) {
			n++
		}

		key = append(key[:prefixSize], rest[0].key()...)
		grown += o.store(key, netChanges(rest[:n]))
		rest = rest[n:]
	}

	o.discard()
	return grown
}

// netChanges adds up the changes to each row, which are next to each other, and drops those that cancel. It works in place.
func netChanges(changes []change) []change {
	net := changes[:1]
	for _, c := range changes[1:] {
		last := &net[len(net)-1]
		if bytes.Equal(c.row(), last.row()) {
			last.weight += c.weight
		} else {
			net = append(net, c)
		}
	}
	return slices.DeleteFunc(net, func(c change) bool { return c.weight == 0 })
}

// store applies the net changes to one key, and returns by how many rows the entity has grown.
func (o *output) store(key []byte, changes []change) int64 {
	// A key has at most one row, so at most one may be taken away and one added.
	var added []byte
	isRemoved := false
	for _, c := range changes {
		switch {
		case c.weight == -1 && !isRemoved:
			isRemoved = true
		case c.weight == 1 && added == nil:
			added = c.row()
		default:
			faultOnSharedKey(c)
		}
	}

	// A row that is taken away can only be the stored one, which spares a read.
	p := o.program
	switch {
	case added != nil && isRemoved:
		check(p.writes.Set(key, added, nil))
	case isRemoved:
		check(p.writes.Delete(key, nil))
		return -1
	case added != nil:
		if p.stored(key) != nil {
			faultOnSharedKey(changes[0])
		}
		check(p.writes.Set(key, added, nil))
		return 1
	}
	return 0
}

func faultOnSharedKey(c change) {
	// The lengths of the key's cells are mostly control characters, which become spaces.
	printable := bytes.Map(func(r rune) rune { return max(r, ' ') }, c.key()[1:])
	faultf("two rows have the key %.200q; add columns to its key", printable)
}

func (o *output) discard() {
	o.changes = nil
	o.page = nil
	o.bytes = 0
}
