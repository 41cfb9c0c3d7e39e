package hot

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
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
	// Layout numbers the form of the keys under WorkingPrefix. An entity in another form is built anew.
	Layout int `json:"layout,omitempty"`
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

func entityKey(entity string) []byte { return fmt.Appendf(nil, "%c%s", entityPrefix, entity) }

// OutputPrefix starts the keys of an entity's rows. The rest of a key is the cells of
// the key columns, and its value is the cells of the whole row.
func OutputPrefix(entity string) []byte { return fmt.Appendf(nil, "%c%s/", outputPrefix, entity) }

// WorkingPrefix starts the keys of what an entity's operators remember.
func WorkingPrefix(entity string) []byte { return fmt.Appendf(nil, "%c%s/", workingPrefix, entity) }

// PrefixEnd returns the first key after all that have a prefix.
func PrefixEnd(prefix []byte) []byte {
	end := slices.Clone(prefix)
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
	dst = binary.AppendUvarint(dst, uint64(len(text))+1)
	return append(dst, text...)
}

// splitCells reads what AppendCell wrote. The cells are parts of data.
func splitCells(data []byte) ([][]byte, error) {
	var cells [][]byte
	for len(data) > 0 {
		sizePlusOne, n := binary.Uvarint(data)
		if n <= 0 || sizePlusOne > uint64(len(data)-n)+1 {
			return nil, errors.New("hot store: an entity's row is damaged")
		}
		data = data[n:]

		var cell []byte
		if sizePlusOne > 0 {
			cell = data[:sizePlusOne-1]
			data = data[len(cell):]
		}
		cells = append(cells, cell)
	}
	return cells, nil
}

// Entities returns the stored entities by name.
func (v *View) Entities() (map[string]Entity, error) {
	all := map[string]Entity{}
	err := v.each([]byte{entityPrefix}, []byte{entityPrefix + 1}, func(_, value []byte) (bool, error) {
		var e Entity
		if err := json.Unmarshal(value, &e); err != nil {
			return false, err
		}
		all[e.Name] = e
		return true, nil
	})
	return all, err
}

// EntityRows passes an entity's rows to take, from a key on and for as long as
// take wants more. The key and the cells are valid only during the call.
func (v *View) EntityRows(entity string, from []byte, take func(key []byte, cells [][]byte) (more bool, err error)) error {
	prefix := OutputPrefix(entity)
	return v.each(slices.Concat(prefix, from), PrefixEnd(prefix), func(key, value []byte) (bool, error) {
		cells, err := splitCells(value)
		if err != nil {
			return false, err
		}
		return take(key[len(prefix):], cells)
	})
}

// Writes gathers an entity's keys and values until SetEntity makes them part of a change.
type Writes struct {
	*pebble.Batch
	// Reader shows the store. It shows the writes too if they were asked to be readable.
	Reader pebble.Reader
}

// NewWrites starts some writes. Readable ones are slower to make.
func (s *Store) NewWrites(readable bool) Writes {
	if readable {
		batch := s.db.NewIndexedBatch()
		return Writes{Batch: batch, Reader: batch}
	}
	return Writes{Batch: s.db.NewBatch(), Reader: s.db}
}

// Reserve makes room for a large number of bytes, if nothing has been written yet.
func (w Writes) Reserve(size int) {
	if !w.Empty() || w.Indexed() || size <= 1<<20 {
		return
	}
	roomy := append(make([]byte, 0, size), w.Repr()...)
	_ = w.SetRepr(roomy) // A batch's own header is valid.
}

// Value returns a copy of a value, or nil if there is none.
func (w Writes) Value(key []byte) ([]byte, error) { return get(w.Reader, key) }

// SetEntity stores an entity with its writes, if it has any. The change takes the writes over.
func (c *Change) SetEntity(e Entity, writes Writes) {
	e.Version = c.journal(e.Name, writes.Batch)
	if writes.Batch != nil {
		c.merge(writes.Batch)
	}

	record, err := json.Marshal(e)
	c.note(err)
	c.set(entityKey(e.Name), record)
}

// merge copies the smaller of two batches into the larger. That may reorder the
// writes, which is safe because no key is in both.
func (c *Change) merge(other *pebble.Batch) {
	if other.Len() > c.batch.Len() {
		c.batch, other = other, c.batch
	}
	c.note(c.batch.Apply(other, nil))
	c.note(other.Close())
}

// DropEntity removes all that is stored of an entity.
func (c *Change) DropEntity(name string) {
	c.deletePrefix(OutputPrefix(name))
	c.deletePrefix(WorkingPrefix(name))
	c.deletePrefix(journalPrefixOf(name))
	c.delete(entityKey(name))
}
