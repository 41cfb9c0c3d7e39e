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
	// Err says why it cannot be read.
	Err error
}

// Entities returns the nest's entities, in its order. One may be behind the snapshot's last block.
func (s *Snapshot) Entities() (all []Entity, err error) {
	if s.source.Nest == nil || len(s.source.Nest.Entities) == 0 {
		return nil, nil
	}
	var stored map[string]hot.Entity
	if s.Hot != nil {
		if stored, err = s.Hot.Entities(); err != nil {
			return nil, err
		}
	}
	for _, declared := range s.source.Nest.Entities {
		all = append(all, s.entity(declared, stored[declared.Name]))
	}
	return all, nil
}

func (s *Snapshot) entity(declared nest.Entity, stored hot.Entity) Entity {
	const remedy = "`mynah backfill` and `mynah run` build it from the dataset's own rows"
	switch {
	case stored.Definition != declared.Definition():
		return Entity{hot.Entity{Name: declared.Name}, fmt.Errorf("entity %s %w: it is new or changed; %s", declared.Name, ErrUnavailable, remedy)}
	case stored.Fault != "":
		return Entity{stored, fmt.Errorf("entity %s %w since block %d: %s; change it in %s to have it built again", stored.Name, ErrFaulted, stored.FaultBlock, stored.Fault, nest.EntitiesFile)}
	case stored.Next <= s.From || stored.Next > s.Next:
		return Entity{stored, fmt.Errorf("entity %s %w: it is still being built; %s", stored.Name, ErrUnavailable, remedy)}
	}
	return Entity{Entity: stored}
}
