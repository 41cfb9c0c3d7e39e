package snapshot

import (
	"errors"
	"fmt"

	"github.com/mynah-indexer/mynah/indexer/hot"
	"github.com/mynah-indexer/mynah/indexer/nest"
)

var (
	// ErrUnavailable means that an entity has not been built for these rows.
	ErrUnavailable = errors.New("is unavailable")
	// ErrFaulted means that an entity has stopped.
	ErrFaulted = errors.New("is faulted")
)

// Entity is one of the nest's entities as the snapshot has it.
type Entity struct {
	hot.Entity
	// Key names the columns that tell its rows apart.
	Key []string
	// Err says why it cannot be read.
	Err error
}

// Entities returns the nest's entities, in its order. One may be behind the snapshot's last block.
func (s *Snapshot) Entities() ([]Entity, error) {
	n := s.source.Nest
	if n == nil || len(n.Entities) == 0 {
		return nil, nil
	}

	var stored map[string]hot.Entity
	if s.Hot != nil {
		var err error
		stored, err = s.Hot.Entities()
		if err != nil {
			return nil, err
		}
	}

	var all []Entity
	for _, declared := range n.Entities {
		all = append(all, s.entity(declared, stored[declared.Name]))
	}
	return all, nil
}

func (s *Snapshot) entity(declared nest.Entity, stored hot.Entity) Entity {
	const remedy = "`mynah backfill` and `mynah run` build it from the dataset's own rows"

	e := Entity{Entity: stored, Key: declared.Key}
	switch {
	case stored.Definition != declared.Definition():
		e.Entity = hot.Entity{Name: declared.Name}
		e.Err = fmt.Errorf("entity %s %w: it is new or changed; %s", e.Name, ErrUnavailable, remedy)
	case stored.Fault != "":
		e.Err = fmt.Errorf("entity %s %w since block %d: %s; change it in %s to have it built again",
			e.Name, ErrFaulted, e.FaultBlock, e.Fault, nest.EntitiesFile)
	case stored.Next <= s.From || stored.Next > s.Next:
		e.Err = fmt.Errorf("entity %s %w: it is still being built; %s", e.Name, ErrUnavailable, remedy)
	}
	return e
}
