package ingest

import (
	"cmp"
	"sync"

	"github.com/mynah-indexer/mynah/indexer/env"
	"github.com/mynah-indexer/mynah/indexer/hot"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/segment"
)

// sink stores batches, straight into segments or by way of the hot store, and passes them through the entities.
type sink struct {
	*Dataset
	writer  *segment.Writer
	journal env.Journal
	path    Path
	// next is the first block that the entities have not had.
	next uint64
	// What the hot store holds beyond the writer.
	rows, bytes uint64
}

func (d *Dataset) newSink(journal env.Journal, path Path) (*sink, error) {
	if path == Hot {
		if err := d.OpenHot(); err != nil {
			return nil, err
		}
	}
	next := d.Resume().Next
	writer, err := segment.NewWriter(d.Sealed, journal, d.nest, path == Pipelined)
	if err != nil {
		return nil, err
	}
	return &sink{Dataset: d, writer: writer, journal: journal, path: path, next: next}, nil
}

func (s *sink) write(batch *rows.Batch) error {
	if s.path != Hot {
		if err := s.drain(batch.To); err != nil {
			return err
		}
		return s.seal(batch)
	}
	if err := s.journal.Sync(batch.To + 1); err != nil {
		return err
	}
	change := s.hot.Begin()
	change.Append(batch, nil)
	if err := s.commit(change, batch, false); err != nil {
		return err
	}
	s.rows, s.bytes = s.rows+uint64(batch.Len()), s.bytes+uint64(batch.Size())
	if !s.writer.WouldCut(s.rows, s.bytes, batch.To) {
		return nil
	}
	return s.sealFinal()
}

// commit makes a change that appends a batch, with the entities' part in it if that is asked for or due.
func (s *sink) commit(change *hot.Change, batch *rows.Batch, entities bool) error {
	if err := s.Sealed.Claim(); err != nil {
		return err
	}
	s.next = batch.To + 1
	err := s.entities.Apply(batch, batch.From, batch.To, 1)
	if err == nil && (entities || s.entities.Due()) {
		err = s.entities.Flush(change, s.next)
	}
	if err != nil {
		return err
	}
	return change.Commit(true)
}

// seal hands a batch to the writer. The entities are stored only at a committed cut, so that no crash leaves them ahead of the rows.
func (s *sink) seal(batch *rows.Batch) error {
	through, due := batch.To, false
	if s.entities.Due() {
		if through, due = s.writer.LastCut(batch); !due {
			through = batch.To
		}
	}
	var applyErr error
	var applying sync.WaitGroup
	apply := func() { applyErr = s.entities.Apply(batch, batch.From, through, 1) }
	if s.next = batch.To + 1; s.path == Pipelined && len(s.nest.Entities) > 0 {
		applying.Go(apply)
	} else {
		apply()
	}
	err := s.writer.Append(batch)
	if applying.Wait(); err != nil || applyErr != nil || !due {
		return cmp.Or(err, applyErr)
	}
	if err := s.writer.Settle(); err != nil {
		return err
	}
	if err := s.entities.Commit(through + 1); err != nil {
		return err
	}
	return s.entities.Apply(batch, through+1, batch.To, 1)
}

// drain moves the final hot rows up to a block on to the writer.
func (s *sink) drain(through uint64) error {
	if s.hot == nil || s.writer.Next() >= min(through+1, s.hot.Unfinal) {
		return nil
	}
	s.rows, s.bytes = 0, 0
	return s.hot.Read(s.nest.Tables, s.writer.Next(), min(through, s.hot.Unfinal-1), s.writer.Append)
}

// sealFinal moves all final hot rows on to the writer, and drops those that it has committed.
func (s *sink) sealFinal() error {
	if err := s.drain(MaxBlock); err != nil {
		return err
	}
	return s.hot.DropBelow(s.writer.Committed())
}

// finish commits every whole cut and, if asked, all else up to a block.
func (s *sink) finish(keepTail bool, through uint64) (err error) {
	if keepTail {
		err = s.drain(through)
	}
	if err = cmp.Or(s.writer.Finish(keepTail && err == nil), err); err != nil || !keepTail && s.path != Hot {
		return err
	}
	return s.entities.Commit(s.next)
}
