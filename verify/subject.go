package verify

import (
	"context"
	"errors"
	"net/http"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/tapes"
)

// Subject is a dataset to hold against references and checks.
type Subject struct {
	Data   string
	Nest   *nest.Nest
	Limits query.Limits
	// Mirror, if set, fills Data from elsewhere.
	Mirror snapshot.Mirror
	// Only is as in snapshot.Source.
	Only []string
	// Tape, if set, is decoded again, and answers for subgraphs unless Subgraphs is set.
	Tape      *tapes.Tape
	Subgraphs http.RoundTripper
	// Learn, if set, is told each subgraph's URL, which may hold a key.
	Learn func(url string)
}

// open starts a report on the dataset.
func (s Subject) open(ctx context.Context, title string) (*reports.Report, error) {
	snap, err := s.Source().Take(ctx)
	if err != nil {
		return nil, err
	}
	defer snap.Release()

	r := reports.New(title)
	r.Synthetic = snap.Provenance().Synthetic
	if snap.Sealed != nil {
		Describe(r, snap.Sealed.Summary())
	}
	return r, nil
}

// Source returns the subject's dataset for reading.
func (s Subject) Source() *snapshot.Source {
	source := snapshot.New(vfs.Default, s.Data, s.Nest)
	source.Mirror = s.Mirror
	source.Only = s.Only
	return source
}

// WithEngine calls work with an SQL engine over the dataset, and closes that afterwards.
func (s Subject) WithEngine(work func(*query.Engine) error) error {
	engine, err := query.New(s.Source(), s.Limits)
	if err != nil {
		return err
	}
	return errors.Join(work(engine), engine.Close())
}

// unclear returns a check that could not tell.
func unclear(name, why string) reports.Check {
	return reports.Check{Name: name, Status: reports.Unclear, Summary: why}
}
