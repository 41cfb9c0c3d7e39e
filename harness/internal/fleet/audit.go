package fleet

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/mynah-indexer/mynah/harness/internal/store"
	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/verify/audit"
)

// Audit has the pool prove each span, and then joins their proofs and checks their rows here.
func (p *Pool) Audit(ctx context.Context, work *store.Store, source *Source, options audit.Options) (*reports.Report, error) {
	if err := audit.CheckRange(source.Name, &source.Range); err != nil {
		return nil, err
	}
	request := Request{Store: work, Nest: source.Nest, Prove: source.Proven, Source: source}
	job, err := request.job(ctx, Audit)
	if err != nil {
		return nil, err
	}

	whole := audit.Spread{
		Name:        source.Name,
		Nest:        source.Nest,
		ClaimedNest: source.ClaimedNest,
		Claims:      source.Claims,
		Proven:      source.Proven,
	}

	// A span that fails its proof is a finding for the report, not a failure of the audit.
	result, err := p.run(ctx, job)
	if failure, ok := errors.AsType[*Failure](err); ok && failure.ExitCode == exitFailed {
		whole.Refuted = failure.Message
		return audit.Join(ctx, whole, options)
	}
	if err != nil {
		return nil, err
	}

	area := work.At(result.Store)
	whole.Data = filepath.Join(options.Scratch, "spans")
	whole.Pieces, err = collectPieces(ctx, area, whole.Data)
	if err := errors.Join(err, area.Clear(ctx)); err != nil {
		return nil, err
	}

	if source.published != nil {
		whole.Offered = filepath.Join(options.Scratch, "offered")
		err := source.store.Checkout(ctx, source.published.Manifest, whole.Offered)
		switch {
		case store.IsLost(err):
			whole.Refuted = err.Error()
		case err != nil:
			return nil, err
		}
	}
	return audit.Join(ctx, whole, options)
}

// collectPieces downloads an audit's rows into a folder, and returns what each span found.
func collectPieces(ctx context.Context, area *store.Store, dir string) ([]audit.Piece, error) {
	dataset, err := area.Dataset(ctx)
	if err != nil {
		return nil, err
	}
	index, err := dataset.Index(ctx)
	if err != nil {
		return nil, err
	}

	var pieces []audit.Piece
	err = readRecords(ctx, area, index.Spans, func(span *store.Span) {
		pieces = append(pieces, audit.Piece{
			From:     span.From,
			To:       span.To,
			Search:   span.Manifest == nil,
			Findings: span.Findings,
			Checks:   span.Checks,
		})
	})
	if err != nil {
		return nil, err
	}
	return pieces, area.Checkout(ctx, dataset.Manifest, dir)
}
