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
	lockName  = "LOCK"
	claimName = "dataset.json"
)

// Spec is what a dataset must be for a run to add to it.
type Spec struct {
	Nest *nest.Nest
	// Origin says where the rows come from, such as "live" or "replay". If empty, any will do.
	Origin string
	// From is the first block. If nil, it is the dataset's own, or else DefaultFrom.
	From        *uint64
	DefaultFrom uint64
}

// claim is the contents of dataset.json: what a dataset remembers besides its segments.
type claim struct {
	Format int    `json:"format"`
	Origin string `json:"origin"`
	// Nest and FromBlock stand for the manifest's until there is one.
	Nest      string `json:"nest"`
	FromBlock uint64 `json:"from_block"`
	// Decoding does so too. Where it is missing, it is 1.
	Decoding int `json:"decoding"`
}

// Store is a dataset opened by its one writer. Its manifest includes the cuts
// that have been added but not yet committed.
type Store struct {
	Dataset
	Origin string
	lock   io.Closer

	// claiming guards claimed, since a Writer may be committing in the background.
	claiming sync.Mutex
	claimed  bool

	// manifestHash is that of the manifest on disk.
	manifestHash string
	uncommitted  changes
	failedCommit error
}

// OpenStore locks the dataset in dir, creating the folder if need be, and clears
// away what a crash left behind. If it refuses the folder, it deletes nothing.
func OpenStore(files vfs.FS, dir string, spec Spec) (*Store, error) {
	lock, err := lockFolder(files, dir)
	if err != nil {
		return nil, err
	}

	s := &Store{Dataset: Dataset{files: files, dir: dir}, lock: lock}
	if err := s.load(spec); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	if err := s.clearLeftovers(); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return s, nil
}

func lockFolder(files vfs.FS, dir string) (io.Closer, error) {
	if err := disk.MakeDir(files, dir); err != nil {
		return nil, err
	}

	lock, err := files.Lock(files.PathJoin(dir, lockName))
	_, cannotCreate := errors.AsType[*fs.PathError](err)
	if err != nil && !cannotCreate {
		return nil, fmt.Errorf("%s %w (%w); wait for it to end, or use another data folder", dir, ErrLocked, err)
	}
	return lock, err
}

// load reads what the folder holds, and checks that a run of the given spec may add to it.
func (s *Store) load(spec Spec) error {
	manifest, text, err := readManifest(s.files, s.dir)
	if err != nil && !errors.Is(err, ErrNoDataset) {
		return err
	}
	stored, err := s.readClaim()
	if err != nil {
		return err
	}

	// A claim binds only while there are rows that it speaks for. A dataset that
	// was copied without its claim, as a published one is, is taken as it comes.
	_, hotErr := s.files.Stat(s.files.PathJoin(s.dir, hot.Folder))
	mayHaveRows := manifest != nil || hotErr == nil
	if stored == nil || !mayHaveRows {
		stored = &claim{Origin: spec.Origin, Nest: spec.Nest.Identity(), FromBlock: *cmp.Or(spec.From, &spec.DefaultFrom)}
	}
	if manifest == nil {
		manifest = NewManifest(spec.Nest, stored.FromBlock)
		manifest.Nest = stored.Nest
	}

	s.Manifest = manifest
	s.manifestHash = hashManifest(text)
	s.Origin = cmp.Or(stored.Origin, spec.Origin)
	return s.check(spec)
}

// readClaim returns nil if the folder has no claim.
func (s *Store) readClaim() (*claim, error) {
	path := s.files.PathJoin(s.dir, claimName)
	data, err := disk.ReadFile(s.files, path)
	if err != nil {
		return nil, ignoreMissing(err)
	}

	// Claim would overwrite the file, which may be the user's own.
	var stored claim
	if json.Unmarshal(data, &stored) != nil || stored.Format == 0 || stored.Nest == "" {
		return nil, fmt.Errorf("%w: %s is damaged or is not mynah's; move it away, or use another data folder", ErrDamaged, path)
	}
	return &stored, nil
}

func (s *Store) check(spec Spec) error {
	if err := s.CheckNest(spec.Nest); err != nil {
		return err
	}

	// Rows can be read whatever rules made them, but one dataset never mixes rules.
	if s.Decoding != spec.Nest.Decoding() {
		return fmt.Errorf("%w: %s was decoded by version %d of the rules, and the nest was loaded for version %d; backfill into a new data folder",
			ErrMismatch, s.dir, s.Decoding, spec.Nest.Decoding())
	}
	if err := s.CheckOrigin(spec.Origin); err != nil {
		return err
	}
	if spec.From != nil && *spec.From != s.FromBlock {
		return fmt.Errorf("%w: %s starts at block %d, not %d; name no first block to continue it, or use another data folder",
			ErrMismatch, s.dir, s.FromBlock, *spec.From)
	}
	return s.checkWhole()
}

func (s *Store) checkWhole() error {
	if len(s.Cuts) == 0 {
		return nil
	}

	if problems := s.CheckRanges(); len(problems) > 0 {
		return fmt.Errorf("%w: %s: %s. %s", ErrDamaged, manifestPath(s.files, s.dir), problems[0], manifestRemedy)
	}
	return s.CheckSizes()
}

// Claim writes down what the dataset is. It must be called before the first row is stored.
func (s *Store) Claim() error {
	s.claiming.Lock()
	defer s.claiming.Unlock()
	if s.claimed {
		return nil
	}

	text := encodeJSON(claim{Format: Format, Origin: s.Origin, Nest: s.Nest, FromBlock: s.FromBlock, Decoding: s.Decoding})
	if err := disk.Replace(s.files, s.files.PathJoin(s.dir, claimName), text); err != nil {
		return err
	}
	s.claimed = true
	return nil
}

// Next is the first block that is not sealed.
func (s *Store) Next() uint64 {
	if len(s.Cuts) == 0 {
		return s.FromBlock
	}
	return s.SealedThrough + 1
}

// Close removes the files that were not committed, and gives up the lock.
func (s *Store) Close() error {
	return errors.Join(s.clearLeftovers(), s.lock.Close())
}
