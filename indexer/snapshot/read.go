package snapshot

import (
	"sort"

	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/segment"
)

// Segments returns the files of a table that can hold rows of the blocks from to to.
func (s *Snapshot) Segments(table string, from, to uint64) []segment.Segment {
	if s.Sealed == nil || from > to {
		return nil
	}

	files := s.Sealed.Tables[table]
	first := sort.Search(len(files), func(i int) bool { return files[i].To >= from })
	end := sort.Search(len(files), func(i int) bool { return files[i].From > to })
	return files[first:end]
}

// CutAt returns the cut that holds a block, which must be sealed.
func (s *Snapshot) CutAt(block uint64) segment.Cut {
	cuts := s.Sealed.Cuts
	return cuts[sort.Search(len(cuts), func(i int) bool { return cuts[i].To >= block })]
}

// AllTables makes Read read every table.
func AllTables(*rows.Schema) bool { return true }

// Read passes the rows of the blocks from to to to take, in order, and at most a
// cut at a time. Tables that are not wanted may be left empty. A batch of hot
// rows is reused once take has returned; a batch of sealed rows is not.
func (s *Snapshot) Read(from, to uint64, wanted func(*rows.Schema) bool, take func(*rows.Batch) error) error {
	for from <= to && from < s.Unsealed {
		batch, err := s.readCut(from, to, wanted)
		if err != nil {
			return err
		}
		if err := take(batch); err != nil {
			return err
		}
		from = batch.To + 1
	}

	if from > to {
		return nil
	}
	return s.Hot.Read(s.Schemas, from, to, take)
}

// readCut reads the sealed blocks from to to, but stops at the end of the first one's cut.
func (s *Snapshot) readCut(from, to uint64, wanted func(*rows.Schema) bool) (*rows.Batch, error) {
	cut := s.CutAt(from)
	batch := rows.NewBatch(s.Schemas)
	batch.From = from
	batch.To = min(to, cut.To)

	for _, table := range batch.Tables {
		file, hasRows := s.Sealed.Segment(table.Name, cut)
		if !hasRows || !wanted(table.Schema) {
			continue
		}
		if err := s.Check(file); err != nil {
			return nil, err
		}
		if err := s.Sealed.ReadBlocks(file, table, batch.From, batch.To); err != nil {
			return nil, err
		}
	}
	return batch, nil
}
