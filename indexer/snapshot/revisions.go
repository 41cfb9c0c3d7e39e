package snapshot

import (
	"encoding/json"
	"errors"
	"io/fs"

	"github.com/mynah-indexer/mynah/indexer/disk"
)

const revisionsName = "revisions.json"

// Revisions lists, for each time that final rows were changed by a rewind or a late document, the first block affected.
func (s *Source) Revisions() (blocks []uint64, err error) {
	data, err := disk.ReadFile(s.files, s.files.PathJoin(s.dir, revisionsName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	err = json.Unmarshal(data, &blocks)
	return blocks, err
}

// Revise runs a change to final rows. It is noted beforehand, so that no crash hides
// it, and afterwards, for those who read the old rows again in between.
func (s *Source) Revise(from uint64, change func() error) error {
	note := func() error {
		blocks, err := s.Revisions()
		if err != nil {
			return err
		}
		data, _ := json.Marshal(append(blocks, from))
		return disk.Replace(s.files, s.files.PathJoin(s.dir, revisionsName), data)
	}
	if err := note(); err != nil {
		return err
	}
	if err := change(); err != nil {
		return err
	}
	return note()
}
