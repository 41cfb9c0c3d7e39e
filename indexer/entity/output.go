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

// maxChanges bounds the memory of one flush, which a join can fill from a few rows.
const maxChanges = 256 << 20

// output gathers the changes to an entity's rows, and stores each row under its key.
type output struct {
	program *program
	changes []change
	page    []byte
	bytes   int
}

type change struct {
	data    []byte // the key's cells, then the row's
	keySize int32
	weight  int64
}

func (c change) key() []byte { return c.data[:c.keySize] }
func (c change) row() []byte { return c.data[c.keySize:] }

func (o *output) connect(p *program, in relation, described []query.Column) error {
	var cells []expr
	var names []string
	for i, c := range described {
		cells, names = append(cells, in.column(i)), append(names, c.Name)
		p.columns = append(p.columns, hot.EntityColumn{Name: c.Name, Type: strings.Replace(c.Type, `"NULL"`, "INTEGER", 1), Numeric: cells[i].holdsNumber != ""})
	}
	var key []int
	for _, name := range p.Key {
		if key = append(key, slices.IndexFunc(names, func(other string) bool { return strings.EqualFold(name, other) })); slices.Contains(key, -1) {
			return fmt.Errorf("its key has %q, which is not among its columns%s", name, userfile.Suggest(name, names))
		}
	}
	texts, scratch := make([][]byte, len(cells)), make([][]byte, len(cells))
	var data []byte
	o.program = p
	in.connect(func(weight int64) {
		for i, e := range cells {
			if v := e.eval(); v.null {
				texts[i] = nil
			} else {
				scratch[i] = e.format(slices.Grow(scratch[i][:0], 1), v)
				texts[i] = scratch[i]
			}
		}
		data = data[:0]
		for _, i := range key {
			data = hot.AppendCell(data, texts[i])
		}
		keySize := len(data)
		for _, text := range texts {
			data = hot.AppendCell(data, text)
		}
		o.add(data, keySize, weight)
	})
	return nil
}

func (o *output) add(data []byte, keySize int, weight int64) {
	if len(o.page)+len(data) > cap(o.page) {
		o.page = make([]byte, 0, max(len(data), min(o.bytes+1024, 256<<10)))
	}
	o.page = append(o.page, data...)
	o.changes = append(o.changes, change{o.page[len(o.page)-len(data):], int32(keySize), weight})
	if o.bytes += len(data) + 48; o.bytes > maxChanges {
		panic(fault("one batch of blocks changes over 256 MiB of its rows"))
	}
}

// flush stores the changes, and returns by how many rows the entity has grown.
func (o *output) flush() (grown int64) {
	p, prefix := o.program, hot.OutputPrefix(o.program.Name)
	slices.SortFunc(o.changes, func(a, b change) int { return cmp.Or(bytes.Compare(a.key(), b.key()), bytes.Compare(a.row(), b.row())) })
	for rest, key := o.changes, prefix; len(rest) > 0; {
		n := 1
		for n < len(rest) && bytes.Equal(rest[n].key(), rest[0].key()) {
			n++
		}
		key = append(key[:len(prefix)], rest[0].key()...)
		old := retracted(rest[:n])
		if old == nil {
			old = p.stored(key)
		}
		switch row := settle(old, rest[:n]); {
		case bytes.Equal(row, old):
		case row == nil:
			grown--
			check(p.writes.Delete(key, nil))
		default:
			if check(p.writes.Set(key, row, nil)); old == nil {
				grown++
			}
		}
		rest = rest[n:]
	}
	o.discard()
	return grown
}

func (o *output) discard() { o.changes, o.page, o.bytes = nil, nil, 0 }

// retracted returns the row that changes take away, if any. It can only be the stored one, which spares a read.
func retracted(changes []change) []byte {
	count := int64(0)
	for i, c := range changes {
		if count += c.weight; i+1 < len(changes) && bytes.Equal(c.row(), changes[i+1].row()) {
			continue
		} else if count < 0 {
			return c.row()
		}
		count = 0
	}
	return nil
}

// settle returns the one row, or none, that a key has after its changes, which are in order.
func settle(old []byte, changes []change) (row []byte) {
	key, count := changes[0].key(), int64(0)
	if old != nil && !slices.ContainsFunc(changes, func(c change) bool { return bytes.Equal(c.row(), old) }) {
		row = old
	}
	for i, c := range changes {
		if count += c.weight; i+1 < len(changes) && bytes.Equal(c.row(), changes[i+1].row()) {
			continue
		}
		if bytes.Equal(c.row(), old) {
			count++
		}
		if count != 0 && (count != 1 || row != nil) {
			panic(fault(fmt.Sprintf("two rows have the key %.200q; add columns to its key", bytes.Map(printable, key[1:]))))
		} else if count == 1 {
			row = c.row()
		}
		count = 0
	}
	return row
}

func printable(r rune) rune { return max(r, ' ') }
