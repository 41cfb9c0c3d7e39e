package hot

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math/rand/v2"

	"github.com/cockroachdb/pebble/v2"
)

// An entity's journal lists the keys that its latest versions changed, so that a
// feed can send those rows alone instead of comparing the whole entity.
//
// A version is a random number, apart from its lowest bits, which count up and
// choose a slot in a ring. The slot holds that version, the one after it, and the
// keys that changed between them. A reader follows these links from the version
// that it has. If a link is missing, because its slot has been used again or the
// change was too large to list, the reader must copy the entity afresh. Since
// versions are random, one from a lost or rebuilt store matches no link.
const (
	journalPrefix = 'j'
	journalSlots  = 1024
	// maxJournalEntry is passed by a backfill's large commits, which no feed would want key by key.
	maxJournalEntry = 512 << 10
	// journalHeader is the size of the two versions that start an entry.
	journalHeader = 16
)

func journalPrefixOf(entity string) []byte { return fmt.Appendf(nil, "%c%s/", journalPrefix, entity) }

func journalKey(entity string, version uint64) []byte {
	return binary.BigEndian.AppendUint16(journalPrefixOf(entity), uint16(version%journalSlots))
}

// journal notes which of an entity's rows some writes change, and returns the
// version that the entity has after them. The writes may be nil.
func (c *Change) journal(entity string, writes *pebble.Batch) uint64 {
	previous := c.storedVersion(entity)
	keys, fits := changedKeys(entity, writes)
	if previous != 0 && fits && len(keys) == 0 {
		return previous
	}

	next := rand.Uint64()/journalSlots*journalSlots + (previous+1)%journalSlots
	if previous != 0 && fits {
		entry := binary.BigEndian.AppendUint64(nil, previous)
		entry = binary.BigEndian.AppendUint64(entry, next)
		c.note(c.batch.Set(journalKey(entity, previous), append(entry, keys...), nil))
	}
	return next
}

// storedVersion returns zero if the entity is new, or was last stored without a version.
func (c *Change) storedVersion(entity string) uint64 {
	record, err := get(c.store.db, entityKey(entity))
	if record == nil {
		c.note(err)
		return 0
	}

	var stored struct{ Version uint64 }
	c.note(json.Unmarshal(record, &stored))
	return stored.Version
}

// changedKeys returns, as cells, the keys of the entity's rows that some writes set or delete.
func changedKeys(entity string, writes *pebble.Batch) (keys []byte, fits bool) {
	if writes == nil {
		return nil, true
	}

	prefix := OutputPrefix(entity)
	reader := writes.Reader()
	for len(keys) <= maxJournalEntry {
		_, key, _, more, err := reader.Next()
		if !more {
			return keys, err == nil
		}
		if key, isRow := bytes.CutPrefix(key, prefix); isRow {
			keys = AppendCell(keys, key)
		}
	}
	return nil, false
}

// EntityChanges returns the version of an entity that came after a given one, and
// the keys of the rows that it changed. The version is zero if that is no longer known.
func (v *View) EntityChanges(entity string, version uint64) (next uint64, keys [][]byte, err error) {
	entry, err := get(v.reader, journalKey(entity, version))
	if len(entry) < journalHeader || binary.BigEndian.Uint64(entry) != version {
		return 0, nil, err
	}

	keys, err = splitCells(entry[journalHeader:])
	return binary.BigEndian.Uint64(entry[8:]), keys, err
}

// EntityRow returns the cells of an entity's row, or nil if no row has the key.
func (v *View) EntityRow(entity string, key []byte) ([][]byte, error) {
	row, err := get(v.reader, append(OutputPrefix(entity), key...))
	if row == nil {
		return nil, err
	}
	return splitCells(row)
}

// KeyCells returns the values that a key of an entity's row is made of.
func KeyCells(key []byte) ([][]byte, error) { return splitCells(key) }
