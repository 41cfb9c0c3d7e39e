package fleet

import (
	"context"
	"fmt"

	"github.com/mynah-indexer/mynah/harness/internal/store"
	"github.com/mynah-indexer/mynah/indexer/ingest"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify/replay"
)

// Source is the tapes that a job reads: one on this machine, or those of a store.
type Source struct {
	Name string
	tapes.Range
	Nest *nest.Nest
	// ClaimedNest is the identity that it says it ran, Claims its digests, and Proven whether it says it holds evidence.
	ClaimedNest string
	Claims      []*tapes.Session
	Proven      bool

	// files are those on this machine. Once they are uploaded, entries lists them in store.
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
		Name: fmt.Sprintf("%s (%s)", location, tape.Hash()), Range: *tape.Range(), Nest: n,
		ClaimedNest: tape.Latest().Nest, Claims: replay.Claims(tape), Proven: replay.HasEvidence(tape, n), files: tape.Paths(),
	}, nil
}

func storeSource(ctx context.Context, location string) (source *Source, err error) {
	source = &Source{}
	if source.store, err = store.Open(location); err != nil {
		return nil, err
	}
	d, err := source.store.Dataset(ctx)
	if err != nil {
		return nil, err
	}
	index, err := d.Index(ctx)
	if err != nil {
		return nil, err
	}
	source.Name, source.Range, source.ClaimedNest = source.store.String(), tapes.Range{From: d.FromBlock, To: d.SealedThrough}, d.Nest
	if source.published = d; !d.Summary().Incomplete {
		source.Claims = []*tapes.Session{{Begin: tapes.Begin{Nest: d.Nest, Decoding: d.Decoding}, Range: &source.Range, End: &tapes.End{Rows: d.Rows, Digest: d.Digest}}}
	}
	if source.entries, source.Proven, err = index.Tapes(); err != nil {
		return nil, err
	}
	if source.Nest, err = source.store.Nest(ctx, index.Nest, nest.Stamp{Identity: d.Nest, Decoding: d.Decoding}); err == nil && d.FromBlock > source.Nest.FirstBlock() {
		source.Nest = source.Nest.WithoutEntities() // they need the blocks before
	}
	return source, err
}

// Facts brings a store's tapes into an empty folder, and opens them as one.
func (s *Source) Facts(ctx context.Context, dir string) (*tapes.Tape, error) {
	return s.store.OpenTapes(ctx, s.entries, dir)
}

func (s *Source) upload(ctx context.Context, to *store.Store) error {
	for _, file := range s.files {
		tape, err := to.PutTape(ctx, "given", file)
		if err != nil {
			return err
		}
		tape.ETag = "" // so that the job is the same however it was uploaded
		s.store, s.entries = to, append(s.entries, store.Entry{To: ingest.MaxBlock, Tape: &tape})
	}
	s.files = nil
	return nil
}
