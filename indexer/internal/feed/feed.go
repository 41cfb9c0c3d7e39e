// Package feed turns successive snapshots of a dataset into a series of changes,
// from which a consumer can keep an exact copy of some tables and entities.
//
// The dataset keeps no log of its rows' changes, and knows nothing of its
// consumers. Instead, a cursor says what the consumer has, and each step
// compares that with a new snapshot:
//
//   - Blocks that were not final when they were sent can be replaced by a reorg.
//     The feed remembers a hash of each one's rows, and the cursor holds the sum
//     of those hashes. A running feed therefore finds the first block that
//     differs, while a resumed one takes back all blocks that were not final.
//   - Final blocks change only through a rewind or a late document. The dataset
//     lists those revisions, and the cursor counts how many it has seen.
//   - A changed nest can change the rows of any block. The cursor names the nest,
//     and if that differs, all rows are taken back and sent again.
//   - An entity has a version, and the hot store lists the keys that its latest
//     versions changed. A consumer that is further behind gets all rows again.
//
// Every event carries the cursor that holds once the event has been applied. A
// consumer that stores the two together can stop at any moment, and will see no
// gap and no duplicate when it resumes.
//
// A step copies what it reads and releases its snapshot, so a slow consumer
// holds nothing that the writer needs.
package feed

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
)

var (
	// ErrCursor means that a cursor is malformed, or was made from other data.
	ErrCursor = errors.New("that is no cursor of this dataset")
	// ErrNotHeld means that a feed would start outside the dataset's blocks.
	ErrNotHeld = errors.New("is not held")
	// ErrNoTable means that a name is neither a table's nor an entity's.
	ErrNoTable = errors.New("there is no table or entity")
)

// Kind says what an event asks the consumer to do.
type Kind string

// Package indexer documents the kinds for users.
const (
	Rows     Kind = "rows"
	Reorg    Kind = "reorg"
	Reset    Kind = "reset"
	Update   Kind = "update"
	Progress Kind = "progress"
)

// Event is one change. Its rows are never modified or reused.
type Event struct {
	Kind  Kind
	Block uint64
	// Runs are the rows of a Rows event, table by table.
	Runs []Run
	// Entity is the subject of a Reset or an Update. Set has the Update's new
	// and changed rows, and Removed has the keys of those that are gone.
	Entity       *Shape
	Set, Removed *rows.Table

	Cursor string
}

// Run is the rows Lo to Hi-1 of a table.
type Run struct {
	Table  *rows.Table
	Lo, Hi int
}

// Step is what one look at the dataset found.
type Step struct {
	// Events always ends with a Progress.
	Events []Event
	// Next is the first block that the consumer lacks, and Unfinal the first that can still change.
	Next, Unfinal uint64
	// More says that another step would find more at once.
	More bool
	// Blocked, if set, says why the consumer cannot be brought further. The events still hold.
	Blocked error
}

// Feed is one consumer's feed. It is not safe for concurrent use.
type Feed struct {
	source *snapshot.Source
	names  []string
	// readAhead is about how many sealed rows are read at a time.
	readAhead uint64

	cursor string
	// state is nil until the first step has resolved the cursor.
	state *state
}

// New returns a feed of the named tables and entities from a cursor on.
// With no names, it carries every table.
func New(source *snapshot.Source, cursor string, names []string, readAhead uint64) *Feed {
	return &Feed{source: source, names: names, readAhead: readAhead, cursor: cursor}
}

// Step reads the next changes. If it fails, the feed stays where it was.
func (f *Feed) Step(ctx context.Context) (Step, error) {
	// Revisions are read before the snapshot is taken, so that rows are never
	// older than what the cursor says of them.
	revisions, err := f.source.Revisions()
	if err != nil {
		return Step{}, err
	}

	var s *stepper
	err = f.source.With(ctx, func(snap *snapshot.Snapshot) error {
		s, err = f.begin(snap, len(revisions))
		if err != nil {
			return err
		}
		return s.run(revisions)
	})
	if err != nil {
		return Step{}, err
	}

	f.state = &s.state
	return s.step, nil
}

// begin prepares a step. It works on a copy of the state, since a failed read is tried again.
func (f *Feed) begin(snap *snapshot.Snapshot, revisions int) (*stepper, error) {
	s := &stepper{snap: snap, readAhead: f.readAhead}
	if err := s.choose(f.names); err != nil {
		return nil, err
	}

	if f.state != nil {
		s.state = f.state.clone()
		return s, nil
	}

	start, err := resolve(f.cursor, snap, revisions)

	// The consumer may drop its copy of an entity that it no longer asks for, so the cursor forgets it.
	start.entities = slices.DeleteFunc(start.entities, func(e entityPosition) bool { return !slices.Contains(f.names, e.name) })
	s.state = state{position: start}
	return s, err
}

// state is all that a feed remembers between steps.
type state struct {
	position position
	// marks has an entry for each block from position.unfinal on that has rows.
	// After resuming it is not known, and marksKnown is false.
	marks      []mark
	marksKnown bool
	// epoch is that of the hot store when marks was last found to be true.
	epoch uint64
	// witnessed says that position.witness has been found in this dataset.
	witnessed bool
}

func (s state) clone() state {
	s.marks = slices.Clone(s.marks)
	s.position.entities = slices.Clone(s.position.entities)
	return s
}

// stepper makes one step from one snapshot.
type stepper struct {
	snap      *snapshot.Snapshot
	readAhead uint64
	tables    map[*rows.Schema]bool
	entities  []snapshot.Entity

	state state
	step  Step
	// size is the logical size of the rows read so far.
	size    int
	scratch []byte
}

// choose finds the named tables and entities in the snapshot.
func (s *stepper) choose(names []string) error {
	s.tables = map[*rows.Schema]bool{}
	if len(names) == 0 {
		for _, schema := range s.snap.Schemas {
			s.tables[schema] = true
		}
	}

	entities, err := s.snap.Entities()
	if err != nil {
		return err
	}
	for _, name := range names {
		table := s.snap.TableIndex(name)
		entity := slices.IndexFunc(entities, func(e snapshot.Entity) bool { return e.Name == name })
		switch {
		case table >= 0:
			s.tables[s.snap.Schemas[table]] = true
		case entity >= 0:
			s.entities = append(s.entities, entities[entity])
		default:
			return fmt.Errorf("%w %.100q", ErrNoTable, name)
		}
	}
	return nil
}

func (s *stepper) run(revisions []uint64) error {
	if err := s.addTables(revisions); err != nil {
		return err
	}

	// Entities wait until the tables have caught up, so that both are as of one block.
	if s.state.position.next == s.snap.Next {
		if err := s.addEntities(); err != nil {
			return err
		}
	}
	if s.step.More {
		s.step.Blocked = nil
	}

	at := s.state.position
	s.step.Next = at.next
	s.step.Unfinal = at.unfinal
	s.emit(Event{Kind: Progress, Block: max(at.next, 1) - 1})
	return nil
}

func (s *stepper) addTables(revisions []uint64) error {
	if len(s.tables) == 0 {
		s.state.position.next = s.snap.Next
		s.state.position.unfinal = s.snap.Unfinal
		return nil
	}

	s.checkNest()
	s.applyRevisions(revisions)
	if err := s.checkWitness(); err != nil {
		return err
	}
	if err := s.checkUnfinal(); err != nil {
		return err
	}
	return s.addBlocks()
}

// emit adds an event, whose effect the state must already show.
func (s *stepper) emit(event Event) {
	s.scratch = s.state.position.appendText(s.scratch[:0])
	event.Cursor = string(s.scratch)
	s.step.Events = append(s.step.Events, event)
}
