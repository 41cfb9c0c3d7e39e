package segment

import (
	"fmt"
	"io"
	"slices"

	"github.com/mynah-indexer/mynah/indexer/disk"
	"github.com/mynah-indexer/mynah/indexer/env"
)

func (m *Manifest) segmentsOf(cut Cut) map[string]Segment {
	segments := map[string]Segment{}
	for table := range m.Tables {
		if s, ok := m.Segment(table, cut); ok {
			segments[table] = s
		}
	}
	return segments
}

// Append adds the cuts of a manifest that continues this one. It leaves the totals as they were.
func (m *Manifest) Append(next *Manifest) {
	for _, cut := range next.Cuts {
		m.put(cut, next.segmentsOf(cut))
	}
}

// Part returns the manifest of some consecutive cuts alone.
func (m *Manifest) Part(cuts []Cut) *Manifest {
	part := *m
	part.Cuts, part.Tables = nil, map[string][]Segment{}
	for table := range m.Tables {
		part.Tables[table] = []Segment{}
	}
	for _, cut := range cuts {
		part.put(cut, m.segmentsOf(cut))
		part.FromBlock = cuts[0].From
	}
	part.Rows, part.Digest = part.Totals()
	return &part
}

// CheckKeepsDocuments refuses to replace a manifest by one that waits for documents in blocks where that has them all.
func (m *Manifest) CheckKeepsDocuments(old *Manifest) error {
	waiting := slices.DeleteFunc(slices.Clone(old.Cuts), func(c Cut) bool { return !c.Incomplete })
	for _, cut := range m.Cuts {
		if cut.Incomplete && len(old.Cuts) > 0 && cut.To <= old.SealedThrough && !slices.ContainsFunc(waiting, func(c Cut) bool { return c.From <= cut.To && cut.From <= c.To }) {
			return fmt.Errorf("%w: blocks %d to %d would lose documents that the dataset has; run the backfill again when a gateway has them", ErrMismatch, cut.From, cut.To)
		}
	}
	return nil
}

// Adopt commits the last cuts of another manifest in place of any that they overlap. fetch writes out their files.
func (s *Store) Adopt(m *Manifest, cuts []Cut, fetch func(Segment, io.Writer) error) error {
	if err := s.files.MkdirAll(s.files.PathJoin(s.dir, stagingName), 0o755); err != nil {
		return err
	}
	held := s.Next()
	for _, cut := range cuts {
		segments := m.segmentsOf(cut)
		for table, file := range segments {
			if err := disk.Create(s.files, s.stagingPath(table, cut.From), func(to io.Writer) error { return fetch(file, to) }); err != nil {
				return err
			}
		}
		// Until the old cuts are all replaced, a commit could leave a gap.
		if s.add(sealed{cut, segments}) && cut.To+1 >= held {
			if err := s.commit(env.NoJournal{}); err != nil {
				return err
			}
		}
	}
	return s.commit(env.NoJournal{})
}
