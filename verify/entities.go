package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
	"github.com/mynah-indexer/mynah/reports"
)

// Entities compares each of the nest's entities with DuckDB's computation of it from scratch.
func Entities(ctx context.Context, s Subject) (*reports.Report, error) {
	r, err := s.open(ctx, "verify entities")
	if err != nil {
		return nil, err
	}
	if len(s.Nest.Entities) == 0 {
		r.Add(unclear("entities", "nothing was compared: the nest has no "+nest.EntitiesFile))
		return r, nil
	}

	return r, s.WithEngine(func(engine *query.Engine) error {
		for _, e := range s.Nest.Entities {
			check, err := Entity(ctx, engine, e)
			if err != nil {
				return err
			}
			r.Add(check)
		}
		return nil
	})
}

// Entity is Entities for one, with an engine that is used for nothing else.
func Entity(ctx context.Context, engine *query.Engine, e nest.Entity) (reports.Check, error) {
	name := "entity " + e.Name
	engine.EntityRules = true
	shape, err := engine.Query(ctx, "FROM "+query.QuoteName(e.Name)+" LIMIT 0")
	if errors.Is(err, snapshot.ErrFaulted) {
		return reports.Judge(name, "", []string{err.Error()}), nil
	}
	if err != nil {
		return reports.Check{}, err
	}

	result, err := engine.Query(ctx, recomputation(e, shape.Columns))
	if err != nil {
		return reports.Check{}, err
	}
	row := result.Rows[0]
	total, differing, sharingAKey, example := row[0].Text, row[1].Text, row[2].Text, row[3].Text
	block := result.Provenance.AsOf

	var problems []string
	switch {
	case sharingAKey != "0":
		problems = append(problems, "recomputation has rows that share a key, and the entity only one of them")
	case differing != "0":
		problems = append(problems, fmt.Sprintf("%s of %s rows differ as of block %d; in one, %.500s", differing, total, block, example))
	}
	return reports.Judge(name, fmt.Sprintf("its %s rows equal DuckDB's recomputation, as of block %d", total, block), problems), nil
}

// recomputationSQL joins the stored entity, kept, with its statement's own result, fresh.
// One statement reads both, so they are as of the same block even while the dataset grows.
// It gives the numbers of rows, of differing rows and of fresh rows that share a key, and an example.
const recomputationSQL = `SELECT count(*), count(*) FILTER (NOT same), count(*) FILTER (shares_key), min(example) FILTER (NOT same)
FROM (
	SELECT coalesce(kept.__present AND fresh.__present AND {same cells}, false) AS same,
		fresh.__shares_key AS shares_key,
		if(same, NULL, 'it has ' || {kept row} || '; recomputation has ' || {fresh row}) AS example
	FROM (SELECT *, true AS __present FROM {entity}) kept
	FULL JOIN (
		SELECT *, true AS __present, count(*) OVER (PARTITION BY {key}) > 1 AS __shares_key
		FROM ({statement}
		) whole({columns})
	) fresh ON {same key}
)`

func recomputation(e nest.Entity, columns []query.Column) string {
	var key []string
	for _, name := range e.Key {
		key = append(key, query.QuoteName(name))
	}

	var names, sameCells []string
	sameKey := []string{"true"}
	for _, c := range columns {
		name := query.QuoteName(c.Name)
		same := fmt.Sprintf("kept.%[1]s IS NOT DISTINCT FROM fresh.%[1]s", name)
		switch {
		case c.Type == "DOUBLE":
			// DuckDB rounds as it adds.
			same = fmt.Sprintf("(%s OR abs(kept.%[2]s - fresh.%[2]s) <= 1e-9 * greatest(abs(kept.%[2]s), 1))", same, name)
		case slices.ContainsFunc(e.Key, func(key string) bool { return strings.EqualFold(key, c.Name) }):
			sameKey = append(sameKey, same)
		}
		names = append(names, name)
		sameCells = append(sameCells, same)
	}

	return strings.NewReplacer(
		"{entity}", query.QuoteName(e.Name),
		"{statement}", query.OneStatement(e.SQL),
		"{columns}", strings.Join(names, ", "),
		"{key}", strings.Join(key, ", "),
		"{same key}", strings.Join(sameKey, " AND "),
		"{same cells}", strings.Join(sameCells, " AND "),
		"{kept row}", rowAsText("kept", names),
		"{fresh row}", rowAsText("fresh", names),
	).Replace(recomputationSQL)
}

// rowAsText returns an expression that spells out one side's row for people.
func rowAsText(side string, columns []string) string {
	var cells []string
	for _, name := range columns {
		cells = append(cells, fmt.Sprintf("coalesce(%s.%s::VARCHAR, 'NULL')", side, name))
	}
	return fmt.Sprintf("if(%s.__present, concat_ws(', ', %s), 'no row')", side, strings.Join(cells, ", "))
}
