package entity

import (
	"context"
	"log/slog"
	"slices"

	"github.com/mynah-indexer/mynah/indexer/hot"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
)

const (
	// Budget is the memory from which changes should be stored.
	Budget = 48 << 20
	// maxUnstoredRows bounds what a restart has to apply again.
	maxUnstoredRows = 4_000_000
)

// Set is a nest's entities in one dataset's hot store. One without entities does nothing.
type Set struct {
	Log *slog.Logger

	entities []*entity
	store    *hot.Store
	// first is the dataset's first block.
	first        uint64
	unstoredRows int
	// err is a failure of the store, after which what is in memory must not be stored.
	err error
}

// Compile prepares a nest's entities, or refuses them.
func Compile(ctx context.Context, n *nest.Nest) (*Set, error) {
	s := &Set{Log: slog.New(slog.DiscardHandler)}
	for _, declared := range n.Entities {
		p, err := compile(ctx, n, declared)
		if err != nil {
			return nil, err
		}
		s.entities = append(s.entities, &entity{program: p})
	}
	return s, nil
}

// Attach resumes the entities that a store holds, given the dataset's first block and the first
// that it lacks. It drops those that were removed or changed, or that have had other blocks.
func (s *Set) Attach(store *hot.Store, first, next uint64) error {
	s.store = store
	s.first = first
	stale, err := store.Entities()
	if err != nil {
		return err
	}

	for _, e := range s.entities {
		e.startOver(first)
		if stored := stale[e.name()]; e.canResume(stored, next) {
			e.record = stored
			e.program.isFresh = stored.At.IsZero()
			delete(stale, e.name())
		}
	}
	if len(stale) == 0 {
		return nil
	}

	change := store.Begin()
	for name := range stale {
		change.DropEntity(name)
	}
	return change.Commit(true)
}

// Reset has the next CatchUp build anew the entities that read any of some tables.
func (s *Set) Reset(change *hot.Change, changed func(*rows.Schema) bool) {
	for _, e := range s.entities {
		if e.program.reads(changed) {
			change.DropEntity(e.name())
			e.startOver(s.first)
		}
	}
}

// Revive is Reset for the entities that were faulted by a block which is being taken back.
func (s *Set) Revive(change *hot.Change, from uint64) {
	for _, e := range s.entities {
		if e.isFaulted() && (e.hasNewFault || e.record.FaultBlock >= from) {
			change.DropEntity(e.name())
			e.startOver(s.first)
		}
	}
}

// Behind reports whether CatchUp has anything to do.
func (s *Set) Behind() bool { return slices.ContainsFunc(s.entities, (*entity).isBehind) }

// CatchUp brings every entity to the end of a snapshot, which is nil if the dataset has no block yet.
func (s *Set) CatchUp(ctx context.Context, snap *snapshot.Snapshot) error {
	for _, e := range s.entities {
		if !e.isBehind() {
			continue
		}
		e.isLive = true
		if snap == nil || e.record.Next == snap.Next {
			continue
		}

		s.Log.Info("building an entity from the dataset's rows", "entity", e.name(), "from", e.record.Next, "to", snap.Next-1)
		if err := s.build(ctx, e, snap); err != nil {
			e.discard()
			e.isLive = false
			return err
		}
	}
	return nil
}

// build passes a snapshot's rows through one entity, from its next block on.
func (s *Set) build(ctx context.Context, e *entity, snap *snapshot.Snapshot) error {
	alone := &Set{Log: s.Log, entities: []*entity{e}, store: s.store, first: s.first}
	isRead := func(table *rows.Schema) bool {
		return e.program.reads(func(scanned *rows.Schema) bool { return scanned.Name == table.Name })
	}

	return snap.Read(e.record.Next, snap.Next-1, isRead, func(batch *rows.Batch) error {
		if batch.From < snap.Unfinal {
			if err := alone.ApplyFinal(batch, batch.From, min(batch.To, snap.Unfinal-1)); err != nil {
				return err
			}
		}
		if batch.To >= snap.Unfinal {
			if err := alone.Apply(batch, max(batch.From, snap.Unfinal), batch.To, 1); err != nil {
				return err
			}
		}

		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case alone.Due() || batch.To+1 == snap.Next:
			return alone.Commit(batch.To + 1)
		}
		return nil
	})
}

// Apply passes a batch's blocks from to to through the entities, with a weight of 1, or of -1 to take them back.
func (s *Set) Apply(batch *rows.Batch, from, to uint64, weight int64) error {
	return s.apply(batch, from, to, weight, false)
}

// ApplyFinal adds blocks as Apply does, but they can never be taken back. That spares min and max from storing every value.
func (s *Set) ApplyFinal(batch *rows.Batch, from, to uint64) error {
	return s.apply(batch, from, to, 1, true)
}

func (s *Set) apply(batch *rows.Batch, from, to uint64, weight int64, areFinal bool) error {
	for _, e := range s.entities {
		e.program.inFinalRows = areFinal
		for _, read := range e.program.scans {
			if !e.isLive {
				break
			}
			if err := s.applyScan(e, read, batch.Tables[read.table], from, to, weight); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Set) applyScan(e *entity, read *scan, table *rows.Table, from, to uint64, weight int64) error {
	lo, hi := table.Between(from, to)
	s.unstoredRows += hi - lo

	read.current = table
	err := s.attempt(e, to, func() {
		for read.row = lo; read.row < hi; read.row++ {
			read.emit(weight)
		}
	})
	read.current = nil

	if e.hasNewFault && read.row < hi {
		e.record.FaultBlock = table.Blocks()[read.row]
	}
	return err
}

// attempt runs an entity's operators. If they fault, that is put down to the given block, and stops that entity alone.
func (s *Set) attempt(e *entity, block uint64, work func()) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case storeFailure:
			s.err = cause.err
			err = cause.err
		case fault:
			e.discard()
			e.record.Fault = string(cause)
			e.record.FaultBlock = block
			e.isLive = false
			e.hasNewFault = true
			s.Log.Error("an entity is faulted; indexing goes on", "entity", e.name(), "block", block, "because", string(cause))
		default:
			panic(cause)
		}
	}()

	if !e.hasWrites() {
		e.program.writes = s.store.NewWrites(e.program.rereads)
	}
	work()
	return nil
}

// Unstored reports whether there may be anything to flush.
func (s *Set) Unstored() bool {
	return slices.ContainsFunc(s.entities, func(e *entity) bool { return e.hasWrites() || e.hasNewFault })
}

// Due reports whether the changes so far should be stored soon.
func (s *Set) Due() bool {
	size := 0
	for _, e := range s.entities {
		size += e.unstoredBytes()
	}
	return size >= Budget || s.unstoredRows >= maxUnstoredRows
}

// Flush adds the changes so far, which must be those of the blocks below next, to a change of the store.
func (s *Set) Flush(change *hot.Change, next uint64) error {
	if s.err != nil {
		return s.err
	}

	for _, e := range s.entities {
		if e.isLive {
			if err := s.attempt(e, max(next, 1)-1, func() { e.flush(next) }); err != nil {
				return err
			}
		}
		if e.isLive || e.hasNewFault {
			change.SetEntity(e.record, e.program.writes)
		}
		e.program.writes = hot.Writes{}
		e.hasNewFault = false
	}

	s.unstoredRows = 0
	return nil
}

// Commit is Flush into a change of its own.
func (s *Set) Commit(next uint64) error {
	if len(s.entities) == 0 {
		return nil
	}

	change := s.store.Begin()
	if err := s.Flush(change, next); err != nil {
		return err
	}
	return change.Commit(true)
}
