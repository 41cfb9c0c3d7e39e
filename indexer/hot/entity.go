package hot

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/cockroachdb/pebble/v2"
)

const (
	entityPrefix  = 'e'
	outputPrefix  = 'r'
	workingPrefix = 'w'
)

// Entity is what the store says of an entity. It is written together with the entity's rows.
type Entity struct {
	Name string `json:"name"`
	// Definition is a hash of what the nest declares.
	Definition string         `json:"definition"`
	Columns    []EntityColumn `json:"columns"`
	// Next is the first block that has not been applied, and At when that last changed.
	Next uint64    `json:"next"`
	At   time.Time `json:"at"`
	Rows uint64    `json:"rows"`
	// Version changes whenever the rows do; see journal.go. SetEntity fills it in.
	Version uint64 `json:"version,omitempty"`
	// Fault says why it stopped, while applying the blocks up to FaultBlock.
	Fault      string `json:"fault,omitempty"`
	FaultBlock uint64 `json:"fault_block,omitempty"`
}

// EntityColumn is a column with DuckDB's name for its type.
type EntityColumn struct {
	Name string `json:"name"`
	Type string `json:"type"`
	// Numeric marks text that holds an exact number.
	Numeric bool `json:"numeric,omitempty"`
}

// OutputPrefix starts the keys of an entity's rows. Each key goes on with its cells, and each value is a row's.
func OutputPrefix(entity string) []byte { return fmt.Appendf(nil, "%c%s/", outputPrefix, entity) }

// WorkingPrefix starts the keys of what an entity's operators remember.
func WorkingPrefix(entity string) []byte { return fmt.Appendf(nil, "%c%s/", workingPrefix, entity) }

// PrefixEnd returns the first key after all that have a prefix.
func PrefixEnd(prefix []byte) []byte {
	end := append([]byte{}, prefix...)
	for end[len(end)-1] == 0xff {
		end = end[:len(end)-1]
	}
	end[len(end)-1]++
	return end
}

// AppendCell appends a value as SQL spells it; nil is NULL.
func AppendCell(dst, text []byte) []byte {
	if text == nil {
		return append(dst, 0)
	}
	return append(binary.AppendUvarint(dst, uint64(len(text))+1), text...)
}

func splitCells(data []byte) (cells [][]byte, err error) {
	for len(data) > 0 {
		size, n := binary.Uvarint(data)
		if n <= 0 || size > uint64(len(data)-n)+1 {
			return nil, errors.New("hot store: an entity's row is damaged")
		}
		if cells, data = append(cells, nil), data[n:]; size > 0 {
			cells[len(cells)-1], data = data[:size-1], data[size-1:]
		}
	}
	return cells, nil
}

func (v *View) each(low, high []byte, take func(key, value []byte) (more bool, err error)) error {
	it, err := v.reader.NewIter(&pebble.IterOptions{LowerBound: low, UpperBound: high})
	if err != nil {
		return err
	}
	for more := it.First(); more; more = more && err == nil && it.Next() {
		more, err = take(it.Key(), it.Value())
	}
	return errors.Join(err, it.Close())
}

// Entities returns the stored entities by name.
func (v *View) Entities() (map[string]Entity, error) {
	all := map[string]Entity{}
	return all, v.each([]byte{entityPrefix}, []byte{entityPrefix + 1}, func(_, value []byte) (bool, error) {
		var e Entity
		err := json.Unmarshal(value, &e)
		all[e.Name] = e
		return true, err
	})
}

// EntityRows passes on an entity's rows from a key on, while take wants more. What it passes is valid only meanwhile.
func (v *View) EntityRows(entity string, from []byte, take func(key []byte, cells [][]byte) (more bool, err error)) error {
	prefix := OutputPrefix(entity)
	return v.each(append(prefix[:len(prefix):len(prefix)], from...), PrefixEnd(prefix), func(key, value []byte) (bool, error) {
		cells, err := splitCells(value)
		if err != nil {
			return false, err
		}
		return take(key[len(prefix):], cells)
	})
}

// Writes is an entity's part of a later change.
type Writes struct {
	*pebble.Batch
	// Reader shows the store; if they were asked to be readable, with the writes.
	Reader pebble.Reader
}

// NewWrites starts some writes.
func (s *Store) NewWrites(readable bool) Writes {
	if readable {
		batch := s.db.NewIndexedBatch()
		return Writes{batch, batch}
	}
	return Writes{s.db.NewBatch(), s.db}
}

// Reserve makes room for some bytes, if nothing has been written yet.
func (w Writes) Reserve(size int) {
	if header := w.Repr(); w.Empty() && size > 1<<20 && !w.Indexed() {
		_ = w.SetRepr(append(make([]byte, 0, size), header...)) // its own header is valid
	}
}

// Value returns a copy of a value, or nil if there is none.
func (w Writes) Value(key []byte) ([]byte, error) { return get(w.Reader, key) }

// SetEntity stores an entity with its writes, if any, which it takes over.
func (c *Change) SetEntity(e Entity, writes Writes) {
	e.Version = c.journal(e.Name, writes.Batch)
	if other := writes.Batch; other != nil {
		if other.Len() > c.batch.Len() { // the smaller is copied; no key is in both
			c.batch, other = other, c.batch
		}
		c.note(errors.Join(c.batch.Apply(other, nil), other.Close()))
	}
	encoded, err := json.Marshal(e)
	c.note(errors.Join(err, c.batch.Set(fmt.Appendf(nil, "%c%s", entityPrefix, e.Name), encoded, nil)))
}

// DropEntity removes all that is stored of an entity.
func (c *Change) DropEntity(name string) {
	for _, prefix := range [][]byte{OutputPrefix(name), WorkingPrefix(name), journalPrefixOf(name)} {
		c.note(c.batch.DeleteRange(prefix, PrefixEnd(prefix), nil))
	}
	c.note(c.batch.Delete(fmt.Appendf(nil, "%c%s", entityPrefix, name), nil))
}
