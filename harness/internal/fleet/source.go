package fleet

import (
	"context"
	"fmt"

	"github.com/mynah-indexer/mynah/harness/internal/store"
	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify/recording"
	"github.com/mynah-indexer/mynah/verify/replay"
)

// Source is the tapes that a job reads: one on this machine, or those of a store.
type Source struct {
	Name string
	tapes.Range
	Nest *nest.Nest
	// ClaimedNest is the identity of the nest that the tapes say they ran, and Claims has their digests.
	ClaimedNest string
	Claims      []*tapes.Session
	// Proven says that the tapes claim to hold evidence.
	Proven bool

	// files are tapes on this machine. Once they are uploaded, entries lists them in store.
	files   []string
	store   *store.Store
	entries []store.Entry
	// published is the dataset that a store offers beside its tapes.
	published *store.Dataset
}

// OpenSource reads what a tape, a folder of them or an s3:// store says of itself.
func OpenSource(ctx context.Context, location string) (*Source, error) {
	if store.IsURL(location) {
		return storeSource(ctx, location)
	}
	return localSource(location)
}

func localSource(location string) (*Source, error) {
	tape, err := tapes.Open(location)
	if err != nil {
		return nil, err
	}
	defer tape.Close()

	if tape.Range() == nil {
		return nil, fmt.Errorf("%w here: %s", tapes.ErrForeign, tape.Coverage())
	}
	n, err := replay.Nest(tape)
	if err != nil {
		return nil, err
	}

	return &Source{
		Name:        fmt.Sprintf("%s (%s)", location, tape.Hash()),
		Range:       *tape.Range(),
		Nest:        n,
		ClaimedNest: tape.Latest().Nest,
		Claims:      replay.Claims(tape),
		Proven:      recording.HasEvidence(tape, n),
		files:       tape.Paths(),
	}, nil
}

func storeSource(ctx context.Context, location string) (*Source, error) {
	from, err := store.Open(location)
	if err != nil {
		return nil, err
	}
	dataset, err := from.Dataset(ctx)
	if err != nil {
		return nil, err
	}
	index, err := dataset.Index(ctx)
	if err != nil {
		return nil, err
	}
	entries, proven, err := index.Tapes()
	if err != nil {
		return nil, err
	}

	n, err := from.Nest(ctx, index.Nest, nest.Stamp{Identity: dataset.Nest, Decoding: dataset.Decoding})
	if err != nil {
		return nil, err
	}
	// Entities need every block from the nest's first.
	if dataset.FromBlock > n.FirstBlock() {
		n = n.WithoutEntities()
	}

	source := &Source{
		Name:        from.String(),
		Range:       tapes.Range{From: dataset.FromBlock, To: dataset.SealedThrough},
		Nest:        n,
		ClaimedNest: dataset.Nest,
		Proven:      proven,
		store:       from,
		entries:     entries,
		published:   dataset,
	}

	// A complete manifest makes the same claim as a tape's finished session does.
	if !dataset.Summary().Incomplete {
		source.Claims = []*tapes.Session{{
			Begin: tapes.Begin{Nest: dataset.Nest, Decoding: dataset.Decoding},
			Range: &source.Range,
			End:   &tapes.End{Rows: dataset.Rows, Digest: dataset.Digest},
		}}
	}
	return source, nil
}

// Facts brings a store's tapes into an empty folder, and opens them as one.
func (s *Source) Facts(ctx context.Context, dir string) (*tapes.Tape, error) {
	return s.store.OpenTapes(ctx, s.entries, dir)
}

// upload puts the tapes on this machine where workers can read them. Each is listed for all blocks.
func (s *Source) upload(ctx context.Context, to *store.Store) error {
	for _, file := range s.files {
		tape, err := to.PutTape(ctx, "given", file)
		if err != nil {
			return err
		}

		// Without the ETag, the job is the same however the tape was uploaded.
		tape.ETag = ""
		s.store = to
		s.entries = append(s.entries, store.Entry{To: indexer.MaxBlock, Tape: &tape})
	}
	s.files = nil
	return nil
}
