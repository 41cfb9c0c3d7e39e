package segment

import (
	"fmt"
	"io"
	"slices"

	"github.com/mynah-indexer/mynah/indexer/env"
)

// segmentsOf returns a cut's files by table.
func (m *Manifest) segmentsOf(cut Cut) map[string]Segment {
	segments := map[string]Segment{}
	for table := range m.Tables {
		if s, ok := m.Segment(table, cut); ok {
			segments[table] = s
		}
	}
	return segments
}

// Append adds the cuts of a manifest that continues this one. It leaves Rows and Digest as they were.
func (m *Manifest) Append(next *Manifest) {
	for _, cut := range next.Cuts {
		m.put(cut, next.segmentsOf(cut))
	}
}

// Part returns a manifest that has only the given cuts, which must be consecutive.
func (m *Manifest) Part(cuts []Cut) *Manifest {
	part := *m
	part.Cuts = nil
	part.Tables = map[string][]Segment{}
	for table := range m.Tables {
		part.Tables[table] = []Segment{}
	}
	if len(cuts) > 0 {
		part.FromBlock = cuts[0].From
	}

	for _, cut := range cuts {
		part.put(cut, m.segmentsOf(cut))
	}
	part.Rows, part.Digest = part.Totals()
	return &part
}

// CheckKeepsDocuments returns an error if m waits for documents in blocks where
// old has them all, since replacing old by m would lose those documents.
func (m *Manifest) CheckKeepsDocuments(old *Manifest) error {
	if len(old.Cuts) == 0 {
		return nil
	}

	for _, cut := range m.Cuts {
		if !cut.Incomplete || cut.To > old.SealedThrough {
			continue
		}
		oldWaitsToo := slices.ContainsFunc(old.Cuts, func(c Cut) bool { return c.Incomplete && c.From <= cut.To && cut.From <= c.To })
		if !oldWaitsToo {
			return fmt.Errorf("%w: blocks %d to %d would lose documents that the dataset has; run the backfill again when a gateway has them",
				ErrMismatch, cut.From, cut.To)
		}
	}
	return nil
}

// Adopt commits the last cuts of another manifest in place of any that they
// overlap. It calls fetch to write out each of their files.
func (s *Store) Adopt(m *Manifest, cuts []Cut, fetch func(Segment, io.Writer) error) error {
	oldNext := s.Next()
	for _, cut := range cuts {
		segments := m.segmentsOf(cut)
		for table, segment := range segments {
			err := s.stageFile(table, cut.From, func(file io.Writer) error { return fetch(segment, file) })
			if err != nil {
				return err
			}
		}
		s.add(stagedCut{cut: cut, segments: segments})

		// Until the old cuts are all replaced, a commit could leave a gap.
		if s.commitDue() && cut.To+1 >= oldNext {
			if err := s.commit(env.NoJournal{}); err != nil {
				return err
			}
		}
	}
	return s.commit(env.NoJournal{})
}
