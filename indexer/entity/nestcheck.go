package entity

import (
	"context"
	"errors"

	"github.com/mynah-indexer/mynah/indexer/hot"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/indexer/query/duck"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
)

// CompileNest compiles all of a nest's SQL with no dataset: its entities, then its views, then its checks.
// Each mistake is returned in its Compiled and stops no other; the error is for a failure to do the work at all.
func CompileNest(ctx context.Context, n *nest.Nest) ([]query.Compiled, error) {
	var all []query.Compiled
	var entities []snapshot.Entity
	for _, declared := range n.Entities {
		p, err := compile(ctx, n, declared)
		if ctx.Err() != nil || errors.Is(err, duck.ErrCrashed) {
			return nil, errors.Join(context.Cause(ctx), err)
		}

		compiled := query.Compiled{Kind: query.KindEntity, Name: declared.Name, File: n.Files().Path(declared.File), Err: err}
		described := snapshot.Entity{Entity: hot.Entity{Name: declared.Name}, Err: err}
		if err == nil {
			compiled.Repeatable = true
			described.Columns = p.columns
		}
		for _, c := range described.Columns {
			compiled.Columns = append(compiled.Columns, query.Column(c))
		}

		all = append(all, compiled)
		entities = append(entities, described)
	}

	others, err := query.CompileViewsAndChecks(ctx, n, entities)
	if err != nil {
		return nil, err
	}
	return append(all, others...), nil
}
