package verify

import (
	"context"

	"github.com/mynah-indexer/mynah/indexer/entity"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/parity"
	"github.com/mynah-indexer/mynah/reports"
)

// Checks runs the nest's SQL checks, and with update first writes what they give as what is expected.
// A view that does not compile fails too, even if no check reads it.
func Checks(ctx context.Context, s Subject, update bool) (*reports.Report, error) {
	r, err := s.open(ctx, "check")
	if err != nil {
		return nil, err
	}
	broken, err := brokenViews(ctx, s.Nest)
	if err != nil {
		return nil, err
	}
	r.Add(broken...)

	return r, s.WithEngine(func(engine *query.Engine) error {
		checks, err := parity.Checks(ctx, engine, s.Nest.Files(), update)
		r.Add(checks...)
		if len(checks) == 0 {
			r.Add(unclear("checks", "nothing was checked: the nest has no checks/*.sql"))
		}
		return err
	})
}

func brokenViews(ctx context.Context, n *nest.Nest) ([]reports.Check, error) {
	// Compiling starts a DuckDB of its own, which a nest without views is spared.
	views, err := n.Files().List("views", ".sql")
	if err != nil || len(views) == 0 {
		return nil, err
	}
	all, err := entity.CompileNest(ctx, n)
	if err != nil {
		return nil, err
	}

	var broken []reports.Check
	for _, compiled := range all {
		if compiled.Kind == query.KindView && compiled.Err != nil {
			broken = append(broken, reports.Judge("view "+compiled.Name, "", []string{compiled.Err.Error()}))
		}
	}
	return broken, nil
}
