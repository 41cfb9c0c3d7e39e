package feed

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/mynah-indexer/mynah/indexer/snapshot"
)

// entityPosition is what a consumer has of an entity.
//
// A whole entity is copied a page at a time, in the order of its keys, and may
// change between pages. Each step therefore first brings the rows that were
// already copied up to the current version, and only then adds the next page.
type entityPosition struct {
	name string
	// version is zero if the consumer has nothing that can be built on.
	version uint64
	// While copying is set, the consumer has only the rows with keys below nextKey.
	copying bool
	nextKey []byte
}

func (p *entityPosition) covers(key []byte) bool {
	return !p.copying || bytes.Compare(key, p.nextKey) < 0
}

// addEntities brings the chosen entities up to date. One that cannot be read does not hold up the others.
func (s *stepper) addEntities() error {
	for _, entity := range s.entities {
		if entity.Err != nil {
			s.step.Blocked = errors.Join(s.step.Blocked, entity.Err)
			continue
		}
		if err := s.addEntity(entity); err != nil {
			return err
		}
	}
	return nil
}

func (s *stepper) addEntity(entity snapshot.Entity) error {
	at := s.state.position.entity(entity.Name)
	shape := ShapeOf(entity)

	// An entity that was stored without a version is known by when it was stored.
	current := cmp.Or(entity.Version, uint64(entity.At.UnixNano()))

	if err := s.followJournal(at, shape, current); err != nil {
		return err
	}
	if at.version == 0 {
		*at = entityPosition{name: entity.Name, version: current, copying: true}
		s.emit(Event{Kind: Reset, Block: shape.Block, Entity: shape})
	}
	if at.copying && at.version == current {
		if err := s.copyPage(at, shape); err != nil {
			return err
		}
	}

	if at.copying || at.version != current {
		s.step.More = true
	}
	return nil
}

// followJournal sends the rows that have changed since the consumer's version,
// or as many as make a step. It sets the version to zero if the journal cannot tell.
func (s *stepper) followJournal(at *entityPosition, shape *Shape, current uint64) error {
	changed := map[string]bool{}
	for size := 0; at.version != current && at.version != 0 && size < stepBytes; {
		next, keys, err := s.snap.Hot.EntityChanges(at.name, at.version)
		if err != nil {
			return err
		}
		at.version = next

		for _, key := range keys {
			if at.covers(key) {
				changed[string(key)] = true
				size += len(key)
			}
		}
	}
	if at.version == 0 || len(changed) == 0 {
		return nil
	}

	update := shape.newUpdate()
	for _, key := range slices.Sorted(maps.Keys(changed)) {
		cells, err := s.snap.Hot.EntityRow(at.name, []byte(key))
		if err != nil {
			return err
		}
		if cells == nil {
			err = shape.addKey(update.Removed, []byte(key))
		} else {
			err = shape.addRow(update.Set, cells)
		}
		if err != nil {
			return err
		}
	}
	s.emit(update)
	return nil
}

// copyPage sends the next rows of an entity that is being copied whole.
func (s *stepper) copyPage(at *entityPosition, shape *Shape) error {
	// A consumer that reads far ahead gets larger pages, since each step opens the hot store anew.
	pageBytes := max(stepBytes, 16*int(s.readAhead))

	update := shape.newUpdate()
	size := 0
	var nextKey []byte
	err := s.snap.Hot.EntityRows(at.name, at.nextKey, func(key []byte, cells [][]byte) (bool, error) {
		if size >= pageBytes {
			nextKey = bytes.Clone(key)
			return false, nil
		}
		for _, cell := range cells {
			size += len(cell) + 1
		}
		return true, shape.addRow(update.Set, cells)
	})
	if err != nil {
		return err
	}

	at.nextKey = nextKey
	at.copying = nextKey != nil
	if update.Set.Len() > 0 {
		s.emit(update)
	}
	return nil
}
