package ingest

import (
	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/hot"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/segment"
)

// sink stores batches, straight into segments or by way of the hot store.
type sink struct {
	writer  *segment.Writer
	journal indexer.Journal
	// hot is set on the hot path, and on any other if a hot run left rows behind.
	hot    *hot.Store
	viaHot bool
	// What the hot store holds beyond the writer.
	rows, bytes uint64
}

func (d *Dataset) newSink(journal indexer.Journal, path Path) (*sink, error) {
	if path == Hot {
		if err := d.openHot(); err != nil {
			return nil, err
		}
	}
	writer, err := segment.NewWriter(d.Sealed, journal, d.nest, path == Pipelined)
	if err != nil {
		return nil, err
	}
	return &sink{writer: writer, journal: journal, hot: d.hot, viaHot: path == Hot}, nil
}

func (s *sink) write(batch *rows.Batch) error {
	if !s.viaHot {
		if err := s.drain(batch.To); err != nil {
			return err
		}
		return s.writer.Append(batch)
	}
	if err := s.journal.Sync(batch.To + 1); err != nil {
		return err
	}
	if err := s.hot.Append(batch); err != nil {
		return err
	}
	s.rows, s.bytes = s.rows+uint64(batch.Len()), s.bytes+uint64(batch.Size())
	if !s.writer.WouldCut(s.rows, s.bytes, batch.To) {
		return nil
	}
	if err := s.drain(batch.To); err != nil {
		return err
	}
	return s.hot.DropBelow(s.writer.Committed())
}

// drain moves the hot rows up to a block on to the writer.
func (s *sink) drain(through uint64) error {
	if s.hot == nil || s.writer.Next() >= min(through+1, s.hot.Next()) {
		return nil
	}
	s.rows, s.bytes = 0, 0
	return s.hot.Read(s.writer.Next(), min(through, s.hot.Next()-1), s.writer.Append)
}
