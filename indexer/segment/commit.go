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

// changes is how the manifest in memory differs from the one on disk.
type changes struct {
	// count is the number of cuts that were added, and of truncations.
	count    int
	staged   []Segment
	replaced []Segment
}

// add takes a staged cut into the manifest in memory.
func (s *Store) add(staged stagedCut) {
	replaced := s.put(staged.cut, staged.segments)
	s.uncommitted.replaced = append(s.uncommitted.replaced, replaced...)
	for _, table := range slices.Sorted(maps.Keys(staged.segments)) {
		s.uncommitted.staged = append(s.uncommitted.staged, staged.segments[table])
	}
	s.uncommitted.count++
}

// commitDue reports whether enough cuts wait. A commit writes the whole manifest,
// so a long manifest is written less often, which keeps the total cost linear.
func (s *Store) commitDue() bool {
	return s.uncommitted.count > len(s.Cuts)/128
}

// commit makes the changes part of the dataset. The package comment explains its steps.
func (s *Store) commit(journal env.Journal) error {
	// A second commit would overwrite the intent that names the first one's leftovers.
	if s.failedCommit != nil {
		return s.failedCommit
	}
	if s.uncommitted.count == 0 {
		return nil
	}

	if err := journal.Sync(s.Next()); err != nil {
		return err
	}
	if err := s.writeChanges(); err != nil {
		s.failedCommit = fmt.Errorf("committing blocks up to %d: %w", s.SealedThrough, err)
		return s.failedCommit
	}
	s.uncommitted = changes{}
	return nil
}

func (s *Store) writeChanges() error {
	if err := s.Claim(); err != nil {
		return err
	}

	// A dataset without cuts has no manifest.
	var manifest []byte
	s.Rows, s.Digest = s.Totals()
	if len(s.Cuts) > 0 {
		manifest = s.Encode()
	}

	pending, err := s.intend(manifest)
	if err != nil {
		return err
	}
	if err := s.writeIntent(pending); err != nil {
		return err
	}
	if err := s.placeFiles(); err != nil {
		return err
	}
	if err := s.replaceManifest(manifest); err != nil {
		return err
	}
	s.manifestHash = pending.After
	return s.endCommit(pending.Drops)
}

// intend lists what committing the given manifest will add and drop.
func (s *Store) intend(manifest []byte) (intent, error) {
	pending := intent{Before: s.manifestHash, After: hashManifest(manifest)}

	// A name holds the file's hash, so a file that is there already has the same
	// contents. It is not this commit's to take back.
	staged := map[string]bool{}
	for _, segment := range s.uncommitted.staged {
		staged[segment.File] = true
		_, err := s.files.Stat(s.Path(segment))
		if ignoreMissing(err) != nil {
			return intent{}, err
		}
		if err != nil {
			pending.Adds = append(pending.Adds, segment.File)
		}
	}

	for _, segment := range s.uncommitted.replaced {
		if !staged[segment.File] {
			pending.Drops = append(pending.Drops, segment.File)
		}
	}
	return pending, nil
}

// placeFiles durably moves the staged files to where the new manifest says they are.
func (s *Store) placeFiles() error {
	var folders []string
	made := map[string]bool{}
	for _, segment := range s.uncommitted.staged {
		folder := s.files.PathDir(s.Path(segment))
		if !made[folder] {
			if err := disk.MakeDir(s.files, folder); err != nil {
				return err
			}
			made[folder] = true
			folders = append(folders, folder)
		}

		table := path.Dir(segment.File)
		if err := s.files.Rename(s.stagingPath(table, segment.From), s.Path(segment)); err != nil {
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

// replaceManifest durably writes the manifest's file or, given nil, removes it.
func (s *Store) replaceManifest(manifest []byte) error {
	folder := s.files.PathJoin(s.dir, Folder)
	if err := disk.MakeDir(s.files, folder); err != nil {
		return err
	}
	if manifest != nil {
		return disk.Replace(s.files, manifestPath(s.files, s.dir), manifest)
	}

	if err := s.files.Remove(manifestPath(s.files, s.dir)); err != nil {
		return err
	}
	return disk.SyncDir(s.files, folder)
}

// Truncate drops every cut from block from on, which must be the start of one.
// If tail is not nil, its rows take their place as a provisional cut.
func (s *Store) Truncate(from uint64, tail *rows.Batch, n *nest.Nest) error {
	s.uncommitted.replaced = append(s.uncommitted.replaced, s.drop(from)...)
	if tail == nil {
		s.uncommitted.count++
		return s.commit(env.NoJournal{})
	}

	w := NewRewriter(s, env.NoJournal{}, n, from)
	appendErr := w.Append(tail)
	finishErr := w.Finish(appendErr == nil)
	return cmp.Or(appendErr, finishErr)
}
