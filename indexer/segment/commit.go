package segment

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/mynah-indexer/mynah/indexer/disk"
	"github.com/mynah-indexer/mynah/indexer/env"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// add takes a staged cut into the manifest, and reports whether to commit. That costs more the
// longer the manifest is, so a long one is written less often, to keep the total linear.
func (s *Store) add(cut sealed) (due bool) {
	s.replaced = append(s.replaced, s.put(cut.Cut, cut.segments)...)
	for _, table := range slices.Sorted(maps.Keys(cut.segments)) {
		s.staged = append(s.staged, cut.segments[table])
	}
	s.uncommitted++
	return s.uncommitted > len(s.Cuts)/128
}

// commit makes the added cuts part of the dataset: the answers behind them
// first, then their files, and last the manifest, whose replacement decides.
func (s *Store) commit(journal env.Journal) (err error) {
	if s.uncommitted == 0 {
		return nil
	}
	if err := journal.Sync(s.Next()); err != nil {
		return err
	}
	s.Rows, s.Digest = s.Totals()
	if err = s.placeFiles(); err == nil {
		err = disk.Replace(s.files, s.files.PathJoin(s.dir, Folder, ManifestName), s.Encode())
	}
	if err != nil {
		return fmt.Errorf("committing blocks up to %d: %w", s.SealedThrough, err)
	}
	for _, old := range s.replaced {
		if !slices.ContainsFunc(s.staged, func(now Segment) bool { return now.File == old.File }) {
			_ = s.files.Remove(s.Path(old)) // the next open sweeps up what is left
		}
	}
	s.uncommitted, s.staged, s.replaced = 0, nil, nil
	return nil
}

func (s *Store) placeFiles() error {
	if err := s.Claim(); err != nil {
		return err
	}
	if err := disk.MakeDir(s.files, s.files.PathJoin(s.dir, Folder)); err != nil {
		return err
	}
	var folders []string
	for _, segment := range s.staged {
		folder := s.files.PathDir(s.Path(segment))
		if !slices.Contains(folders, folder) {
			folders = append(folders, folder)
			if err := disk.MakeDir(s.files, folder); err != nil {
				return err
			}
		}
		if err := s.files.Rename(s.stagingPath(path.Dir(segment.File), segment.From), s.Path(segment)); err != nil {
			return err
		}
	}
	for _, folder := range folders {
		if err := disk.SyncDir(s.files, folder); err != nil {
			return err
		}
	}
	return nil
}

// Truncate drops the cuts from a block on, which must start one. With tail, those rows take their place as a provisional one.
func (s *Store) Truncate(from uint64, tail *rows.Batch, n *nest.Nest) error {
	if tail != nil {
		s.replaced = s.drop(from)
		w := NewRewriter(s, env.NoJournal{}, n, from)
		err := w.Append(tail)
		return cmp.Or(err, w.Finish(err == nil))
	}
	if s.replaced, s.uncommitted = s.drop(from), 1; len(s.Cuts) > 0 {
		return s.commit(env.NoJournal{})
	}
	s.uncommitted, s.replaced = 0, nil
	if err := s.files.Remove(s.files.PathJoin(s.dir, Folder, ManifestName)); err != nil {
		return err
	}
	if err := disk.SyncDir(s.files, s.files.PathJoin(s.dir, Folder)); err != nil {
		return err
	}
	return s.sweep()
}
