package snapshot

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"

	"github.com/mynah-indexer/mynah/indexer/disk"
)

const revisionsName = "revisions.json"

// Revisions lists the changes to final rows, oldest first, each by the first
// block that it affected. A rewind and a late document are such changes.
func (s *Source) Revisions() ([]uint64, error) {
	data, err := disk.ReadFile(s.files, s.revisionsPath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}

	var blocks []uint64
	if err := json.Unmarshal(data, &blocks); err != nil {
		return nil, fmt.Errorf("%s: %w", s.revisionsPath(), err)
	}
	return blocks, nil
}

// Revise runs a change to the final rows from a block on. The revision is noted
// twice: beforehand, so that no crash hides it, and afterwards, for readers that
// saw the first note but read the old rows again before they changed.
func (s *Source) Revise(from uint64, change func() error) error {
	if err := s.noteRevision(from); err != nil {
		return err
	}
	if err := change(); err != nil {
		return err
	}
	return s.noteRevision(from)
}

func (s *Source) noteRevision(from uint64) error {
	blocks, err := s.Revisions()
	if err != nil {
		return err
	}

	data, err := json.Marshal(append(blocks, from))
	if err != nil {
		return err
	}
	return disk.Replace(s.files, s.revisionsPath(), data)
}

func (s *Source) revisionsPath() string { return s.files.PathJoin(s.dir, revisionsName) }
