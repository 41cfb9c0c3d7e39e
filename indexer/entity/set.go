package entity

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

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
	first    uint64
	unstored int
	// err is a failure of the store, after which what is in memory must not be stored.
	err error
}

type entity struct {
	*program
	stored hot.Entity
	// live says that it has had every block so far, and takes the next.
	live bool
	// faulted is a fault that has not been stored yet.
	faulted bool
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

// Attach takes up what a store holds, given the dataset's first block and the first that it
// lacks. It drops the entities that were removed or changed, or that have had other blocks.
func (s *Set) Attach(store *hot.Store, first, next uint64) error {
	stored, err := store.Entities()
	if s.store, s.first = store, first; err != nil {
		return err
	}
	var stale []string
	for _, e := range s.entities {
		if e.stored = stored[e.Name]; e.stored.Definition == e.Definition() && e.stored.Next <= next && e.stored.FaultBlock < max(next, 1) {
			delete(stored, e.Name)
		} else {
			e.stored = s.blank(e)
		}
		e.fresh, e.live = e.stored.At.IsZero(), false
	}
	for name := range stored {
		stale = append(stale, name)
	}
	if len(stale) == 0 {
		return nil
	}
	change := store.Begin()
	for _, name := range stale {
		change.DropEntity(name)
	}
	return change.Commit(true)
}

func (s *Set) blank(e *entity) hot.Entity {
	return hot.Entity{Name: e.Name, Definition: e.Definition(), Columns: e.columns, Next: s.first}
}

// Reset has the entities that read any of some tables built anew by the next CatchUp.
func (s *Set) Reset(change *hot.Change, changed func(*rows.Schema) bool) {
	for _, e := range s.entities {
		if slices.ContainsFunc(e.scans, func(read *scan) bool { return changed(e.schemas[read.table]) }) {
			s.reset(change, e)
		}
	}
}

// Revive is Reset for those that were faulted by a block which is being taken back.
func (s *Set) Revive(change *hot.Change, from uint64) {
	for _, e := range s.entities {
		if e.stored.Fault != "" && (e.faulted || e.stored.FaultBlock >= from) {
			s.reset(change, e)
		}
	}
}

func (s *Set) reset(change *hot.Change, e *entity) {
	e.discard()
	change.DropEntity(e.Name)
	e.stored, e.fresh, e.live, e.faulted = s.blank(e), true, false, false
}

func (e *entity) discard() {
	for _, g := range e.groupings {
		g.discard()
	}
	if e.output.discard(); e.writes.Batch != nil {
		_ = e.writes.Close() // it was never committed
	}
	e.writes = hot.Writes{}
}

// Behind reports whether CatchUp has anything to do.
func (s *Set) Behind() bool {
	return slices.ContainsFunc(s.entities, func(e *entity) bool { return !e.live && e.stored.Fault == "" })
}

// CatchUp brings every entity to the end of a snapshot, which is nil if the dataset has no block yet.
func (s *Set) CatchUp(ctx context.Context, snap *snapshot.Snapshot) error {
	for _, e := range s.entities {
		if e.live || e.stored.Fault != "" {
			continue
		}
		if e.live = true; snap == nil || e.stored.Next == snap.Next {
			continue
		}
		s.Log.Info("building an entity from the dataset's rows", "entity", e.Name, "from", e.stored.Next, "to", snap.Next-1)
		alone := Set{Log: s.Log, entities: []*entity{e}, store: s.store, first: s.first}
		reads := func(table *rows.Schema) bool {
			return slices.ContainsFunc(e.scans, func(read *scan) bool { return e.schemas[read.table].Name == table.Name })
		}
		if err := snap.Read(e.stored.Next, snap.Next-1, reads, func(batch *rows.Batch) error {
			if err := alone.Apply(batch, batch.From, batch.To, 1); err != nil || ctx.Err() != nil {
				return cmp.Or(err, context.Cause(ctx))
			} else if alone.Due() || batch.To+1 == snap.Next {
				return alone.Commit(batch.To + 1)
			}
			return nil
		}); err != nil {
			e.discard()
			e.live = false
			return err
		}
	}
	return nil
}

// attempt runs an entity's operators. A fault stops that entity alone.
func (s *Set) attempt(e *entity, block uint64, work func()) (err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case failure:
			err, s.err = r.error, r.error
		case fault:
			e.discard()
			e.stored.Fault, e.stored.FaultBlock, e.live, e.faulted = string(r), block, false, true
			s.Log.Error("an entity is faulted; indexing goes on", "entity", e.Name, "block", block, "because", string(r))
		default:
			panic(r)
		}
	}()
	if e.writes.Batch == nil {
		e.writes = s.store.NewWrites(e.rereads)
	}
	work()
	return nil
}

// Apply passes a batch's blocks from to to through the entities, with a weight of 1, or of -1 to take them back.
func (s *Set) Apply(batch *rows.Batch, from, to uint64, weight int64) (err error) {
	for _, e := range s.entities {
		for i := 0; i < len(e.scans) && e.live && err == nil; i++ {
			read := e.scans[i]
			read.current = batch.Tables[read.table]
			lo, hi := read.current.Between(from, to)
			s.unstored += hi - lo
			err = s.attempt(e, to, func() {
				for read.row = lo; read.row < hi; read.row++ {
					read.emit(weight)
				}
			})
			if read.current = nil; e.faulted && read.row < hi {
				e.stored.FaultBlock = batch.Tables[read.table].Blocks()[read.row]
			}
		}
	}
	return err
}

// Unstored reports whether there may be anything to flush.
func (s *Set) Unstored() bool {
	return slices.ContainsFunc(s.entities, func(e *entity) bool { return e.writes.Batch != nil || e.faulted })
}

// Due reports whether the changes so far should be stored soon.
func (s *Set) Due() bool {
	size := 0
	for _, e := range s.entities {
		for _, g := range e.groupings {
			size += g.bytes
		}
		if size += e.output.bytes; e.writes.Batch != nil {
			size += 2 * e.writes.Len()
		}
	}
	return size >= Budget || s.unstored >= maxUnstoredRows
}

// Flush adds the changes so far, which must be those of the blocks below next, to a change of the store.
func (s *Set) Flush(change *hot.Change, next uint64) error {
	if s.err != nil {
		return s.err
	}
	for _, e := range s.entities {
		if e.live {
			if err := s.attempt(e, max(next, 1)-1, func() { e.flush(next) }); err != nil {
				return err
			}
		}
		if e.live || e.faulted {
			change.SetEntity(e.stored, e.writes)
		}
		e.writes, e.faulted = hot.Writes{}, false
	}
	s.unstored = 0
	return nil
}

func (e *entity) flush(next uint64) {
	for _, g := range e.groupings {
		if g.changed != nil { // growing by steps would double the memory of a large flush
			e.writes.Reserve(g.bytes)
			e.output.changes = slices.Grow(e.output.changes, g.changed.Len())
		}
		g.flush()
	}
	count := e.stored.Rows + uint64(e.output.flush())
	if count > e.MaxRows {
		panic(fault(fmt.Sprintf("it has %d rows, and max_rows is %d", count, e.MaxRows)))
	}
	e.stored.Rows, e.stored.Next, e.stored.At, e.fresh = count, next, time.Now(), false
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
