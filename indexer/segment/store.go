package segment

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/indexer/disk"
	"github.com/mynah-indexer/mynah/indexer/hot"
	"github.com/mynah-indexer/mynah/indexer/nest"
)

const (
	lockName    = "LOCK"
	stateName   = "dataset.json"
	stagingName = "staging"
)

// ErrLocked means that another process is writing the dataset.
var ErrLocked = errors.New("is in use by another mynah")

// Spec is what a dataset must be for a run to add to it.
type Spec struct {
	Nest *nest.Nest
	// Origin says where the rows come from, such as "live" or "replay". If empty, any will do.
	Origin string
	// From is the first block. If nil, it is the dataset's own, or else DefaultFrom.
	From        *uint64
	DefaultFrom uint64
}

// state is what a dataset remembers besides its segments.
type state struct {
	Format int    `json:"format"`
	Origin string `json:"origin"`
	// Nest and FromBlock stand for the manifest's until there is one.
	Nest      string `json:"nest"`
	FromBlock uint64 `json:"from_block"`
	// Decoding does so too. Where it is missing, it is 1.
	Decoding int `json:"decoding"`
}

// Store is a dataset opened by its one writer.
type Store struct {
	Dataset
	Origin string
	lock   io.Closer

	claiming sync.Mutex
	claimed  bool

	// What has changed since the manifest was last written.
	uncommitted int
	staged      []Segment
	replaced    []Segment
}

// OpenStore locks the dataset in dir, creating the folder if need be, and
// clears away what a crash left behind.
func OpenStore(files vfs.FS, dir string, spec Spec) (*Store, error) {
	if err := disk.MakeDir(files, dir); err != nil {
		return nil, err
	}
	lock, err := files.Lock(files.PathJoin(dir, lockName))
	if _, cannotCreate := errors.AsType[*fs.PathError](err); cannotCreate {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("%s %w (%w); wait for it to end, or use another --data folder", dir, ErrLocked, err)
	}
	s := &Store{Dataset: Dataset{files: files, dir: dir}, Origin: spec.Origin, lock: lock}
	if err = s.load(spec); err == nil {
		err = s.sweep()
	}
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return s, nil
}

func (s *Store) load(spec Spec) (err error) {
	n := spec.Nest
	// A dataset copied without its state, as a published one is, is taken as it comes.
	stored := state{Origin: spec.Origin, Nest: n.Identity(), FromBlock: *cmp.Or(spec.From, &spec.DefaultFrom)}
	s.Manifest, err = ReadManifest(s.files, s.dir)
	if _, noHot := s.files.Stat(s.files.PathJoin(s.dir, hot.Folder)); err == nil || noHot == nil {
		if data, err := disk.ReadFile(s.files, s.files.PathJoin(s.dir, stateName)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		} else if err == nil && json.Unmarshal(data, &stored) != nil {
			return fmt.Errorf("%w: %s in %s is not JSON; delete it", ErrDamaged, stateName, s.dir)
		}
	}
	if errors.Is(err, ErrNoDataset) {
		s.Manifest, err = NewManifest(n, stored.FromBlock), nil
		s.Nest = stored.Nest
	}
	if err != nil {
		return err
	} else if err := s.CheckNest(n); err != nil {
		return err
	}
	// Rows can be read whatever rules made them, but one dataset never mixes rules.
	if s.Decoding != n.Decoding() {
		return fmt.Errorf("%w: %s was decoded by version %d of the rules, and the nest was loaded for version %d; backfill into a new folder",
			ErrMismatch, s.dir, s.Decoding, n.Decoding())
	}
	s.Origin = cmp.Or(stored.Origin, spec.Origin)
	switch problems := s.CheckRanges(); {
	case spec.Origin != "" && s.Origin != spec.Origin:
		return fmt.Errorf("%w: %s holds rows from a %s run and this is a %s run; use another --data folder", ErrMismatch, s.dir, stored.Origin, spec.Origin)
	case spec.From != nil && *spec.From != s.FromBlock:
		return fmt.Errorf("%w: %s starts at block %d, not %d; leave out --from to continue it, or use another --data folder", ErrMismatch, s.dir, s.FromBlock, *spec.From)
	case len(problems) > 0 && len(s.Cuts) > 0:
		return fmt.Errorf("%w: %s: %s; backfill into a new --data folder", ErrDamaged, s.dir, problems[0])
	}
	return s.CheckSizes()
}

// Claim writes down what the dataset is. It must come before its first row is stored.
func (s *Store) Claim() error {
	s.claiming.Lock() // a writer may be committing behind
	defer s.claiming.Unlock()
	if s.claimed {
		return nil
	}
	err := disk.Replace(s.files, s.files.PathJoin(s.dir, stateName), encodeJSON(state{Format, s.Origin, s.Nest, s.FromBlock, s.Decoding}))
	s.claimed = err == nil
	return err
}

// Next is the first block that is not sealed.
func (s *Store) Next() uint64 {
	if len(s.Cuts) == 0 {
		return s.FromBlock
	}
	return s.SealedThrough + 1
}

// Close removes uncommitted files and gives up the lock.
func (s *Store) Close() error {
	return errors.Join(s.files.RemoveAll(s.files.PathJoin(s.dir, stagingName)), s.lock.Close())
}
