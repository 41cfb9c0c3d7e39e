package segment

import (
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// An origin says where a dataset's rows come from. Anyone can write a tape, so its rows never mix unseen with a chain's.
const (
	Live   = "live"
	Replay = "replay"
	// CheckedReplay is a dataset that was built from a tape, was checked against the chain, and may go on live.
	CheckedReplay = "replay, checked against the chain, then live"
)

// CheckOrigin refuses a run of one origin unless the store may take its rows. An empty origin suits any store.
func (s *Store) CheckOrigin(origin string) error {
	if origin == "" || s.Origin == "" || s.Origin == origin || s.Origin == CheckedReplay && origin == Live {
		return nil
	}

	err := fmt.Errorf("%w: %s holds rows from a %s run and this is a %s run; use another data folder", ErrMismatch, s.dir, s.Origin, origin)
	if s.Origin == Replay && origin == Live {
		return fmt.Errorf("%w, or %w", err, ErrUnchecked)
	}
	return err
}

// ErrUnchecked means that a dataset from a tape could go live if it were checked first.
var ErrUnchecked = errors.New("check it against the chain first")

// MarkChecked lets a dataset that was built from a tape go on live. digest is that of the rows that were checked.
func MarkChecked(files vfs.FS, dir, digest string) (err error) {
	s, err := OpenAsItIs(files, dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()

	if s.Digest != digest {
		return fmt.Errorf("%w: %s has changed since it was checked", ErrMismatch, dir)
	}
	if s.Origin != Replay {
		return nil
	}

	// Only sealed rows were checked. The others are fetched again.
	if err := s.RemoveHot(); err != nil {
		return err
	}
	s.Origin = CheckedReplay
	return s.Claim()
}

// ReadOrigin returns the origin of the dataset in dir, or nothing if that is not known.
func ReadOrigin(files vfs.FS, dir string) string {
	s := Store{Dataset: Dataset{files: files, dir: dir}}
	stored, _ := s.readClaim() // A damaged claim is reported when the dataset is opened.
	if stored == nil {
		return ""
	}
	return stored.Origin
}
