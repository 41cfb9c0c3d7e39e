package entity

import (
	"slices"
	"time"

	"github.com/mynah-indexer/mynah/indexer/hot"
)

// entity is a program with its state in one hot store.
type entity struct {
	program *program
	// record is what the store will say of it after the next flush.
	record hot.Entity
	// isLive says that it has had every block so far, and takes the next.
	isLive bool
	// hasNewFault says that it has a fault which has not been stored yet.
	hasNewFault bool
}

func (e *entity) name() string { return e.program.declared.Name }

func (e *entity) isFaulted() bool { return e.record.Fault != "" }

// isBehind reports whether it has to be built from the dataset's rows before it can take a new block.
func (e *entity) isBehind() bool { return !e.isLive && !e.isFaulted() }

func (e *entity) hasWrites() bool { return e.program.writes.Batch != nil }

// canResume reports whether a stored record is of this entity, and of no block from next on.
func (e *entity) canResume(stored hot.Entity, next uint64) bool {
	isSame := stored.Definition == e.program.declared.Definition() && stored.Layout == layout
	return isSame && stored.Next <= next && stored.FaultBlock < max(next, 1)
}

// startOver forgets all rows, so that the entity is built anew from a block.
func (e *entity) startOver(first uint64) {
	e.discard()
	e.record = hot.Entity{Name: e.name(), Definition: e.program.declared.Definition(), Layout: layout, Columns: e.program.columns, Next: first}
	e.program.isFresh = true
	e.isLive = false
	e.hasNewFault = false
}

// discard forgets the changes since the last flush.
func (e *entity) discard() {
	p := e.program
	for _, g := range p.groupings {
		g.discard()
	}
	p.output.discard()

	if e.hasWrites() {
		_ = p.writes.Close() // it was never committed
	}
	p.writes = hot.Writes{}
}

// unstoredBytes estimates the memory of the changes since the last flush.
func (e *entity) unstoredBytes() int {
	p := e.program
	size := p.output.bytes
	for _, g := range p.groupings {
		size += g.bytes
	}

	// A batch is copied when it grows and when it is committed.
	if e.hasWrites() {
		size += 2 * p.writes.Len()
	}
	return size
}

// flush turns the changes, which are those of the blocks below next, into writes.
func (e *entity) flush(next uint64) {
	p := e.program
	for _, g := range p.groupings {
		// Growing by steps would double the memory of a large flush.
		if g.changed != nil {
			p.writes.Reserve(g.bytes)
			p.output.changes = slices.Grow(p.output.changes, g.changed.Len())
		}
		g.flush()
	}

	count := e.record.Rows + uint64(p.output.flush())
	if count > p.declared.MaxRows {
		faultf("it has %d rows, and max_rows is %d", count, p.declared.MaxRows)
	}

	e.record.Rows = count
	e.record.Next = next
	e.record.At = time.Now()
	p.isFresh = false
}
